#include "train/hat/run.h"

#include "data/faults.h"
#include "data/json.h"
#include "train/weights.h"

namespace fg::hat {

RunConfig RunConfig::read(const RunFolder& run) {
  const Json file = run.read_config();
  const std::string place = run.config().string();
  RunConfig config;
  try {
    if (file.at("model") != "hat") {
      throw InputError(place, " is a run of ", excerpt(file.at("model")), ", not of HAT");
    }
    config.settings.set_all(file.at("settings"), place);
    const Json stored = config.settings.to_json();
    for (const auto& entry : stored.items()) file.at("settings").at(entry.key());
    file.at("classes").get_to(config.classes);
    config.annotations = file.at("data").at("annotations").get<std::string>();
    config.features = file.at("data").at("features").get<std::string>();
    config.init = file.at("data").at("init").get<std::string>();
    file.at("data").at("train_steps").get_to(config.train_steps);
  } catch (const Json::exception& error) {
    throw InputError(place, " is damaged: ", error.what());
  }
  config.settings.validate();
  if (std::ssize(config.classes) != config.settings.config.num_classes || config.settings.step_seconds <= 0) {
    throw InputError(place, " is damaged: its classes do not number num_classes, or step_seconds is 0");
  }
  return config;
}

Json RunConfig::to_json() const {
  const auto whole = [](const Path& path) {
    return path.empty() ? "" : std::filesystem::absolute(path).string();
  };
  return {{"model", "hat"},
          {"settings", settings.to_json()},
          {"classes", classes},
          {"data",
           {{"annotations", whole(annotations)},
            {"features", whole(features)},
            {"init", whole(init)},
            {"train_steps", train_steps}}}};
}

Detector load_detector(const RunFolder& run, const RunConfig& config, Device device) {
  const bool online = config.settings.online(), has_model = std::filesystem::exists(run.model());
  const std::string finish = text("Finish it with: foregrad train --resume ", run.path().string());
  if (!has_model) {
    throw InputError(run.path().string(), " is unfinished: it has no model.safetensors. ", finish);
  }
  if (!run.finished() && online) {
    throw InputError(run.path().string(), " is unfinished: its suppression network is not trained. ", finish,
                     "\nOr score the weights so far offline, with --set postprocess=nms.");
  }
  if (online && !std::filesystem::exists(run.suppression())) {
    throw InputError(run.path().string(),
                     " has no suppression.safetensors, which online detection needs and a run with ",
                     "postprocess=nms does not train. Score it offline with --set postprocess=nms.");
  }

  const Safetensors weights = read_safetensors(run.model());
  if (!run.finished()) {
    warn(text("the run is unfinished: these are its weights after ", weights.note("steps"), " steps. ",
              finish));
  }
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
  std::vector<std::string> unknown;
  for (const std::string& label : Annotations{{}, videos}.classes()) {
    if (std::find(config.classes.begin(), config.classes.end(), label) == config.classes.end()) {
      unknown.push_back(in_quotes(label));
    }
  }
  if (!unknown.empty()) {
    throw InputError(config.annotations.string(),
                     " has labels that the run was not trained on: ", some_of(unknown, 10),
                     ". Its classes are ", excerpt(config.classes), ".");
  }
  require_segments(videos, config.annotations);

  const int64_t width = config.settings.config.feat_dim;
  Dataset data{videos, open_features(config.features, videos, width)};
  if (data.features[0].cols() != width) {
    throw InputError(config.features.string(), ": features are ", data.features[0].cols(),
                     " wide; this model needs ", width);
  }
  const double step = config.settings.step_seconds;
  if (const auto implied = data.contradicting_step(step)) {
    throw InputError(config.features.string(), ": the model was trained at ", step,
                     " s a step, and these files imply ", *implied,
                     " s. Use features at its rate, or go on regardless with --set step_seconds=", *implied,
                     ".");
  }
  data.complete_durations(step);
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
