// A pretrained ViT, in the naming of timm or of transformers. DINOv2 is one with a layer scale.
#include <algorithm>
#include <cmath>

#include "data/faults.h"
#include "data/parse.h"
#include "train/pretrained/backbone_readers.h"

namespace fg {
namespace {

// What the weights do not tell.
struct VitDescription {
  int64_t heads = 0;
  std::optional<int64_t> width;
  std::optional<double> epsilon;
  bool has_qkv_bias = true, is_dinov2 = false;
};

struct TimmSize {
  std::string_view name;
  int64_t width, heads;
};
constexpr TimmSize kTimmSizes[] = {
    {"tiny", 192, 3}, {"small", 384, 6}, {"base", 768, 12}, {"large", 1024, 16}, {"huge", 1280, 16}};

// timm states only a name, such as vit_base_patch16_224, and any arguments that change that architecture.
void read_timm_architecture(const std::string& architecture, VitDescription& vit) {
  std::vector<std::string> words = split_at(split_at(architecture, '.')[0], '_');
  vit.is_dinov2 = words.back() == "dinov2";
  vit.has_qkv_bias = words.back() != "miil";
  if (!vit.has_qkv_bias || words.back() == "in21k") words.pop_back();
  const bool is_plain = words.size() == 4 && is_one_of(words[0], "vit deit") &&
                        words[2].starts_with("patch") && (vit.is_dinov2 || parse_number(words[3]));
  const auto* size = std::ranges::find(kTimmSizes, is_plain ? words[1] : "", &TimmSize::name);
  if (size == std::end(kTimmSizes)) {
    throw InputError(
        "the architecture ", in_quotes(architecture),
        " is not supported. Of timm's, give a plain ResNet, or a vit_ or ",
        "deit_ from tiny to huge, such as vit_base_patch16_224. If yours differs from those only in ",
        "its sizes, add num_attention_heads.");
  }
  vit.width = size->width;
  vit.heads = size->heads;
}

void read_timm_arguments(const Json& config, VitDescription& vit) {
  const Json usual = {{"mlp_ratio", 4},       {"in_chans", 3},           {"act_layer", "gelu"},
                      {"pos_embed", "learn"}, {"class_token", true},     {"reg_tokens", 0},
                      {"pre_norm", false},    {"no_embed_class", false}, {"final_norm", true},
                      {"qk_norm", false}};
  // These show in the weights, or matter only to the classifier.
  require_plain_arguments(config, usual,
                          "embed_dim num_heads qkv_bias depth img_size patch_size init_values num_classes "
                          "global_pool fc_norm dynamic_img_size weight_init");
  const Json& arguments = config["model_args"];
  require_square(arguments, "img_size");
  if (arguments.contains("embed_dim")) vit.width = arguments["embed_dim"].get<int64_t>();
  vit.heads = arguments.value("num_heads", vit.heads);
  vit.has_qkv_bias = arguments.value("qkv_bias", vit.has_qkv_bias);
}

void read_transformers_config(const Json& config, VitDescription& vit) {
  require_supported(config, "model_type", {"vit", "vit_mae", "vit_msn", "dinov2", "timm_wrapper"});
  require_supported(config, "hidden_act", {"gelu", "gelu_python"});
  require_supported(config, "num_channels", {3});
  require_supported(config, "use_swiglu_ffn", {false});
  require_supported(config, "mlp_ratio", {4});
  require_square(config, "image_size");
  if (field(config, "model_type") == "dinov2") vit.is_dinov2 = true;
  if (config.contains("hidden_size")) vit.width = config["hidden_size"].get<int64_t>();
  if (vit.width && !vit.is_dinov2) require_supported(config, "intermediate_size", {4 * *vit.width});
  if (config.contains("layer_norm_eps")) vit.epsilon = config["layer_norm_eps"].get<double>();
  vit.heads = config.value("num_attention_heads", vit.heads);
  vit.has_qkv_bias = config.value("qkv_bias", vit.has_qkv_bias);
}

// A part of our names, and what transformers may call it. That differs between ViT and DINOv2, and between
// versions 4 and 5 of the library.
constexpr std::pair<const char*, const char*> kNameParts[] = {
    {"cls_token", "embeddings.cls_token"},
    {"pos_embed", "embeddings.position_embeddings"},
    {"patch_embed.proj", "embeddings.patch_embeddings.projection"},
    {"norm", "layernorm"},
    {"blocks", "encoder.layer layers"},
    {"norm1", "norm1 layernorm_before"},
    {"norm2", "norm2 layernorm_after"},
    {"attn.query", "attention.q_proj attention.attention.query"},
    {"attn.key", "attention.k_proj attention.attention.key"},
    {"attn.value", "attention.v_proj attention.attention.value"},
    {"attn.proj", "attention.o_proj attention.output.dense"},
    {"mlp.fc1", "mlp.fc1 intermediate.dense"},
    {"mlp.fc2", "mlp.fc2 output.dense"},
    {"ls1.gamma", "layer_scale1.lambda1"},
    {"ls2.gamma", "layer_scale2.lambda1"}};

// Where `part` stands in a name as whole words, or npos.
size_t place_in(const std::string& name, const std::string& part) {
  return ('.' + name + '.').find('.' + part + '.');
}

std::string replaced(std::string name, const std::string& part, const std::string& with) {
  const size_t at = place_in(name, part);
  return at == std::string::npos ? name : name.replace(at, part.size(), with);
}

// For each part, the first of its spellings that the file uses.
std::map<std::string, std::string> spellings_in(const Backbone& backbone) {
  std::map<std::string, std::string> spellings;
  for (const auto& [ours, theirs] : kNameParts) {
    for (const std::string& spelling : split_words(theirs)) {
      spellings[ours] = spelling;
      const auto uses_it = [&](const std::string& name) {
        return name.starts_with(backbone.prefix) && place_in(name, spelling) != std::string::npos;
      };
      if (std::ranges::any_of(keys_of(backbone.weights.arrays), uses_it)) break;
    }
  }
  return spellings;
}

// transformers keeps queries, keys and values apart.
std::vector<std::string> names_in_transformers(const std::string& name,
                                               const std::map<std::string, std::string>& spellings) {
  std::vector<std::string> names = {name};
  if (place_in(name, "qkv") != std::string::npos) {
    names = {replaced(name, "qkv", "query"), replaced(name, "qkv", "key"), replaced(name, "qkv", "value")};
  }
  for (std::string& one : names) {
    for (const auto& [ours, theirs] : spellings) one = replaced(one, ours, theirs);
  }
  return names;
}

VitConfig sizes_in_weights(const Backbone& backbone, const VitDescription& vit, const Path& config_file) {
  const Shape patches = backbone.shape_of("patch_embed.proj.weight", 4),
              positions = backbone.shape_of("pos_embed", 3);
  const int64_t width = patches[0], side = std::llround(std::sqrt(positions[1] - 1));
  const Path& file = backbone.weights.path;
  if (side < 1 || positions != Shape{1, 1 + side * side, width}) {
    throw InputError(file, ": ", backbone.names_in_file("pos_embed")[0], " is ", positions,
                     ", which is not a class token and a square grid of width ", width);
  }
  if (vit.width.value_or(width) != width) {
    throw InputError(config_file, " describes a ViT of width ", *vit.width, ", and ", file, " has ", width,
                     ". Give the model's own config.json, or add its num_attention_heads.");
  }
  if (vit.heads < 1 || width % vit.heads != 0) {
    throw InputError(config_file, ": ", vit.heads, " heads do not divide the width, ", width);
  }
  const int64_t mlp_width = backbone.shape_of("blocks.0.mlp.fc1.weight", 2)[0];
  if (mlp_width != 4 * width) {
    throw InputError(file, ": its MLPs are ", mlp_width, " wide, and only 4 times the width, ", 4 * width,
                     ", is supported. Give another backbone.");
  }
  int64_t depth = 1;
  while (backbone.has(text("blocks.", depth, ".norm1.weight"))) ++depth;
  return {.image_size = side * patches[3],
          .patch_size = patches[3],
          .width = width,
          .depth = depth,
          .heads = vit.heads,
          .layer_scale = vit.is_dinov2 || backbone.has("blocks.0.ls1.gamma")};
}

}  // namespace

void read_vit(ModelFiles& files, const Json& config, Backbone& backbone) {
  const Path config_file = files.folder() / "config.json";
  VitDescription vit;
  reading(config_file, [&] {
    if (config.contains("architecture") && !config.contains("num_attention_heads")) {
      read_timm_architecture(config["architecture"], vit);
    }
    if (field(config, "model_args").is_object()) read_timm_arguments(config, vit);
    read_transformers_config(config, vit);
    if (vit.heads == 0) throw InputError("it does not tell the number of heads. Add num_attention_heads.");
  });

  // transformers scales a ViT's pixels by 0.5 unless it is told otherwise. timm's each have their own
  // numbers.
  if (!vit.is_dinov2) backbone.pixel_mean = backbone.pixel_std = {0.5, 0.5, 0.5};
  const bool states_scale = read_preprocessing(files, config, backbone);
  const std::string anchor = map_weights(
      files, {"patch_embed.proj.weight", "embeddings.patch_embeddings.projection.weight"}, backbone);
  const bool is_timm = anchor.starts_with("patch_embed");
  backbone.names_in_file = [vit, is_timm, prefix = backbone.prefix,
                            spellings = spellings_in(backbone)](const std::string& name) {
    if (!vit.has_qkv_bias && name.ends_with("qkv.bias")) return std::vector<std::string>();
    const auto names = is_timm ? std::vector{name} : names_in_transformers(name, spellings);
    return transformed(names, [&](const std::string& one) { return prefix + one; });
  };
  VitConfig sizes = sizes_in_weights(backbone, vit, config_file);
  sizes.epsilon = vit.epsilon.value_or(is_timm || vit.is_dinov2 ? 1e-6 : 1e-12);  // each library's default
  if (is_timm && !states_scale && !vit.is_dinov2) {
    throw InputError(config_file, " does not say how pixels are scaled. Add ",
                     R"("pretrained_cfg": {"mean": [R, G, B], "std": [R, G, B]}.)");
  }

  // DINOv2 has positions for 518 pixels, but its image processor makes frames of 224.
  if (vit.is_dinov2) {
    const int64_t wanted =
        backbone.image_size > 0 ? backbone.image_size : std::min<int64_t>(sizes.image_size, 224);
    sizes.image_size = std::max<int64_t>(wanted / sizes.patch_size, 1) * sizes.patch_size;
  }
  backbone.image_size = sizes.image_size;
  backbone.config = sizes;
}

}  // namespace fg
