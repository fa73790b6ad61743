#include "train/sgear/start.h"

#include <iostream>

#include "data/stores/embeddings.h"
#include "data/stores/units.h"
#include "engine/random.h"
#include "train/pretrained/vit.h"
#include "train/run/inference.h"
#include "train/run/weights.h"
#include "train/sgear/prototypes.h"

namespace fg::sgear {
namespace {

void set_weight(const Tensor& weight, const Tensor& value) {
  copy_state({{"weight", value}}, {{"weight", weight}});
}

// Copies what the two models share. What depends on the classes or on the length of a window starts afresh if
// those differ, and so do the two gates when the input changes from frames to features.
void transfer(const TrainedModel& earlier, const Path& run, const TrainedModel& model) {
  const Config &from = earlier.config.settings.config, &to = model.config.settings.config;
  TensorMap values = earlier.network.state(), wanted;
  if (from.from_frames() && to.from_frames()) {
    values["backbone.model.pos_embed"] =
        resize_positions(earlier.network.vit->positions, to.image_size / to.patch_size).detach();
  }
  std::vector<std::string> fresh;
  for (const auto& [name, tensor] : model.network.state()) {
    const bool by_class = name == "vis_prototypes" || name.starts_with("classifiers."),
               by_frame = name.ends_with("tpl_weights") || name.ends_with("tmp_weighting");
    const bool of_input = name.starts_with("backbone.") || name.starts_with("TCA.") ||
                          name.starts_with("mapper") || name == "alpha" || name == "balancer";
    if ((by_class && earlier.config.classes != model.config.classes) ||
        (by_frame && from.num_frames != to.num_frames) ||
        (of_input && (from.path != to.path || (!to.from_frames() && from.feature_dim != to.feature_dim))) ||
        (name.starts_with("ProtAttn.") && !from.use_pa) ||
        (name.starts_with("TCA.") && from.tca_depth == 0)) {
      fresh.push_back(name);
    } else {
      wanted[name] = tensor;
    }
  }
  std::erase_if(values, [&](const auto& entry) { return !wanted.contains(entry.first); });
  load_state(values, wanted, run);
  if (!fresh.empty()) std::cerr << "Not taken from " << run.string() << ": " << some_of(fresh, 6) << '\n';
}

// With no trained model to lean on, the map starts as the identity, or as a random projection that keeps the
// scale, and each prototype as the mean features of its class.
void start_from_features(const Plan& plan, const TrainedModel& model) {
  const Config& config = plan.config.settings.config;
  Tensor map = normal({config.dim, config.feature_dim}) / std::sqrt(config.feature_dim);
  for (int64_t i = 0; config.dim == config.feature_dim && i < map.numel(); ++i) {
    map.mutable_data<float>()[i] = i % (config.dim + 1) == 0;
  }
  if (model.network.mapper) set_weight(model.network.mapper->weight, map);
  const Standardizer& standardizer = model.inputs.standardizer;
  const Tensor means = linear(standardizer(mean_features(plan, standardizer)), map);
  if (sum(abs(means - mean(means))).item() == 0) {
    throw InputError(plan.config.data.media().string(), ": the features are the same for every class");
  }
  set_weight(model.network.prototypes, means);
}

}  // namespace

TrainedModel starting_model(const Plan& plan, Device device) {
  const RunConfig& config = plan.config;
  const RunSettings& settings = config.settings;
  const bool frames = settings.config.from_frames();
  const Inference inference;
  std::optional<TrainedModel> earlier;
  if (!config.init.empty()) {
    earlier =
        TrainedModel::load(RunFolder(config.init), RunConfig::read(RunFolder(config.init)), Device::cpu);
  }
  const bool same_classes = earlier && earlier->config.classes == config.classes;
  const bool same_input =
      earlier && earlier->config.settings.config.path == settings.config.path &&
      (frames || earlier->config.settings.config.feature_dim == settings.config.feature_dim);

  const RandomScope scope(settings.loop.seed);
  TrainedModel model{config, Network(settings.config),
                     same_input && settings.standardize ? earlier->inputs : Inputs()};
  Inputs& inputs = model.inputs;
  inputs.language = !config.language_file.empty() ? read_embeddings(config.language_file, config.classes)
                    : same_classes                ? earlier->inputs.language
                                                  : Tensor();
  if (!frames && settings.standardize) {
    // The earlier run's suits its weights best, unless it would flatten these features.
    const auto features = std::span(plan.media.features).first(plan.train.size());
    if (!inputs.standardizer.defined() || share_clipped(inputs.standardizer, features) > 0.01) {
      inputs.standardizer = fit_standardizer(features, plan.subsets.train);
    }
    if (settings.extractor == "none") {
      const std::span all(plan.media.features);
      require_trained_units(inputs.standardizer, all.subspan(plan.train.size(), plan.val.size()),
                            plan.subsets.val);
      require_trained_units(inputs.standardizer, all.last(plan.test.size()), plan.subsets.test);
    }
  }

  if (frames && settings.has_backbone() && !same_input) {
    PretrainedVit(settings.backbone).load_into(*model.network.vit);
  }
  if (frames && inputs.language.defined() && inputs.language.size(1) == settings.config.dim) {
    set_weight(model.network.prototypes, inputs.language);
  }
  if (!frames && !same_classes && config.visual_run.empty()) start_from_features(plan, model);
  if (earlier) transfer(*earlier, config.init, model);
  earlier.reset();
  if (!config.visual_run.empty()) {
    set_weight(model.network.prototypes, visual_prototypes(RunFolder(config.visual_run), plan, device));
  }
  return model;
}

}  // namespace fg::sgear
