// A pretrained ResNet, in the naming of timm or of transformers.
#include <numeric>

#include "data/faults.h"
#include "data/parse.h"
#include "train/pretrained/backbone_readers.h"

namespace fg {
namespace {

// The layers with weights that timm's name promises, as in resnet50. Any other letter there marks a variant:
// a deep stem in resnet50d, groups in resnext50, and so on.
double layers_in_name(const std::string& architecture) {
  const std::string name = split_at(architecture, '.')[0];
  const size_t at = name.find("resnet");
  const bool is_plain = at == 0 || is_one_of(name.substr(0, at), "tv_ gluon_ ssl_ swsl_");  // who trained it
  const std::optional<double> layers = is_plain ? parse_number(name.substr(at + 6)) : std::nullopt;
  if (layers) return *layers;
  throw InputError("the architecture ", in_quotes(architecture),
                   " is not supported. Of timm's ResNets, give a plain one, ",
                   "such as resnet18, resnet34, resnet50, resnet101 or resnet152.");
}

// "layer2.0.bn3.bias" is "encoder.stages.1.layers.0.layer.2.normalization.bias".
std::string name_in_transformers(const std::string& name) {
  const std::vector<std::string> parts = split_at(name, '.');
  const bool is_shortcut = parts.size() == 5;  // layer2.0.downsample.1.bias
  const std::string& layer = parts[parts.size() - 2];
  const std::string end =
      text(layer.starts_with("conv") || layer == "0" ? "convolution." : "normalization.", parts.back());
  if (parts.size() == 2) return "embedder.embedder." + end;
  const std::string block = text("encoder.stages.", std::stoi(parts[0].substr(5)) - 1, ".layers.", parts[1]);
  return is_shortcut ? text(block, ".shortcut.", end) : text(block, ".layer.", layer.back() - '1', '.', end);
}

ResNetConfig sizes_in_weights(const Backbone& backbone) {
  ResNetConfig config{.bottleneck = backbone.has("layer1.0.conv3.weight"), .depths = {}, .widths = {}};
  config.stem_width = backbone.shape_of("conv1.weight", 4)[0];
  for (int stage = 1; stage == 1 || backbone.has(text("layer", stage, ".0.conv1.weight")); ++stage) {
    const std::string last = config.bottleneck ? "conv3" : "conv2";
    config.widths.push_back(backbone.shape_of(text("layer", stage, ".0.", last, ".weight"), 4)[0]);
    int64_t depth = 1;
    while (backbone.has(text("layer", stage, '.', depth, ".conv1.weight"))) ++depth;
    config.depths.push_back(depth);
  }
  return config;
}

}  // namespace

// The weights show the sizes. Only config.json shows the strides and activations.
void read_resnet(ModelFiles& files, const Json& config, Backbone& backbone) {
  const Path config_file = files.folder() / "config.json";
  std::optional<double> named_layers;
  reading(config_file, [&] {
    if (config.contains("architecture")) named_layers = layers_in_name(config["architecture"]);
    const Json usual = {{"in_chans", 3},       {"output_stride", 32}, {"global_pool", "avg"},
                        {"act_layer", "relu"}, {"stem_type", ""},     {"avg_down", false},
                        {"cardinality", 1},    {"base_width", 64}};
    require_plain_arguments(config, usual, "layers channels num_classes zero_init_last");
    require_supported(config, "global_pool", {"avg", "", nullptr});
    require_supported(config, "hidden_act", {"relu"});
    require_supported(config, "num_channels", {3});
    require_supported(config, "downsample_in_first_stage", {false});
    require_supported(config, "downsample_in_bottleneck", {false});
  });
  read_preprocessing(files, config, backbone);
  if (backbone.image_size == 0) backbone.image_size = 224;

  const std::string anchor =
      map_weights(files, {"layer1.0.conv1.weight", "embedder.embedder.convolution.weight"}, backbone);
  backbone.names_in_file = [prefix = backbone.prefix,
                            is_timm = anchor.starts_with("layer1")](const std::string& name) {
    return std::vector{prefix + (is_timm ? name : name_in_transformers(name))};
  };
  const ResNetConfig sizes = sizes_in_weights(backbone);
  backbone.config = sizes;

  // A file that lacks whole blocks would pass for a shallower network.
  const Json& depths =
      config.contains("depths") ? config["depths"] : field(field(config, "model_args"), "layers");
  const int64_t layers =
      2 + std::reduce(sizes.depths.begin(), sizes.depths.end()) * (sizes.bottleneck ? 3 : 2);
  if (depths.is_null() ? !named_layers || named_layers == layers : depths == Json(sizes.depths)) return;
  throw InputError(backbone.weights.path, " has stages of ", dump(sizes.depths),
                   " blocks, which is not the ResNet that ", config_file,
                   " describes. Copy the model again.");
}

}  // namespace fg
