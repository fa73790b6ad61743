// What a model does unless it says otherwise.
#include "train/model.h"

namespace fg {
namespace {

Answers answers_to(Model& model, const Video& video, const Array& features) {
  constexpr int64_t kBatch = 32;
  const NoGrad no_grad;
  const std::unique_ptr<Streamer> streamer = model.stream(video.clock, kBatch);
  Answers answers;
  for (int64_t row = 0; row < features.rows(); ++row) streamer->push({features.row(row)}, answers);
  streamer->finish(answers);
  return answers;
}

}  // namespace

void Model::configure(const TrainingRequest& request) {
  TrainingSettings& own = settings();
  const std::unique_ptr<Model> earlier = request.init.empty() ? nullptr : kind.make();
  if (earlier) {
    earlier->read_config(RunFolder(request.init));
    classes = earlier->classes;
    own.task = earlier->settings().task;
    if (request.recipe.empty()) read_config(RunFolder(request.init));
  }
  const bool is_from_run = apply_recipe(request.recipe, kind, own) || request.recipe.empty();
  if (is_from_run && own.detects()) {
    own.set("report_threshold", 0, Source::preset);  // each run chooses its own
    own.thresholds = nullptr;
  }
  if (request.recipe.empty()) own.set("stretch_rows", false, Source::preset);
  own.assign(request.assignments);
  if (earlier && earlier->settings().task != own.task) {
    throw InputError(request.init, " was trained for ", earlier->settings().task,
                     ", so it cannot start a run for ", own.task);
  }
}

Dataset Model::open(std::vector<Video> videos, const Annotations& annotations, Use use, Device device) {
  return open_dataset({data, use, device, annotations.counts_frames}, std::move(videos), settings());
}

void Model::initialize(const Plan& plan) {
  if (!init.empty() && !plan.has_checkpoint()) return load(RunFolder(init), plan.request.device);
  const RandomScope scope(settings().loop.seed);
  build();
  network().to(plan.request.device);
  standardizer = plan.has_checkpoint() ? load_standardizer(plan.run, settings().width())
                                       : fit_standardizer(plan.train.features, plan.train.videos);
}

void Model::load(const RunFolder& run, Device device) {
  const Safetensors weights = run.weights();
  run.warn_if_unfinished();
  build();
  load_state(weights, "", network().state());
  network().to(device);
  network().set_training(false);
  standardizer = load_standardizer(run, settings().width());
}

Results Model::detect(const Dataset& data) {
  Results results;
  for (size_t i = 0; i < data.videos.size(); ++i) {
    results.emplace_back(data.videos[i].name, answers_to(*this, data.videos[i], data.features[i]).detections);
  }
  return results;
}

// A segment takes the last forecast that was made in time.
SampleLogits Model::anticipate(const Dataset& data, double tau_a) {
  std::vector<SampleLogits::Sample> samples;
  std::vector<Tensor> logits;
  for (size_t i = 0; i < data.videos.size(); ++i) {
    const Video& video = data.videos[i];
    const std::vector<Forecast> forecasts = answers_to(*this, video, data.features[i]).forecasts;
    for (const Segment& segment : video.segments) {
      const int64_t seen = rows_to_observe(video.clock, data.features[i].rows(), segment, tau_a);
      const auto too_late = std::ranges::upper_bound(forecasts, seen, {}, &Forecast::steps_seen);
      if (too_late == forecasts.begin()) continue;
      samples.push_back({segment.id, segment.start});
      logits.push_back(reshape(std::prev(too_late)->logits.to(Options{}), {1, std::ssize(classes)}));
    }
  }
  if (samples.empty()) throw nothing_to_observe(data.videos[0].subset, tau_a);
  return {samples, concat(logits, 0), tau_a};
}

SampleLogits Model::roll_out(const Dataset& /*data*/, double /*tau_a*/) {
  throw InputError(kind.title, " cannot roll its predictions out. Leave --rollout out.");
}

Json Model::dense_scores(const Dataset& /*data*/) {
  throw InputError(kind.title, " cannot roll its predictions out. Leave --dense out.");
}

}  // namespace fg
