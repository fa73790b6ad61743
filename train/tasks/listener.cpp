#include "train/tasks/listener.h"

#include <deque>

#include "data/windows.h"
#include "train/hat/run.h"
#include "train/sgear/run.h"

namespace fg {
namespace {

// The latest steps, which the models' loaders read as if they had the whole of an endless video.
class Recent {
 public:
  static constexpr int64_t kEndless = int64_t{1} << 50;

  explicit Recent(int64_t capacity) : capacity_(capacity) {}

  int64_t add(Step step) {
    steps_.push_back(std::move(step));
    if (std::ssize(steps_) > capacity_) steps_.pop_front();
    return count_++;
  }
  Array as_features(int64_t width) const {
    return {kEndless, width,
            [this, width](int64_t step, float* to) { std::copy_n(at(step).row.begin(), width, to); }};
  }
  Recording as_recording(double rate) const {
    return {"", kEndless, rate, {}, [this](int64_t step) { return at(step).frame; }};
  }

 private:
  const Step& at(int64_t step) const { return steps_.at(step - count_ + std::ssize(steps_)); }

  std::deque<Step> steps_;
  int64_t capacity_, count_ = 0;
};

class HatListener : public Listener {
 public:
  HatListener(hat::Detector detector, double least_score, int64_t batch)
      : detector_(std::move(detector)),

        least_score_(least_score),
        batch_(batch),
        recent_(config().window() + batch),
        windows_({recent_.as_features(config().feat_dim)}, config().window()),
        predictor_(detector_.network, windows_, detector_.standardizer) {
    if (detector_.suppression) online_.emplace(config(), *detector_.suppression);
  }

  Records hear(Step step, bool skipped) override {
    const int64_t number = recent_.add(std::move(step));
    if (!skipped) waiting_.push_back(number);
    return skipped || std::ssize(waiting_) == batch_ ? records_of(detect()) : Records();
  }

  Records finish() override {
    const std::vector<hat::Proposal> last = detect();
    return records_of(online_ ? last : hat::suppress(config(), std::move(proposals_)));
  }

 private:
  const hat::Config& config() const { return detector_.settings.config; }

  std::vector<hat::Proposal> detect() {
    if (waiting_.empty()) return {};
    const hat::Predictions predictions = predictor_(waiting_[0], std::ssize(waiting_));
    std::vector<hat::Proposal> found;
    for (int64_t t = 0; t < std::ssize(waiting_); ++t) {
      const auto proposals = hat::propose(config(), predictions, t,
                                          detector_.settings.proposal_unit(detector_.settings.step_seconds));
      for (const auto& proposal : online_ ? online_->push(proposals) : proposals) {
        (online_ ? found : proposals_).push_back(proposal);
      }
    }
    waiting_.clear();
    return found;
  }

  Records records_of(const std::vector<hat::Proposal>& found) const {
    Records records;
    for (const hat::Proposal& proposal : found) {
      if (proposal.score >= least_score_) {
        records.push_back(record_of(detector_.detection_of(proposal, detector_.settings.clock())));
      }
    }
    return records;
  }

  hat::Detector detector_;

  double least_score_;
  int64_t batch_;
  Recent recent_;
  Windows windows_;
  hat::Predictor predictor_;
  std::optional<hat::OnlineDetector> online_;
  std::vector<int64_t> waiting_;
  std::vector<hat::Proposal> proposals_;  // all so far, if suppression is offline
};

// It predicts once for each frame of its window, that is every 1 / frame_rate seconds.
class SgearListener : public Listener {
 public:
  SgearListener(sgear::TrainedModel model, int64_t batch)
      : model_(std::move(model)),
        track_{{}, Recent::kEndless, 1 / settings().step_seconds, 0, settings().clock().delay},
        stride_(sgear::window_stride(track_, settings())),
        batch_(settings().config.released() || settings().config.from_frames() ? 1 : batch),
        recent_((settings().config.num_frames + batch_) * stride_ + std::llround(track_.rate / 30) + 1),
        media_(media()),
        loader_(settings(), media_, model_.inputs, model_.network) {
    model_.network.set_training(false);
  }

