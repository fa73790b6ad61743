#include "train/hat/run.h"

#include "data/faults.h"
#include "data/json.h"
#include "train/request.h"
#include "train/weights.h"

namespace fg::hat {

RunConfig RunConfig::read(const RunFolder& run) {
  RunConfig config;
  run.read_config("hat", config.settings, [&](const Json& file) {
    file.at("classes").get_to(config.classes);
    config.annotations = file.at("data").at("annotations").get<std::string>();
    config.features = file.at("data").at("features").get<std::string>();
    config.init = file.at("data").at("init").get<std::string>();
    file.at("data").at("train_steps").get_to(config.train_steps);
  });
  if (std::ssize(config.classes) != config.settings.config.num_classes || config.settings.step_seconds <= 0) {
    throw InputError(run.config().string(),
                     " is damaged: its classes do not number num_classes, or step_seconds is 0");
  }
  return config;
}

Json RunConfig::to_json() const {
  return {{"model", "hat"},
          {"settings", settings.to_json()},
          {"classes", classes},
          {"data",
           {{"annotations", stored_path(annotations)},
            {"features", stored_path(features)},
            {"init", stored_path(init)},
            {"train_steps", train_steps}}}};
}

Detector load_detector(const RunFolder& run, const RunConfig& config, Device device) {
  const bool online = config.settings.online();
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
  if (online) {
    SuppressionNetwork& suppression = detector.suppression.emplace(config.settings.config);
    load_state(read_safetensors(run.suppression()), "", suppression.state());
    suppression.to({.device = device});
  }
  return detector;
}

Dataset open_subset(const RunConfig& config, const std::string& subset) {
  const std::vector<Video> videos = read_annotations(config.annotations).subset(subset);
  require_known_labels(videos, config.classes, config.annotations);
  require_segments(videos, config.annotations);

  const int64_t width = config.settings.config.feat_dim;
  Dataset data{videos, open_features(config.features, videos, width)};
  if (data.features[0].cols() != width) {
    throw InputError(config.features.string(), ": features are ", data.features[0].cols(),
                     " wide; this model needs ", width);
  }
  require_step({data.videos, data.features}, config.settings.step_seconds, config.features);
  return data;
}

Evaluation::Evaluation(const Detector& detector, const Dataset& data, const std::string& subset)
    : results(detector.detect(data)),
      scores(score_detections(data.videos, results, detector.settings.tious)),
      postprocess(detector.suppression ? "osn" : "nms"),
      keep_epoch(detector.settings.keep_epoch) {
  scores.subset = subset;
}

Json Evaluation::to_json() const {
  Json object = scores.to_json();
  object["postprocess"] = postprocess;
  object["keep_epoch"] = keep_epoch;
  return object;
}

std::string Evaluation::table() const {
  return text(
      scores.table(), '\n',
      postprocess == "osn" ? "Online: each detection was made from the past alone.\n"
                           : "Offline (postprocess=nms): suppression saw the whole video.\n",
      keep_epoch == "best_test"
          ? "The epoch was chosen on the test subset (keep_epoch=best_test), which flatters its scores.\n"
          : "");
}

}  // namespace fg::hat
