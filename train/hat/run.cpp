#include "train/hat/run.h"

#include "data/faults.h"
#include "data/json.h"
#include "data/text/names.h"
#include "train/hat/folding.h"
#include "train/inputs/rows.h"
#include "train/run/statistics.h"
#include "train/run/weights.h"

namespace fg::hat {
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

RunConfig RunConfig::read(const RunFolder& run) {
  RunConfig config;
  run.read_config("hat", config.settings, [&](const Json& file) {
    file.at("classes").get_to(config.classes);
    config.data = DataPlaces::from_json(file.at("data"));
    config.init = file.at("data").at("init").get<std::string>();
    file.at("data").at("train_steps").get_to(config.train_steps);
  });
  inherit_label_settings(config.settings);
  if (std::ssize(config.classes) != config.settings.config.num_classes) {
    throw InputError(run.config().string(), " is damaged: its classes do not number num_classes");
  }
  return config;
}

Json RunConfig::to_json() const {
  Json places = data.to_json();
  places.update({{"init", stored_path(init)}, {"train_steps", train_steps}});
  return {{"model", "hat"}, {"settings", settings.to_json()}, {"classes", classes}, {"data", places}};
}

Detector load_detector(const RunFolder& run, const RunConfig& config, Device device) {
  const bool online = config.settings.online();
  if (!online && config.settings.was_asked("osn_threshold")) {
    throw InputError("osn_threshold has no effect with postprocess=nms. Leave it out.");
  }
  const Safetensors weights = run.weights();
  if (!run.finished() && online) {
    throw InputError(run.path().string(), " is unfinished: its suppression network is not trained. ",
                     run.how_to_finish(),
                     "\nOr score the weights so far offline, with --set postprocess=nms.");
  }
  if (online && !std::filesystem::exists(run.suppression())) {
    throw InputError(run.path().string(),
                     " has no suppression.safetensors, which online detection needs and a run with ",
                     "postprocess=nms does not train. Score it offline with --set postprocess=nms.");
  }

  run.warn_if_unfinished();
  Detector detector{config.settings, config.classes, Network(config.settings.config), {}};
  load_state(weights, "", detector.network.state());
  detector.network.to({.device = device});
  detector.standardizer = unfolded_part_of(run, config.settings.config.feat_dim);
  if (online) {
    SuppressionNetwork& suppression = detector.suppression.emplace(config.settings.config);
    load_state(read_safetensors(run.suppression()), "", suppression.state());
    suppression.to({.device = device});
  }
  return detector;
}

ScoredSubset subset_to_score(const RunFolder& run, const RunConfig& config, const std::string& asked) {
  ScoredSubset subset(run, config.data, config.settings, config.classes, asked);
  require_known_labels(subset.annotations.videos, config.classes, subset.annotations.path);
  require_whole_videos(subset.annotations);
  subset.find_unlabelled(config.data);
  return subset;
}

void require_whole_videos(const Annotations& annotations) {
  std::map<std::string, std::string> subsets;
  for (const Video& video : annotations.videos) {
    const auto [first, is_new] = subsets.emplace(video.name, video.subset);
    if (is_new) continue;
    throw InputError(
        annotations.path.string(), " has segments of ", in_quotes(video.name), " in the subsets ",
        in_quotes(first->second), " and ", in_quotes(video.subset),
        ". Such lists are for S-GEAR. HAT needs annotations that keep each video in one subset.");
  }
}

Dataset open_subset(const RunConfig& config, const ScoredSubset& subset, Device device) {
  const Annotations& annotations = subset.annotations;
  RunSettings settings = config.settings;
  Dataset data{subset.videos, {}};
  require_segments(data.videos, annotations.path);
  data.features =
      open_rows({config.data, device, settings.config.feat_dim, /*trained=*/true, annotations.counts_frames},
                data.videos, settings);
  return data;
}

Evaluation::Evaluation(const Detector& detector, const Dataset& data, const std::string& subset)
    : results(without_ignored_labels(detector.detect(data), detector.settings.labels)),
      scores(score_detections(data.videos, results, detector.settings.tious,
                              /*with_intervals=*/!subset.empty())),
      postprocess(detector.suppression ? "osn" : "nms"),
      keep_epoch(detector.settings.keep_epoch),
      report_threshold(detector.settings.report_threshold) {
  scores.subset = subset;
}

Json Evaluation::to_json() const {
  Json object = scores.to_json();
  object["postprocess"] = postprocess;
  object["keep_epoch"] = keep_epoch;
  object["report_threshold"] = report_threshold;
  return object;
}

std::string Evaluation::method() const {
  return (postprocess == "osn" ? "Online: each detection was made from the past alone.\n"
                               : "Offline (postprocess=nms): suppression saw the whole video.\n") +
         selection_note(keep_epoch);
}

std::string Evaluation::table() const { return text(scores.table(report_threshold), '\n', method()); }

}  // namespace fg::hat