  Records hear(Step step, bool skipped) override {
    if (settings().config.from_frames()) {
      step.frame = shrink_towards(std::move(step.frame), loader_.frame_side());
    }
    const int64_t seen = recent_.add(std::move(step)) + 1;
    if (!skipped && seen % stride_ == 0) {
      waiting_.push_back({0, sgear::window_frames(track_, seen - 1, track_.end_of(seen - 1), settings())});
    }
    return skipped || std::ssize(waiting_) == batch_ ? finish() : Records();
  }

  Records finish() override {
    if (waiting_.empty()) return {};
    const Tensor probabilities = softmax(
        loader_.run(model_.network, waiting_, 1, [](const sgear::Output& out) { return out.logits; }));
    if (!std::isfinite(sum(probabilities).item())) throw Error("the model's output is not finite");
    Records records;
    for (const sgear::Clip& clip : waiting_) {
      const Tensor row = slice(probabilities, 0, std::ssize(records), 1);
      const double time = settings().clock().seconds_at(static_cast<double>(clip.frames.back() + 1));
      Json& record = records.emplace_back(Json{{"time", rounded_seconds(time)}, {"tau_a", settings().tau_a}});
      for (const double best : top_k(row, std::min<int64_t>(5, row.size(1))).values()) {
        record["labels"].push_back(model_.config.classes[std::llround(best)].name);
        record["scores"].push_back(row.data<float>()[std::llround(best)]);
      }
    }
    waiting_.clear();
    return records;
  }

 private:
  const sgear::RunSettings& settings() const { return model_.config.settings; }
  sgear::Media media() const {
    if (settings().config.from_frames()) return {{track_}, {}, {recent_.as_recording(track_.rate)}};
    return {{track_}, {recent_.as_features(settings().config.feature_dim)}, {}};
  }

  sgear::TrainedModel model_;
  sgear::Track track_;
  int64_t stride_, batch_;
  Recent recent_;
  sgear::Media media_;
  sgear::Loader loader_;
  std::vector<sgear::Clip> waiting_;
};

}  // namespace

std::unique_ptr<Listener> listener_of(const hat::Detector& detector, double least_score, int64_t batch) {
  return std::make_unique<HatListener>(detector, least_score, batch);
}

LiveModel load_live_model(const RunFolder& run, const std::vector<std::string>& assignments, bool confident,
                          Device device) {
  const auto adjust = [&](TrainingSettings& settings) {
    settings.assign(assignments);
    settings.validate();
    if (settings.step_seconds < 1e-6) {
      throw InputError("say how long a row of features lasts, with --set step_seconds=SECONDS");
    }
  };
  if (run.model_name() == "hat") {
    hat::RunConfig config = hat::RunConfig::read(run);
    adjust(config.settings);
    const hat::Detector detector = hat::load_detector(run, config, device);
    const bool has_threshold = confident || config.settings.was_asked("report_threshold");
    const double least_score = has_threshold ? config.settings.report_threshold : 0;
    return {"hat",
            config.settings,
            config.settings.config.feat_dim,
            config.settings.online(),
            detector.standardizer,
            [=](int64_t batch) { return listener_of(detector, least_score, batch); }};
  }
  if (confident) throw InputError("--confident is for HAT, and this is a run of S-GEAR");
  sgear::RunConfig config = sgear::RunConfig::read(run);
  adjust(config.settings);
  const sgear::Config& shape = config.settings.config;
  config.settings.cache_mb =
      1 + (shape.freeze_backbone ? 8 * shape.num_frames * shape.vit().num_tokens() * shape.dim >> 20
                                 : 0);  // for one window's tokens
  const sgear::TrainedModel model = sgear::TrainedModel::load(run, config, device);
  return {"sgear",
          config.settings,
          shape.from_frames() ? 0 : shape.feature_dim,
          true,
          model.inputs.standardizer,
          [=](int64_t batch) { return std::make_unique<SgearListener>(model, batch); }};
}

}  // namespace fg
