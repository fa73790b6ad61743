#include "train/hat/hat.h"

#include "train/tasks/statistics.h"

namespace fg {

ModelKind hat_model() {
  return {.name = "hat",
          .title = "HAT",
          .about = "reports actions while a video plays",
          .make = [] { return std::make_unique<hat::Hat>(); },
          .inference_keys = {"postprocess", "score_threshold", "nms_iou", "osn_threshold", "max_delay"},
          .old_settings = {{"choose_osn_threshold", false},
                           {"stretch_rows", true},
                           {"schedule", "steps"},
                           {"input_dropout", 0},
                           {"time_stretch", 1},
                           {"feature_mix", 0},
                           {"voting", false},
                           {"pace_seconds", 1},
                           {"max_delay", 0}},
          .recipes = hat::recipes(),
          .tables = hat::published_tables(),
          .golden = GoldenKind{"anchors", hat::recompute_golden, 1e-4},
          .benchmarks = hat::benchmarks(),
          .import = hat::import};
}

namespace hat {

StepClassifier::StepClassifier(const Config& config)
    : layer(RowMemory::kParts * config.feat_dim, config.num_classes + 1) {
  layer.weight = parameter(zeros(layer.weight.shape()));
  layer.bias = parameter(zeros(layer.bias.shape()));
  const Shape row{config.feat_dim};
  standardizer = {zeros(row), zeros(row), zeros(row), zeros(row)};
}

TensorMap StepClassifier::state() const {
  TensorMap tensors = standardizer.tensors();
  tensors.merge(layer.state());
  return tensors;
}

void Hat::derive_settings(const Plan& plan) {
  actions_ = training_actions(plan.train, names_of(classes), data.annotations);
  if (plan.request.recipe.empty() && init.empty()) {
    hat::derive_settings(actions_, plan.train.num_labelled_steps(), settings_);
  }
  if (settings_.was_asked("osn_threshold") && !settings_.was_asked("voting")) {
    settings_.set("voting", false, Source::data);
  }
  for (const char* key :
       {"pace_seconds", "max_delay"}) {  // those of an earlier run that did not vote mean nothing
    if (settings_.voting && settings_.was_asked("voting") && !settings_.was_asked(key)) {
      settings_.set(key, 1, Source::preset);
    }
  }
  if (settings_.voting) {
    settings_.derive("pace_seconds", std::max(median_length(plan.train.videos), settings_.step_seconds));
    settings_.derive("max_delay", settings_.pace_seconds);
  }
  if (settings_.was_asked("osn_threshold")) settings_.set("choose_osn_threshold", false, Source::data);
  warn_of_poor_anchors(actions_, settings_.config);
}

void Hat::load(const RunFolder& run, Device device) {
  const bool online = settings_.online();
  if (!online && settings_.was_asked("osn_threshold")) {
    throw InputError("osn_threshold has no effect with postprocess=nms. Leave it out.");
  }
  run.weights();  // throws if there are none
  if (!run.finished() && online) {
    throw InputError(run.path(), " is unfinished: its suppression network is not trained. ",
                     run.how_to_finish(),
                     "\nOr score the weights so far offline, with --set postprocess=nms.");
  }
  if (online && !fs::exists(run.suppression())) {
    throw InputError(run.path(),
                     " has no suppression.safetensors, which online detection needs and a run with ",
                     "postprocess=nms does not train. Score it offline with --set postprocess=nms.");
  }

  // Voting gives scores of another scale, so the thresholds that were chosen for it do not fit offline.
  if (!online && settings_.voting && !settings_.was_asked("report_threshold")) {
    settings_.report_threshold = 0;
    settings_.thresholds = nullptr;
  }

  Model::load(run, device);
  if (!online) return;
  if (settings_.voting) {
    step_classifier.emplace(settings_.config);
    load_state(read_safetensors(run.suppression()), "", step_classifier->state());
    step_classifier->layer.to(device);
    return;
  }
  suppression.emplace(settings_.config);
  load_state(read_safetensors(run.suppression()), "", suppression->state());
  suppression->to(device);
}

Printout Hat::describe(const Plan& plan) {
  const std::vector<int64_t>& anchors = settings_.config.anchors;
  int64_t count = 0, shorter = 0, longer = 0;
  for (const Video& video : plan.subsets.all()) {
    for (const Segment& segment : video.segments) {
      const double steps = (segment.end - segment.start) / settings_.step_seconds;
      ++count;
      shorter += steps < static_cast<double>(anchors.front());
      longer += steps > static_cast<double>(anchors.back());
    }
  }
  return {{{"anchors", anchors}, {"shorter_than_anchors", shorter}, {"longer_than_anchors", longer}},
          text("\nThe anchors are ", dump(anchors), " steps of ", settings_.step_seconds, " s. Of ", count,
               " actions, ", shorter, " are shorter than all, and ", longer, " longer.\n")};
}

}  // namespace hat
}  // namespace fg
