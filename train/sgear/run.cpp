#include "train/sgear/run.h"

#include "train/run/weights.h"

namespace fg::sgear {

RunConfig RunConfig::read(const RunFolder& run) {
  RunConfig config;
  run.read_config("sgear", config.settings, [&](const Json& file) {
    for (size_t i = 0; i < file.at("classes").size(); ++i) {
      const auto part = [&](const char* key) {
        return file.contains(key) ? file.at(key).at(i).get<int64_t>() : -1;
      };
      config.classes.push_back(
          {file.at("classes").at(i), file.at("words").at(i), part("verbs"), part("nouns")});
    }
    const auto path = [&](const char* key) { return file.at("data").at(key).get<std::string>(); };
    config.data = DataPlaces::from_json(file.at("data"));
    config.init = path("init");
    config.visual_run = path("visual_prototypes");
    config.language_file = path("language_prototypes");
    file.at("data").at("train_clips").get_to(config.train_clips);
    file.at("skipped_stages").get_to(config.skipped);
  });
  inherit_label_settings(config.settings);
  const auto damaged = [&](const ActionClass& action) {
    return config.classes[0].verb != -1 &&
           (std::min(action.verb, action.noun) < 0 || std::max(action.verb, action.noun) >= kMaxClasses);
  };
  if (std::ssize(config.classes) != config.settings.config.num_classes ||
      std::any_of(config.classes.begin(), config.classes.end(), damaged)) {
    throw InputError(run.config().string(),
                     " is damaged: its classes do not number num_classes, or a verb or noun is out of range");
  }
  return config;
}

Json RunConfig::to_json() const {
  Json places = data.to_json();
  places.update({{"init", stored_path(init)},
                 {"visual_prototypes", stored_path(visual_run)},
                 {"language_prototypes", stored_path(language_file)},
                 {"train_clips", train_clips}});
  Json file = {
      {"model", "sgear"}, {"settings", settings.to_json()}, {"data", places}, {"skipped_stages", skipped}};
  for (const ActionClass& action : classes) {
    file["classes"].push_back(action.name);
    file["words"].push_back(action.words);
    if (action.verb < 0) continue;
    file["verbs"].push_back(action.verb);
    file["nouns"].push_back(action.noun);
  }
  return file;
}

void RunConfig::move_data(const DataPlaces& to) {
  if (settings.config.from_frames() && !to.features.empty()) {
    throw InputError("this model reads --videos, not --features");
  }
  data.move(to);
}

Inputs read_inputs(const RunFolder& run, const RunConfig& config) {
  const Safetensors file = read_safetensors(run.inputs());
  const Config& model = config.settings.config;
  Inputs inputs;
  if (config.settings.standardize && !model.from_frames()) {
    inputs.standardizer = load_standardizer(file, model.feature_dim);
  }
  if (const std::string name = "language_prototypes"; file.arrays.contains(name)) {
    const Tensor stored = file.tensor(name);
    inputs.language = zeros({model.num_classes, stored.numel() / model.num_classes});
    load_state({{name, stored}}, {{name, inputs.language}}, file.path);
  }
  return inputs;
}

void write_inputs(const RunFolder& run, const Inputs& inputs) {
  TensorMap tensors = inputs.standardizer.tensors();
  if (inputs.language.defined()) tensors["language_prototypes"] = inputs.language;
  write_safetensors(run.inputs(), tensors);
}

TrainedModel TrainedModel::load(const RunFolder& run, const RunConfig& config, Device device) {
  if (!config.settings.config.from_frames() && config.settings.was_asked("crops")) {
    throw InputError("crops has no effect on a model that reads features. Leave it out.");
  }
  if (config.settings.config.from_frames() && config.settings.was_asked("extractor")) {
    throw InputError("extractor has no effect on a model that reads frames itself. Leave it out.");
  }
  const Safetensors weights = run.weights();
  run.warn_if_unfinished();
  TrainedModel model{config, Network(config.settings.config), read_inputs(run, config)};
  load_state(weights, "", model.network.state());
  model.network.to({.device = device});
  return model;
}

ScoredSubset subset_to_score(const RunFolder& run, const RunConfig& config, const std::string& asked) {
  ScoredSubset subset(run, config.data, config.settings, names_of(config.classes), asked);
  Annotations& annotations = subset.annotations;
  require_known_labels(annotations.videos, names_of(config.classes), annotations.path);
  if (!annotations.table.empty() && annotations.table[0].verb >= 0) {
    require_same_classes(annotations.table, annotations.path, config.classes, run.path());
  }
  annotations.table = config.classes;
  subset.find_unlabelled(config.data);
  return subset;
}

void require_same_classes(const std::vector<ActionClass>& a, const Path& a_source,
                          const std::vector<ActionClass>& b, const Path& b_source) {
  if (a == b) return;
  const size_t first = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
  const auto name = [&](const std::vector<ActionClass>& classes) {
    if (first == classes.size()) return std::string("absent");
    const ActionClass& action = classes[first];
    return in_quotes(action.name) +
           (action.verb < 0 ? "" : text(" (verb ", action.verb, ", noun ", action.noun, ")"));
  };
  throw InputError("the classes differ: class ", first, " is ", name(a), " in ", a_source.string(), ", and ",
                   name(b), " in ", b_source.string());
}

}  // namespace fg::sgear
