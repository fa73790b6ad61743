#include "train/tasks/trained_model.h"

#include "data/parse.h"
#include "train/tasks/thresholds.h"

namespace fg {
namespace {

// The segments of an ignored label are not in the truth, so its detections are no false alarms.
Results without_ignored_labels(Results results, const LabelOptions& options) {
  if (options.ignore_labels == "auto") return results;
  const Spellings ignored(items_of(options.ignore_labels), class_key);
  for (auto& [video, detections] : results) {
    std::erase_if(detections, [&](const Detection& detection) { return ignored.knows(detection.label); });
  }
  return results;
}

}  // namespace

void change_settings(Model& model, const std::vector<std::string>& assignments,
                     std::vector<std::string> keys) {
  keys.insert(keys.end(), model.kind.inference_keys.begin(), model.kind.inference_keys.end());
  TrainingSettings& settings = model.settings();
  const std::string crop = settings.crop;
  settings.assign_only(assignments, keys);
  if (settings.was_asked("crop")) settings.trained_crop = crop;
  settings.validate();
  if (settings.was_asked("report_threshold")) settings.thresholds = nullptr;
  const auto is_changed = [&](const std::string& key) { return settings.was_asked(key); };
  if (settings.thresholds.is_object() && std::ranges::any_of(model.kind.inference_keys, is_changed)) {
    settings.thresholds.erase("promised");  // it was for the settings of training
  }
}

ScoredSubset subset_to_score(const RunFolder& run, Model& model, const std::string& asked) {
  ScoredSubset subset(run, model.data, model.settings(), names_of(model.classes), asked);
  Annotations& annotations = subset.annotations;
  require_known_labels(annotations.videos, names_of(model.classes), annotations.path);
  if (model.settings().detects()) {
    require_whole_videos(annotations);
  } else if (!annotations.table.empty() && annotations.table[0].verb >= 0) {
    require_same_classes(annotations.table, annotations.path, model.classes, run.path());
  }
  annotations.table = model.classes;
  subset.find_unlabelled(model.data);
  return subset;
}

Dataset load_and_open(const RunFolder& run, Model& model, const ScoredSubset& subset, Device device) {
  if (subset.needs_folds && !run.finished()) {
    throw InputError(run.path(), " is unfinished, and its scores need every fold. ", run.how_to_finish());
  }
  model.load(run, device);
  Dataset data = model.open(subset.videos, subset.annotations, Use::trained_model, device);
  require_trained_units(model, data);
  std::vector<std::string> unlike;
  for (size_t i = 0; i < data.features.size(); ++i) {
    if (model.likeness.is_unlike(data.features[i])) unlike.push_back(data.videos[i].name);
  }
  if (!unlike.empty()) warn_of_unlike_features(some_quoted(unlike));
  return data;
}

// What our own extractor makes is in the right units, however unlike the training videos it looks.
void require_trained_units(Model& model, const Dataset& data) {
  if (model.settings().extractor == "none") {
    require_trained_units(model.standardizer, data.features, data.videos);
  }
}

void Evaluation::write(const Path& file) const {
  logits.logits.defined() ? logits.write(file) : write_results(file, detections);
}

Evaluation evaluate(Model& model, const Dataset& data, const Annotations& annotations,
                    const std::string& subset) {
  const TrainingSettings& settings = model.settings();
  if (!settings.detects()) {
    const SampleLogits logits = model.anticipate(data, settings.tau_a);
    const Json object = score_logits(model, logits, annotations, subset);
    return {{object, anticipation_table(object)}, {}, logits};
  }
  const Results results = without_ignored_labels(model.detect(data), settings.labels);
  DetectionScores scores = score_detections(data.videos, results, settings.tious);
  scores.subset = subset;
  Json object = scores.to_json();
  const Json values = settings.to_json();
  for (const char* key : {"postprocess", "keep_epoch", "report_threshold"}) {
    if (values.contains(key)) object[key] = values[key];
  }
  Printout printout{object, scores.table(settings.report_threshold)};
  printout.add(reported_scores(data.videos, results, settings));
  printout.lines += '\n' + detection_method(settings);
  return {printout, results};
}

double rating_of(Model& model, const Dataset& data, const Annotations& annotations) {
  const TrainingSettings& settings = model.settings();
  if (!settings.detects()) {
    return evaluate(model, data, annotations, data.videos[0].subset).scores.object.at(settings.rated_by);
  }
  const Results results = without_ignored_labels(model.detect(data), settings.labels);
  return score_detections(data.videos, results, settings.tious, /*with_intervals=*/false).average_map();
}

Json score_logits(Model& model, const SampleLogits& logits, const Annotations& annotations,
                  const std::string& subset) {
  Json object =
      score_anticipation(fuse_scores({{logits, 1}}, model.classes), annotations, subset, logits.tau_a);
  object["keep_epoch"] = model.settings().keep_epoch;
  object["skipped_stages"] = model.skipped_stages;
  return object;
}

std::string detection_method(const TrainingSettings& settings) {
  return (settings.online() ? "Online: each detection was made from the past alone.\n"
                            : "Offline (postprocess=nms): suppression saw the whole video.\n") +
         selection_note(settings.keep_epoch);
}

}  // namespace fg
