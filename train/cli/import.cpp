// The authors' checkpoints hold weights alone.
// Shapes give the sizes, and the rest comes from a recipe or --set.
#include <iostream>

#include "data/stores/store.h"
#include "train/cli/commands.h"
#include "train/hat/run.h"
#include "train/recipes.h"
#include "train/request.h"
#include "train/sgear/run.h"
#include "train/weights.h"

namespace fg::cli {
namespace {

class Checkpoint {
 public:
  explicit Checkpoint(const Path& file) : path(file) {
    const Store store = read_store(file);
    std::string prefix;
    for (const std::string key : {"model/", "state_dict/"}) {
      if (store.lower_bound(key) != store.end() && store.lower_bound(key)->first.starts_with(key)) {
        prefix = key;
      }
    }
    // Older checkpoints of S-GEAR have other names, and all have buffers that are no weights.
    const std::map<std::string, std::string> renamed = {
        {"TimeShift.", "TCA."}, {"CrossModAttn.", "ProtAttn."}, {"org_gamma", "vis_prototypes"}};
    for (const auto& [key, array] : store) {
      if (!key.starts_with(prefix)) continue;
      std::string name = key.substr(prefix.size());
      if (name.starts_with("module.")) name.erase(0, 7);
      for (const auto& [old, now] : renamed) {
        if (name.starts_with(old)) name = now + name.substr(old.size());
      }
      const bool is_buffer =
          name.starts_with("cls_map_") || name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias");
      if (!is_buffer) weights[name] = array.to_tensor().to(Options{});
    }
  }

  // Sets `key` from the size of an axis, if the checkpoint has that tensor.
  void size(Settings& settings, const char* key, const std::string& name, int axis, int64_t more = 0) const {
    if (weights.contains(name) && weights.at(name).rank() > 0) {
      settings.take_from(key, weights.at(name).size(axis) + more, path);
    }
  }
  void depth(Settings& settings, const char* key, const std::string& stack) const {
    int64_t count = 0;
    while (has(text(stack, count, '.'))) ++count;
    if (count > 0) settings.take_from(key, count, path);
  }
  bool has(const std::string& prefix) const {
    return weights.lower_bound(prefix) != weights.end() &&
           weights.lower_bound(prefix)->first.starts_with(prefix);
  }

