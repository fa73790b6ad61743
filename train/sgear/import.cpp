#include "train/run/import.h"

#include "train/sgear/sgear.h"

namespace fg::sgear {
namespace {

// Older checkpoints have other names, and all have buffers that are no weights.
void rename_and_drop_buffers(ForeignWeights& weights) {
  const std::map<std::string, std::string> renamed = {
      {"TimeShift.", "TCA."}, {"CrossModAttn.", "ProtAttn."}, {"org_gamma", "vis_prototypes"}};
  for (const auto& [key, array] : std::exchange(weights.arrays, {})) {
    std::string name = key;
    for (const auto& [old, now] : renamed) {
      if (name.starts_with(old)) name.replace(0, old.size(), now);
    }
    const bool is_buffer =
        name.starts_with("cls_map_") || name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
    if (!is_buffer) weights.arrays.insert_or_assign(name, array);
  }
}

std::vector<std::string> keys_beyond_shapes(const Config& config) {
  std::vector<std::string> keys = {"num_frames", "frame_rate", "tau_a", "decoder_heads"};
  const bool has_tca = config.from_frames() && config.tca_depth > 0;
  if (has_tca || (config.use_pa && config.released())) keys.emplace_back("head_dim");
  if (config.use_pa && !config.released()) keys.emplace_back("pa_k");
  if (config.from_frames()) keys.insert(keys.end(), {"vit_heads", "pixel_mean", "pixel_std", "motion"});
  if (!config.from_frames()) keys.insert(keys.end(), {"step_seconds", "standardize"});
  return keys;
}

}  // namespace

std::unique_ptr<Model> import(const Import& request) {
  ForeignWeights& weights = request.weights;
  if (!weights.has("vis_prototypes") && !weights.has("org_gamma")) return nullptr;
  if (request.suppression) throw InputError("S-GEAR has no suppression network. Leave --suppression out.");
  rename_and_drop_buffers(weights);
  std::unique_ptr<Sgear> model = request.new_model<Sgear>();
  RunSettings& settings = model->settings();
  const int64_t stated_width = settings.config.decoder_dim;
  settings.take_from("path", weights.has("backbone.") ? "frames" : "features", weights.path);
  settings.take_from("use_pa", weights.has("ProtAttn."), weights.path);
  if (weights.has("ProtAttn.") || weights.has("TCA.")) {
    const bool released = weights.has("ProtAttn.proj.") || weights.has("TCA.0.attn.alpha");
    settings.take_from("variant", released ? "released" : "paper", weights.path);
  }
  weights.take_size(settings, "num_classes", "vis_prototypes", 0);
  weights.take_size(settings, "dim", "vis_prototypes", -1);
  weights.take_size(settings, "feature_dim",
                    weights.has("mapper_to_inter.") ? "mapper_to_inter.weight" : "vis_prototypes", -1);
  weights.take_size(settings, "decoder_positions", "future_predictor.gpt_model.wpe.weight", 0);
  weights.take_size(settings, "decoder_dim", "future_predictor.gpt_model.wpe.weight", -1);
  weights.take_size(settings, "patch_size", "backbone.model.patch_embed.proj.weight", -1);
  weights.take_depth(settings, "decoder_depth", "future_predictor.gpt_model.h.");
  weights.take_depth(settings, "vit_depth", "backbone.model.blocks.");
  settings.take_from("vit_layer_scale", weights.has("backbone.model.blocks.0.ls1."), weights.path);
  weights.take_depth(settings, "tca_depth", "TCA.");
  if (settings.config.from_frames() && !weights.has("TCA.")) {
    settings.take_from("tca_depth", 0, weights.path);
  }
  request.require_stated(*model, settings.config.decoder_dim == stated_width,
                         keys_beyond_shapes(settings.config));
  if (settings.standardize && !settings.config.from_frames() && request.inputs().empty()) {
    throw InputError("standardize=true needs the features' mean and deviation, which ", weights.path,
                     " does not hold. Use the whole run that it comes from.");
  }
  settings.derive("step_seconds", 1.0 / 30);  // RULSTM's features, which the papers' recipes read
  settings.complete();
  settings.validate();
  return model;
}

}  // namespace fg::sgear
