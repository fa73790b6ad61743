#include "train/hat/training.h"

#include <numeric>

namespace fg::hat {
namespace {

std::vector<double> sorted_lengths(const Actions& actions) {
  std::vector<double> lengths;
  for (const auto& of_video : actions) {
    for (const Action& action : of_video) lengths.push_back(action.time.end - action.time.start);
  }
  std::sort(lengths.begin(), lengths.end());
  return lengths;
}

double quantile(const std::vector<double>& sorted, double share) {
  return sorted[std::llround(share * static_cast<double>(sorted.size() - 1))];
}

// From the 5th to the 95th percentile of the lengths, each about 1.5 times the last, as the paper's are.
std::vector<int64_t> anchors_for(const std::vector<double>& lengths, double limit) {
  const double longest = std::min(std::max(quantile(lengths, 0.95), 2.0), limit);
  const double shortest = std::clamp(quantile(lengths, 0.05), 1.0, std::max(longest / 2, 1.0));
  const double gaps = std::clamp(std::round(std::log(longest / shortest) / std::log(1.5)), 2.0, 9.0);
  std::vector<int64_t> anchors;
  for (int i = 0; i <= gaps; ++i) {
    anchors.push_back(std::llround(shortest * std::pow(longest / shortest, i / gaps)));
  }
  anchors.erase(std::unique(anchors.begin(), anchors.end()), anchors.end());
  return anchors;
}

void derive_window(const std::vector<double>& lengths, RunSettings& s) {
  const bool has_few_actions = lengths.size() < 2000;  // too few to learn what a long history means
  constexpr int64_t kLongestAnchor = 150, kLongestHistory = 300;  // the paper's largest
  const int64_t limit = s.source("short_len") == Source::given ? s.config.short_len : kLongestAnchor;
  s.derive("anchors", anchors_for(lengths, static_cast<double>(limit)));
  s.derive("short_len", s.config.anchors.back());
  s.derive("history_len", std::min((has_few_actions ? 1 : 3) * s.config.short_len, kLongestHistory));
}

// The width is the power of two nearest to 3 sqrt(actions). The depth reaches the paper's with the width.
void derive_size(double num_actions, RunSettings& s) {
  s.derive("hidden_dim",
           std::clamp(std::exp2(std::round(std::log2(3 * std::sqrt(num_actions)))), 32.0, 1024.0));
  const int64_t width = s.config.hidden_dim;
  s.derive("ffn_dim", std::min<int64_t>(2 * width, 65536));
  s.derive("history_tokens", width >= 256 ? 16 : 8);
  const std::pair<std::string, int64_t> paper_depths[] = {
      {"enc", 3}, {"dec", 5}, {"compress", 5}, {"refine", 2}, {"fuse", 5}};
  for (const auto& [stack, depth] : paper_depths) {
    s.derive(stack + "_layers", std::clamp<int64_t>((depth * width + 1023) / 1024, 1, depth));
    s.derive(stack + "_heads", 4);
  }
  s.derive("dropout", width >= 256 ? 0.3 : 0.1);
}

void derive_schedule(int64_t steps, RunSettings& s) {
  constexpr double kUpdates = 1200;
  s.derive("batch_size", steps < 20000 ? 32 : steps < 50000 ? 64 : 128);
  const double batches = std::ceil(static_cast<double>(steps) / static_cast<double>(s.loop.batch_size));
  s.derive("epochs", std::clamp(std::round(kUpdates / batches), 3.0, 60.0));
  s.derive("lr_step", (3 * s.loop.epochs + 3) / 4);
  s.derive("lr", std::clamp(0.128 / static_cast<double>(s.config.hidden_dim), 1e-4, 2e-3));
  s.derive("history_lr", s.lr / 2);
  s.derive("standardize", true);
  s.derive("suppress_in_steps", true);
}

// Ours. The paper's network learns a few videos by heart, and its suppression network then trusts it too
// much.
void derive_safeguards(RunSettings& s) {
  s.derive("schedule", s.was_asked("lr_step") ? "steps" : "cosine");
  s.derive("input_dropout", 0.2);
  s.derive("time_stretch", 1.4);
  s.derive("feature_mix", 0.5);
  s.derive("voting", s.online() && !s.was_asked("osn_threshold") && !s.was_asked("choose_osn_threshold"));
  if (s.voting) s.derive("score_threshold", 0.02);
  s.derive("choose_osn_threshold", !s.voting && !s.was_asked("osn_threshold"));
  s.derive("rehearse", true);
}

}  // namespace

void derive_settings(const Actions& actions, int64_t steps, RunSettings& settings) {
  const std::vector<double> lengths = sorted_lengths(actions);
  derive_window(lengths, settings);
  derive_size(static_cast<double>(lengths.size()), settings);
  derive_schedule(steps, settings);
  derive_safeguards(settings);
}

// An anchor matches lengths from half to twice its own.
void warn_of_poor_anchors(const Actions& actions, const Config& config) {
  const std::vector<double> lengths = sorted_lengths(actions);
  const double low = static_cast<double>(config.anchors.front()) / 2,
               high = static_cast<double>(config.anchors.back()) * 2;
  const int64_t outside =
      std::count_if(lengths.begin(), lengths.end(), [&](double x) { return x < low || x > high; });
  if (outside * 5 <= std::ssize(lengths)) return;
  warn(outside, " of ", lengths.size(), " actions are under ", low, " or over ", high,
       " steps long, which no anchor fits. ", "Anchors for this data would be ",
       dump(anchors_for(lengths, 16384)), ".");
}

}  // namespace fg::hat