  Path path;
  TensorMap weights;
};

// From the annotations if there are any, and otherwise numbers.
std::vector<ActionClass> imported_classes(const Arguments& arguments, const TrainingSettings& settings,
                                          int64_t count) {
  std::vector<ActionClass> classes;
  for (int64_t k = 0; k < count && arguments.annotations.empty(); ++k) classes.push_back({text(k), text(k)});
  if (!arguments.annotations.empty())
    classes = read_labels(arguments.annotations, label_options(settings)).table;
  if (std::ssize(classes) == count) return classes;
  throw InputError(arguments.annotations, " has ", classes.size(), " classes, and ", arguments.subject,
                   " has ", count);
}

Json import_hat(const Arguments& arguments, const Checkpoint& checkpoint, TensorMap& suppression) {
  hat::RunConfig config;
  hat::RunSettings& settings = config.settings;
  if (!arguments.recipe.empty()) apply_recipe(arguments.recipe, "hat", settings);
  settings.assign(arguments.assignments);
  const auto flow = checkpoint.weights.find("feature_reduction_flow.weight");
  if (flow == checkpoint.weights.end()) {
    throw InputError(checkpoint.path.string(), " holds the weights of neither HAT nor S-GEAR");
  }
  checkpoint.size(settings, "feat_dim", "feature_reduction_rgb.weight", -1,
                  flow->second.rank() > 0 ? flow->second.size(-1) : 0);
  checkpoint.size(settings, "hidden_dim", "decoder_token", -1);
  checkpoint.size(settings, "ffn_dim", "encoder.layers.0.linear1.weight", 0);
  checkpoint.size(settings, "history_tokens", "history_unit.history_token", 0);
  checkpoint.size(settings, "num_classes", "classifier.2.weight", 0, /*background*/ -1);
  checkpoint.depth(settings, "enc_layers", "encoder.layers.");
  checkpoint.depth(settings, "dec_layers", "decoder.layers.");
  checkpoint.depth(settings, "compress_layers", "history_unit.history_encoder_block1.layers.");
  checkpoint.depth(settings, "refine_layers", "history_unit.history_encoder_block2.layers.");
  checkpoint.depth(settings, "fuse_layers", "history_anchor_decoder_block1.layers.");
  if (!checkpoint.has("history_unit.")) settings.take_from("history_len", 0, checkpoint.path);
  if (!checkpoint.has("encoder.norm.")) settings.take_from("variant", "paper", checkpoint.path);
  if (arguments.suppression.empty()) settings.set("postprocess", "nms", Source::data);
  settings.validate();
  load_state(checkpoint.weights, hat::Network(settings.config).state(), checkpoint.path);
  if (!arguments.suppression.empty()) {
    suppression = Checkpoint(arguments.suppression).weights;
    load_state(suppression, hat::SuppressionNetwork(settings.config).state(), arguments.suppression);
  }
  config.classes = names_of(imported_classes(arguments, settings, settings.config.num_classes));
  config.data = places_in(arguments);
  std::cerr << settings.listing();
  return config.to_json();
}

Json import_sgear(const Arguments& arguments, const Checkpoint& checkpoint) {
  sgear::RunConfig config;
  sgear::RunSettings& settings = config.settings;
  if (!arguments.recipe.empty()) apply_recipe(arguments.recipe, "sgear", settings);
  settings.assign(arguments.assignments);
  settings.take_from("path", checkpoint.has("backbone.") ? "frames" : "features", checkpoint.path);
  settings.take_from("use_pa", checkpoint.has("ProtAttn."), checkpoint.path);
  settings.take_from(
      "variant",
      checkpoint.has("ProtAttn.proj.") || checkpoint.has("TCA.0.attn.alpha") ? "released" : "paper",
      checkpoint.path);
  checkpoint.size(settings, "num_classes", "vis_prototypes", 0);
  checkpoint.size(settings, "dim", "vis_prototypes", -1);
  checkpoint.size(settings, "feature_dim",
                  checkpoint.has("mapper_to_inter.") ? "mapper_to_inter.weight" : "vis_prototypes", -1);
  checkpoint.size(settings, "decoder_positions", "future_predictor.gpt_model.wpe.weight", 0);
  checkpoint.size(settings, "decoder_dim", "future_predictor.gpt_model.wpe.weight", -1);
  checkpoint.size(settings, "patch_size", "backbone.model.patch_embed.proj.weight", -1);
  checkpoint.depth(settings, "decoder_depth", "future_predictor.gpt_model.h.");
  checkpoint.depth(settings, "vit_depth", "backbone.model.blocks.");
  checkpoint.depth(settings, "tca_depth", "TCA.");
  settings.derive("step_seconds", 1.0 / 30);
  settings.complete();
  settings.validate();
  load_state(checkpoint.weights, sgear::Network(settings.config).state(), checkpoint.path);
  config.classes = imported_classes(arguments, settings, settings.config.num_classes);
  config.data = places_in(arguments);
  std::cerr << settings.listing();
  return config.to_json();
}

}  // namespace

Status import_checkpoint(const Arguments& arguments) {
  RunFolder run(arguments.out);
  run.reserve(arguments.overwrite);
  const Checkpoint checkpoint(arguments.subject);
  const bool is_sgear = checkpoint.has("vis_prototypes");
  TensorMap suppression;
  const Json config =
      is_sgear ? import_sgear(arguments, checkpoint) : import_hat(arguments, checkpoint, suppression);
  run.create(config, arguments.overwrite);
  if (is_sgear) sgear::write_inputs(run, {});
  if (!suppression.empty()) write_safetensors(run.suppression(), suppression);
  conclude(run, checkpoint.weights, {true, 0, 0});
  print(arguments,
        {{"run", arguments.out}, {"model", config["model"]}, {"tensors", checkpoint.weights.size()}},
        text("Imported ", counted(std::ssize(checkpoint.weights), "tensor"), " into ", arguments.out,
             ". Weights do not tell the heads, lengths or anchors: check those above.\n"));
  return kSuccess;
}

}  // namespace fg::cli
