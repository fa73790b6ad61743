#include "train/sgear/sgear.h"

#include <numeric>

#include "train/tasks/statistics.h"

namespace fg::sgear {
namespace {

constexpr double kManyActions = 10000;

// Ours. From few actions the paper's network learns less than a linear model on running means of the rows.
// So it reads those means too, and shares the answer with that model and with one of the order of actions.
void derive_memory(std::span<const Track> tracks, RunSettings& s) {
  if (s.source("pace_seconds") == Source::preset) {
    s.derive("pace_seconds", std::max(median_gap(transformed(tracks, &Track::video)), s.step_seconds));
  }
  if (!s.config.remembers()) return;
  s.derive("linear_share", 0.75);
  s.derive("order_weight", 0.6);
  s.derive("input_dropout", 0.5);
  s.derive("feature_mix", 0.5);
  s.derive("w_past", 0);  // it pulls the classifier towards the action under way
}

// A window spans one or two actions, and at least a few times tau_a.
void derive_window(std::span<const Track> tracks, RunSettings& s) {
  const double rate = median(transformed(tracks, [](const Track& track) { return track.clock.rate; }));
  const double pace = median_gap(transformed(tracks, &Track::video));
  const int64_t frames = s.config.from_frames() || s.config.remembers() ? 8 : 15;
  s.derive("num_frames", s.config.released() ? std::min(frames, s.config.num_classes) : frames);
  const double stride = std::max(std::round(rate * std::max(pace / 8, std::abs(s.tau_a) / 3)), 1.0);
  s.derive("frame_rate", rate / stride);

  // Small shifts make more windows of few actions. None reaches into the action.
  const double unit = std::clamp(std::round(rate * pace / 8), 1.0, 1000.0);
  const double later = std::min(unit, std::floor(rate * std::abs(s.tau_a) + 1e-6));
  s.derive("shifts", later > 0 ? std::vector{-unit, 0.0, later} : std::vector{0.0});
}

// The decoder's width is the power of two nearest to 6 sqrt(actions), or to half that with a memory.
void derive_size(double actions, RunSettings& s) {
  const double wanted = (s.config.remembers() ? 3 : 6) * std::sqrt(actions);
  s.derive("decoder_dim", std::clamp(std::exp2(std::round(std::log2(wanted))), 64.0, 1024.0));
  const int64_t width = s.config.decoder_dim;
  s.derive("decoder_depth", s.config.remembers() && width <= 64 ? 1 : width <= 256 ? 2 : 4);
  s.derive("decoder_heads", std::gcd(width, 4));
  if (!s.config.from_frames()) {
    s.derive("dim", std::min(s.config.feature_dim, std::max<int64_t>(width, 128)));
    s.derive("standardize", true);
  } else if (s.has_backbone()) {  // too large to tune on a few actions
    s.derive("freeze_backbone", actions < kManyActions);
    s.derive("tca_depth", s.config.freeze_backbone ? 0 : 2);
  } else {  // too small to find motion unaided
    s.derive("image_size", actions < kManyActions ? 32 : 64);
    s.derive("patch_size",
             s.config.image_size / std::gcd(s.config.image_size, s.config.image_size < 64 ? 4 : 8));
    s.derive("dim", std::max<int64_t>(width / 2, 64));
    s.derive("vit_depth", width <= 256 ? 2 : 4);
    s.derive("vit_heads", std::gcd(s.config.dim, 4));
    s.derive("tca_depth", 1);
    s.derive("motion", 0.8);
    s.derive("flip", false);
  }
  s.derive("head_dim", s.config.from_frames() ? s.config.dim / s.config.vit_heads
                                              : s.config.dim / std::gcd(s.config.dim, 4));
}

void derive_schedule(double actions, RunSettings& s) {
  const bool tunes_backbone = s.has_backbone() && !s.config.freeze_backbone;
  const bool learns_to_see = s.config.from_frames() && !s.has_backbone();
  s.derive("batch_size", tunes_backbone ? 3 : actions < kManyActions ? 32 : 128);
  const double batches =
      std::ceil(actions * static_cast<double>(s.shifts.size()) / static_cast<double>(s.loop.batch_size));
  s.derive("epochs", std::clamp(std::round((learns_to_see ? 2000 : 700) / batches), 5.0, 200.0));
  s.derive("warmup_epochs", s.config.from_frames() ? static_cast<double>(s.loop.epochs) / 20 : 0);
  s.derive("optimizer", "adamw");
  const auto width = static_cast<double>(s.config.decoder_dim);
  if (tunes_backbone) {
    s.derive("lr", 2e-5);
  } else if (s.config.remembers()) {
    s.derive("lr", 1.5e-3 * std::min(1.0, 64 / width));
  } else {
    s.derive("lr", (learns_to_see ? 1e-3 : 3e-4) * std::min(1.0, 256 / width));
  }
  s.derive("weight_decay", 0.01);
}

}  // namespace

void derive_settings(std::span<const Track> training, RunSettings& settings) {
  double actions = 0;
  for (const Track& track : training) actions += static_cast<double>(track.video.segments.size());
  if (!settings.config.from_frames() && actions < kManyActions) derive_memory(training, settings);
  derive_window(training, settings);
  derive_size(actions, settings);
  derive_schedule(actions, settings);
}

}  // namespace fg::sgear
