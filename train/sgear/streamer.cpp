#include "train/sgear/sgear.h"

namespace fg::sgear {
namespace {

// A frozen ViT's tokens are kept for one window only.
RunSettings with_small_cache(RunSettings settings) {
  const Config& config = settings.config;
  const int64_t tokens = config.freeze_backbone ? config.num_frames * config.vit().num_tokens() : 0;
  if (!settings.was_asked("cache_mb")) settings.cache_mb = 1 + (8 * tokens * config.dim >> 20);
  return settings;
}

// It predicts once for each frame of its window, that is every 1 / frame_rate seconds.
class ForecastStreamer : public Streamer {
 public:
  ForecastStreamer(const RunSettings& settings, Network network, const Standardizer& standardizer,
                   const ActionOrder& order, const Clock& clock, int64_t batch)
      : settings_(with_small_cache(settings)),
        network_(std::move(network)),
        track_{{}, RecentSteps::kEndless, clock},
        stride_(window_stride(track_, settings_)),
        batch_(settings_.config.released() || settings_.reads_frames() ? 1 : batch),
        recent_((settings_.config.num_frames + batch_) * stride_ + std::llround(clock.rate / 30) + 1),
        media_(media()),
        loader_(settings_, media_, standardizer, network_) {
    if (settings_.config.remembers()) memory_.emplace(network_, standardizer, order, clock);
  }

  void push(Step step, Answers& answers) override {
    if (settings_.reads_frames()) step.frame = shrink_towards(std::move(step.frame), loader_.frame_side());
    const bool skipped = step.skipped;
    const Recollection memory = memory_ ? memory_->add(step.row) : Recollection();
    const int64_t last = recent_.add(std::move(step));
    if (!skipped && (last + 1) % stride_ == 0) {
      waiting_.push_back({0, window_frames(track_, last, track_.end_of(last), settings_)});
      waiting_.back().memory = memory;
    }
    if (skipped || std::ssize(waiting_) == batch_) finish(answers);
  }

  void finish(Answers& answers) override {
    if (waiting_.empty()) return;
    const Tensor logits = loader_.run(network_, waiting_, 1, [](const Output& out) { return out.logits; });
    for (int64_t i = 0; i < std::ssize(waiting_); ++i) {
      answers.forecasts.push_back({waiting_[i].frames.back() + 1, slice(logits, 0, i, 1)});
    }
    waiting_.clear();
  }

 private:
  Dataset media() const {
    const Video video{.name = {}, .subset = {}, .duration = {}, .segments = {}, .clock = track_.clock};
    if (settings_.reads_frames()) return {{video}, {}, {recent_.as_recording(track_.clock.rate)}};
    return {{video}, {recent_.as_features(settings_.config.feature_dim)}, {}};
  }

  RunSettings settings_;
  Network network_;
  Track track_;
  int64_t stride_, batch_;
  RecentSteps recent_;
  Dataset media_;
  Loader loader_;
  std::optional<Memory> memory_;
  std::vector<Clip> waiting_;
};

}  // namespace

std::unique_ptr<Streamer> Sgear::stream(const Clock& clock, int64_t batch) {
  return std::make_unique<ForecastStreamer>(settings_, network(), standardizer, order_, clock, batch);
}

}  // namespace fg::sgear
