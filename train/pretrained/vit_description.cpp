#include "train/pretrained/vit_description.h"

#include "data/faults.h"
#include "data/parse.h"

namespace fg {
namespace {

struct TimmSize {
  std::string_view name;
  int64_t width, heads;
};
constexpr TimmSize kTimmSizes[] = {
    {"tiny", 192, 3}, {"small", 384, 6}, {"base", 768, 12}, {"large", 1024, 16}, {"huge", 1280, 16}};

// Throws InputError if `object` has the key, with a value that is none of `supported`.
void require_supported(const Json& object, const std::string& key, const std::vector<Json>& supported) {
  if (!object.contains(key) || std::ranges::count(supported, object[key]) > 0) return;
  throw InputError("this is no ViT that foregrad can run: ", key, " is ", excerpt(object[key]), ", and only ",
                   dump(supported[0]),
                   " is supported. Give a plain one, such as google/vit-base-patch16-224.");
}

// A size is one number, or ends in a height and a width.
void require_square(const Json& object, const std::string& key) {
  const Json& size = field(object, key);
  if (!size.is_array() || size.size() < 2 || size.back() == size[size.size() - 2]) return;
  throw InputError(key, " is ", excerpt(size), ", and only squares are supported. Give another backbone.");
}

void read_transformers_config(const Json& config, VitDescription& vit) {
  require_supported(config, "model_type", {"vit", "vit_mae", "vit_msn", "timm_wrapper"});
  require_supported(config, "hidden_act", {"gelu", "gelu_python"});
  require_supported(config, "num_channels", {3});
  require_square(config, "image_size");
  if (config.contains("hidden_size")) {
    const int64_t width = config["hidden_size"];
    require_supported(config, "intermediate_size", {4 * width});
    vit.width = width;
  }
  if (config.contains("layer_norm_eps")) vit.epsilon = config["layer_norm_eps"].get<double>();
  vit.heads = config.value("num_attention_heads", vit.heads);
  vit.has_qkv_bias = config.value("qkv_bias", vit.has_qkv_bias);
}

// timm states only a name, such as vit_base_patch16_224, and any arguments that change that architecture.
void read_timm_architecture(const Json& config, VitDescription& vit) {
  const std::string architecture = config.at("architecture");
  std::vector<std::string> words = split_at(split_at(architecture, '.')[0], '_');
  vit.has_qkv_bias = words.back() != "miil";
  if (!vit.has_qkv_bias || words.back() == "in21k") words.pop_back();
  const bool is_plain = words.size() == 4 && (words[0] == "vit" || words[0] == "deit") &&
                        words[2].starts_with("patch") && parse_number(words[3]);
  const auto* size = std::ranges::find(kTimmSizes, is_plain ? words[1] : "", &TimmSize::name);
  if (size == std::end(kTimmSizes)) {
    throw InputError(
        "the architecture ", in_quotes(architecture), " is not supported. Of timm's, give a vit_ or ",
        "deit_ from tiny to huge, such as vit_base_patch16_224. If yours differs from those only in ",
        "its sizes, add num_attention_heads.");
  }
  vit.width = size->width;
  vit.heads = size->heads;
}

void read_timm_arguments(const Json& arguments, VitDescription& vit) {
  // These show in the weights, or matter only to the classifier.
  constexpr const char* kHarmless =
      "embed_dim num_heads qkv_bias depth img_size patch_size num_classes global_pool fc_norm "
      "dynamic_img_size weight_init";
  const Json plain = {{"mlp_ratio", 4},       {"in_chans", 3},           {"act_layer", "gelu"},
                      {"pos_embed", "learn"}, {"class_token", true},     {"reg_tokens", 0},
                      {"pre_norm", false},    {"no_embed_class", false}, {"final_norm", true},
                      {"qk_norm", false}};
  for (const auto& [key, value] : arguments.items()) {
    const bool is_dropout = key.ends_with("_rate");
    if (value.is_null() || value == field(plain, key) || is_dropout || is_one_of(key, kHarmless)) continue;
    throw InputError("model_args sets ", in_quotes(key), " to ", excerpt(value),
                     ", which is not supported. Give another backbone.");
  }
  require_square(arguments, "img_size");
  if (arguments.contains("embed_dim")) vit.width = arguments["embed_dim"].get<int64_t>();
  vit.heads = arguments.value("num_heads", vit.heads);
  vit.has_qkv_bias = arguments.value("qkv_bias", vit.has_qkv_bias);
}

// One number stands for all three channels.
std::vector<double> per_channel(const Json& object, const std::string& key,
                                const std::vector<double>& otherwise) {
  const Json& value = field(object, key);
  if (value.is_null()) return otherwise;
  std::vector<double> numbers =
      value.is_array() ? value.get<std::vector<double>>() : std::vector{value.get<double>()};
  if (numbers.size() == 1) numbers = {numbers[0], numbers[0], numbers[0]};
  if (numbers.size() != 3 || (key.ends_with("std") && std::ranges::min(numbers) <= 0)) {
    throw InputError(key, " is ", excerpt(value), "; it must be one number or three, and a deviation over 0");
  }
  return numbers;
}

// transformers computes (f level - mean) / std from levels up to 255. With x = level / 255, that is
// (x - mean / 255 f) / (std / 255 f).
void read_image_processor(const Json& processor, VitDescription& vit) {
  const bool normalizes = field(processor, "do_normalize") != false;
  vit.states_pixel_scale = !normalizes || processor.contains("image_mean");
  vit.pixel_mean =
      normalizes ? per_channel(processor, "image_mean", vit.pixel_mean) : std::vector{0.0, 0.0, 0.0};
  vit.pixel_std =
      normalizes ? per_channel(processor, "image_std", vit.pixel_std) : std::vector{1.0, 1.0, 1.0};
  const double factor = field(processor, "do_rescale") == false
                            ? 1
                            : as_number(field(processor, "rescale_factor")).value_or(1.0 / 255);
  if (factor <= 0) throw InputError("rescale_factor is ", factor, "; it must be over 0");
  for (double& mean : vit.pixel_mean) mean /= 255 * factor;
  for (double& deviation : vit.pixel_std) deviation /= 255 * factor;
}

// Runs `read`, and puts the file's name before its faults.
void reading(const Path& file, const std::function<void()>& read) {
  try {
    with_place(file, read);
  } catch (const Json::exception& error) {
    throw InputError(file, " is damaged: ", error.what());
  }
}

}  // namespace

VitDescription read_vit_description(ModelFiles& files) {
  if (!files.find("config.json")) {
    files.refuse_without("config.json",
                         "Weights do not tell the number of heads. Copy that file from the model.");
  }
  const Json config = files.read_object("config.json");
  VitDescription vit;
  reading(files.folder() / "config.json", [&] {
    if (config.contains("architecture") && !config.contains("num_attention_heads")) {
      read_timm_architecture(config, vit);
    }
    if (field(config, "model_args").is_object()) read_timm_arguments(config["model_args"], vit);
    read_transformers_config(config, vit);
    if (vit.heads == 0) throw InputError("it does not tell the number of heads. Add num_attention_heads.");

    const Json& timm =
        config.contains("pretrained_cfg") ? config["pretrained_cfg"] : config;  // as in older files
    require_square(timm, "input_size");
    vit.states_pixel_scale = timm.contains("mean") && timm.contains("std");
    vit.pixel_mean = per_channel(timm, "mean", vit.pixel_mean);
    vit.pixel_std = per_channel(timm, "std", vit.pixel_std);
  });
  if (vit.states_pixel_scale) return vit;

  // transformers 5 may keep an image processor within a processor's file.
  const bool has_own_file = files.find("preprocessor_config.json").has_value();
  const std::string name = has_own_file ? "preprocessor_config.json" : "processor_config.json";
  const Json processor = files.read_object(name);
  reading(files.folder() / name,
          [&] { read_image_processor(has_own_file ? processor : field(processor, "image_processor"), vit); });
  return vit;
}

}  // namespace fg
