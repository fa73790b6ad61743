// The authors' checkpoints hold weights alone.
// Shapes give the sizes. The rest must come from a recipe or --set, and is never guessed.
#include <iostream>

#include "data/parse.h"
#include "data/stores/store.h"
#include "train/cli/commands.h"
#include "train/hat/run.h"
#include "train/run/provenance.h"
#include "train/run/recipes.h"
#include "train/run/request.h"
#include "train/run/weights.h"
#include "train/sgear/run.h"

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

  // The weights of a run of our own read their features through a file beside them.
  TensorMap inputs() const {
    if (!has_extension(path, "safetensors")) return {};
    const Metadata notes = read_safetensors(path).metadata;
    if (!notes.contains("has_inputs")) return {};
    const Path beside = RunFolder(path.parent_path()).inputs();
    if (std::filesystem::exists(beside)) return read_safetensors(beside).group();
    if (!notes.contains("reads_shifted_features")) return {};
    throw InputError(path.string(), " needs the inputs.safetensors of its run. Copy that file beside it.");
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

// Weights load under any value of these `keys`, and under a wrong one they score wrongly.
// A paper's recipe stands for the standard values too, if it describes a model of the checkpoint's width.
void require_stated(const Arguments& arguments, const Settings& settings, bool recipe_fits,
                    std::vector<std::string> keys) {
  const auto is_named = [&](const Recipe& recipe) { return recipe.name == folded(arguments.recipe); };
  if (recipe_fits && std::ranges::any_of(fg::recipes(), is_named)) return;
  std::erase_if(keys, [&](const std::string& key) { return settings.source(key) == Source::given; });
  if (keys.empty()) return;
  throw InputError(
      "the weights in ", arguments.subject, " do not tell ", some_of(keys, keys.size()),
      ". Give each with --set, or the --recipe that this model was trained with: a paper's, or a ",
      "run's config.json.");
}

std::vector<std::string> keys_beyond_shapes(const hat::Config& config) {
  std::vector<std::string> keys = {"anchors", "short_len", "enc_heads", "dec_heads"};
  if (config.history_len == 0) return keys;
  keys.insert(keys.end(), {"history_len", "compress_heads"});
  if (config.refine_layers > 0) keys.emplace_back("refine_heads");
  if (config.integration == "decoder") keys.emplace_back("fuse_heads");
  return keys;
}

std::vector<std::string> keys_beyond_shapes(const sgear::Config& config) {
  std::vector<std::string> keys = {"num_frames", "frame_rate", "tau_a", "decoder_heads"};
  const bool has_tca = config.from_frames() && config.tca_depth > 0;
  if (has_tca || (config.use_pa && config.released())) keys.emplace_back("head_dim");
  if (config.use_pa && !config.released()) keys.emplace_back("pa_k");
  if (config.from_frames()) keys.insert(keys.end(), {"vit_heads", "pixel_mean", "pixel_std", "motion"});
  if (!config.from_frames()) keys.insert(keys.end(), {"step_seconds", "standardize"});
  return keys;
}

// From the annotations if there are any, and otherwise numbers.
std::vector<ActionClass> imported_classes(const Arguments& arguments, const TrainingSettings& settings,
                                          int64_t count) {
  std::vector<ActionClass> classes;
  for (int64_t k = 0; k < count && arguments.annotations.empty(); ++k) classes.push_back({text(k), text(k)});
  if (!arguments.annotations.empty()) {
    classes = read_labels(arguments.annotations, label_options(settings)).table;
  }
  if (std::ssize(classes) == count) return classes;
  throw InputError(arguments.annotations, " has ", classes.size(), " classes, and ", arguments.subject,
                   " has ", count);
}

Json import_hat(const Arguments& arguments, const Checkpoint& checkpoint, TensorMap& suppression) {
  hat::RunConfig config;
  hat::RunSettings& settings = config.settings;
  if (!arguments.recipe.empty()) apply_recipe(arguments.recipe, "hat", settings);
  settings.assign(arguments.assignments);
  const int64_t stated_width = settings.config.hidden_dim;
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
  require_stated(arguments, settings, settings.config.hidden_dim == stated_width,
                 keys_beyond_shapes(settings.config));
  if (arguments.suppression.empty()) {
    if (settings.was_asked("postprocess") && settings.online()) {
      throw InputError("postprocess=osn needs the second checkpoint. Give it with --suppression FILE.");
    }
    settings.set("postprocess", "nms", Source::data);
  }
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
  if (!arguments.suppression.empty()) {
    throw InputError("--suppression is for HAT, and these weights are S-GEAR's");
  }
  const int64_t stated_width = settings.config.decoder_dim;
  settings.take_from("path", checkpoint.has("backbone.") ? "frames" : "features", checkpoint.path);
  settings.take_from("use_pa", checkpoint.has("ProtAttn."), checkpoint.path);
  if (checkpoint.has("ProtAttn.") || checkpoint.has("TCA.")) {
    const bool released = checkpoint.has("ProtAttn.proj.") || checkpoint.has("TCA.0.attn.alpha");
    settings.take_from("variant", released ? "released" : "paper", checkpoint.path);
  }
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
  if (settings.config.from_frames() && !checkpoint.has("TCA.")) {
    settings.take_from("tca_depth", 0, checkpoint.path);
  }
  require_stated(arguments, settings, settings.config.decoder_dim == stated_width,
                 keys_beyond_shapes(settings.config));
  if (settings.standardize && !settings.config.from_frames() && checkpoint.inputs().empty()) {
    throw InputError("standardize=true needs the features' mean and deviation, which ", arguments.subject,
                     " does not hold. Use the whole run that it comes from.");
  }
  settings.derive("step_seconds", 1.0 / 30);  // RULSTM's features, which the papers' recipes read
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
  Json config =
      is_sgear ? import_sgear(arguments, checkpoint) : import_hat(arguments, checkpoint, suppression);
  config["imported_from"] = digests_of({arguments.subject, arguments.suppression});
  const TensorMap inputs = checkpoint.inputs();
  run.create(config, arguments.overwrite);
  if (is_sgear || !inputs.empty()) write_safetensors(run.inputs(), inputs);
  if (!suppression.empty()) write_safetensors(run.suppression(), suppression);
  conclude(run, checkpoint.weights, {true, 0, 0});
  print(arguments,
        {{"run", arguments.out}, {"model", config["model"]}, {"tensors", checkpoint.weights.size()}},
        text("Imported ", counted(std::ssize(checkpoint.weights), "tensor"), " into ", arguments.out, ".\n"));
  return kSuccess;
}

}  // namespace fg::cli
