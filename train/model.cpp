// What a model does unless it says otherwise.
#include "train/model.h"

#include "data/parse.h"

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

// Those that have a row for each class. They show in a model that has one more.
TensorMap weights_by_class(Model& model) {
  const RandomScope scope(0);
  const std::unique_ptr<Model> larger = model.kind.make();
  larger->settings().set_all(model.settings().to_json(), "the settings");
  larger->settings().set("num_classes", model.classes.size() + 1, Source::data);
  larger->build();
  const TensorMap grown = larger->network().state();
  TensorMap weights = model.network().state();
  std::erase_if(weights, [&](const auto& entry) {
    const Tensor& other = grown.at(entry.first);
    return other.shape() == entry.second.shape() || other.size(0) != entry.second.size(0) + 1;
  });
  return weights;
}

}  // namespace

void Model::configure(const TrainingRequest& request) {
  TrainingSettings& own = settings();
  const std::unique_ptr<Model> earlier = request.init.empty() ? nullptr : kind.make();
  if (earlier) {
    earlier->read_config(RunFolder(request.init));
    own.task = earlier->settings().task;
    if (request.recipe.empty()) read_config(RunFolder(request.init));
  }
  const bool is_from_run = apply_recipe(request.recipe, kind, own) || request.recipe.empty();
  if (is_from_run && own.detects()) {
    own.set("report_threshold", 0, Source::preset);  // each run chooses its own
    own.thresholds = nullptr;
  }
  if (request.recipe.empty()) {
    own.set("stretch_rows", false, Source::preset);
    own.set("baseline", true, Source::preset);
  }
  if (earlier) own.set("num_classes", earlier->classes.size(), Source::preset);  // the labels may have others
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
  const RandomScope scope(settings().loop.seed);
  build();
  if (plan.has_checkpoint()) {
    standardizer = load_standardizer(plan.run, settings().width());
  } else if (init.empty()) {
    standardizer = fit_standardizer(plan.train.features, plan.train.videos);
  } else {
    load_initial_weights();
    standardizer = load_standardizer(RunFolder(init), settings().width());
  }
  network().to(plan.request.device);
}

void Model::load_initial_weights() {
  const RunFolder run(init);
  const Safetensors weights = run.weights();
  run.warn_if_unfinished();
  load_state(with_own_classes(weights.group(), read_model(run)->classes), network().state(), weights.path);
}

TensorMap Model::with_own_classes(TensorMap weights, const std::vector<ActionClass>& earlier) {
  if (earlier == classes) return weights;
  std::map<std::string, int64_t> earlier_rows;
  for (const ActionClass& action : earlier) earlier_rows.emplace(class_key(action.name), earlier_rows.size());
  const auto is_known = [&](const ActionClass& action) {
    return earlier_rows.contains(class_key(action.name));
  };
  std::cerr << text("The classes differ from those of ", init, ". Its weights are kept for ",
                    std::ranges::count_if(classes, is_known), " of the ", classes.size(),
                    " that there are now.\n");

  const NoGrad no_grad;
  for (const auto& [name, fresh] : weights_by_class(*this)) {
    if (!weights.contains(name)) continue;
    const Tensor stored = weights[name].to(Options{});
    const int64_t more =
        fresh.size(0) - std::ssize(classes);  // rows after the classes, such as the background's
    const int64_t row_size = fresh.numel() / fresh.size(0);
    if (stored.numel() != (std::ssize(earlier) + more) * row_size) continue;  // it does not fit in any case
    std::vector<Tensor> rows;
    for (int64_t k = 0; k < std::ssize(classes); ++k) {
      rows.push_back(is_known(classes[k]) ? slice(stored, 0, earlier_rows[class_key(classes[k].name)], 1)
                                          : slice(fresh.to(Options{}), 0, k, 1));
    }
    if (more > 0) rows.push_back(slice(stored, 0, std::ssize(earlier), more));
    weights[name] = concat(rows, 0);
  }
  return weights;
}

void Model::load(const RunFolder& run, Device device) {
  const Safetensors weights = run.weights();
  run.warn_if_unfinished();
  if (settings().trial) warn(run.path(), " is a trial, which has learnt from only a few videos");
  build();
  load_state(weights, "", network().state());
  network().to(device);
  network().set_training(false);
  standardizer = load_standardizer(run, settings().width());
  likeness = Likeness(run, settings().width());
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
