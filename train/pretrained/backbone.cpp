// What all backbones share: choosing the reader, preparing pixels, loading weights, and running them.
#include <algorithm>
#include <cmath>

#include "data/faults.h"
#include "data/parse.h"
#include "train/pretrained/backbone_readers.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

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

// From 224, [3, 224, 224], {"height": 224, "width": 224} or {"shortest_edge": 224}. It is 0 for anything
// else.
int64_t side_in(const Json& size) {
  if (size.empty()) return 0;
  const Json& side = size.contains("shortest_edge") ? size["shortest_edge"]
                     : size.contains("height")      ? size["height"]
                                                    : size.back();
  return static_cast<int64_t>(std::clamp<double>(as_number(side).value_or(0), 0, kMaxFrameSide));
}

// transformers computes (f level - mean) / std from levels up to 255. With x = level / 255, that is
// (x - mean / 255 f) / (std / 255 f).
void read_image_processor(const Json& processor, Backbone& backbone) {
  const bool crops = processor.contains("crop_size") && field(processor, "do_center_crop") != false;
  if (backbone.image_size == 0) backbone.image_size = side_in(field(processor, crops ? "crop_size" : "size"));

  const bool normalizes = field(processor, "do_normalize") != false;
  backbone.pixel_mean =
      normalizes ? per_channel(processor, "image_mean", backbone.pixel_mean) : std::vector{0.0, 0.0, 0.0};
  backbone.pixel_std =
      normalizes ? per_channel(processor, "image_std", backbone.pixel_std) : std::vector{1.0, 1.0, 1.0};
  const bool rescales = field(processor, "do_rescale") != false;
  const double factor = rescales ? as_number(field(processor, "rescale_factor")).value_or(1.0 / 255) : 1;
  if (factor <= 0) throw InputError("rescale_factor is ", factor, "; it must be over 0");
  for (double& mean : backbone.pixel_mean) mean /= 255 * factor;
  for (double& deviation : backbone.pixel_std) deviation /= 255 * factor;
}

// It serves a classifier, or only training.
bool plays_no_part(const std::string& name) {
  const auto parts = {"head.",       "fc.",        "classifier.",        "pooler.",
                      "pre_logits.", "mask_token", "num_batches_tracked"};
  return std::ranges::any_of(parts, [&](const char* part) { return name.find(part) != std::string::npos; });
}

std::variant<Vit, ResNet> network_of(const Backbone& backbone, int64_t image_size) {
  if (backbone.is_resnet()) return ResNet(std::get<ResNetConfig>(backbone.config));
  return Vit(backbone.vit_config(image_size));
}

}  // namespace

Backbone::Backbone(const std::string& name_or_folder) {
  ModelFiles files(name_or_folder);
  if (!files.find("config.json")) {
    files.refuse_without("config.json",
                         "Weights alone do not tell how to run a network. Copy that file from the model.");
  }
  const Json description = files.read_object("config.json");
  const std::string architecture = as_text(field(description, "architecture"));
  if (field(description, "model_type") == "resnet" || architecture.find("resne") != std::string::npos) {
    read_resnet(files, description, *this);
  } else {
    read_vit(files, description, *this);
  }
}

VitConfig Backbone::vit_config(int64_t side) const {
  if (is_resnet()) {
    throw InputError(weights.path,
                     " holds a ResNet, and a ViT is needed here. A ResNet can make the features of a model "
                     "that reads features.");
  }
  VitConfig vit = std::get<VitConfig>(config);
  if (side % vit.patch_size != 0) {
    throw InputError("image_size is ", side, "; it must be a multiple of the backbone's patches of ",
                     vit.patch_size, " pixels, such as ", (side / vit.patch_size + 1) * vit.patch_size);
  }
  vit.image_size = side;
  return vit;
}

Shape Backbone::shape_of(const std::string& name, int rank) const {
  const std::string theirs = names_in_file(name).at(0);
  if (!has(name)) {
    throw InputError(weights.path,
                     " does not fit its config.json, in the naming of transformers or of timm: ", theirs,
                     " is missing");
  }
  const Shape& shape = weights.arrays.at(theirs).shape();
  if (shape.rank() != rank || shape.numel() == 0) {
    throw InputError(weights.path, ": ", theirs, " is ", shape, " where ", rank, " axes are needed");
  }
  return shape;
}

void Backbone::load_into(const Module& network) const {
  TensorMap own = network.state();
  const Tensor positions = own.contains("pos_embed") ? own["pos_embed"] : Tensor();
  if (positions.defined()) own["pos_embed"] = zeros(shape_of("pos_embed", 3));

  // Views of our tensors under the file's names, so that errors speak of what the user can see.
  TensorMap wanted, found;
  for (const auto& [name, tensor] : own) {
    const std::vector<std::string> names = names_in_file(name);
    if (names.empty()) copy_state({{name, zeros(tensor.shape())}}, {{name, tensor}});
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      const int64_t rows = tensor.size(0) / std::ssize(names);
      wanted[names[i]] = slice(tensor.detach(), 0, i * rows, rows);
    }
  }
  for (const auto& [name, array] : weights.arrays) {
    if (name.starts_with(prefix) && !plays_no_part(name)) found[name] = array.to_tensor();
  }
  load_state(found, wanted, weights.path);
  if (!positions.defined()) return;
  const int64_t side = std::llround(std::sqrt(positions.size(1) - 1));
  load_state({{"pos_embed", resize_positions(own["pos_embed"], side)}}, {{"pos_embed", positions}},
             weights.path);
}

FrameEncoder::FrameEncoder(const Backbone& backbone, int64_t image_size, Device device)
    : network_(network_of(backbone, image_size)),
      pixel_mean_(from_values({3}, backbone.pixel_mean)),
      pixel_std_(from_values({3}, backbone.pixel_std)),
      device_(device) {
  Module& network = std::visit([](Module& one) -> Module& { return one; }, network_);
  backbone.load_into(network);

  const auto* vit = std::get_if<VitConfig>(&backbone.config);
  Digest content;
  content.add(dump(vit != nullptr ? Json{vit->heads, vit->epsilon, backbone.pixel_mean, backbone.pixel_std}
                                  : Json{backbone.pixel_mean, backbone.pixel_std}));
  for (const auto& [name, tensor] : network.state()) {
    const Tensor in_order = tensor.contiguous();
    content.add({reinterpret_cast<const char*>(in_order.data<float>()), in_order.numel() * sizeof(float)});
  }
  digest = text(vit != nullptr ? "vit-" : "resnet-", content.hex());
  width = vit != nullptr ? vit->width : std::get<ResNetConfig>(backbone.config).widths.back();

  network.set_training(false);  // BatchNorm then uses the statistics that it has stored
  network.to(device);
}

Tensor FrameEncoder::operator()(const Tensor& frames) const {
  const NoGrad no_grad;
  const int64_t count = frames.size(0), side = frames.size(1);
  const Tensor pixels = (reshape(frames, {count, side * side, 3}) / 255 - pixel_mean_) / pixel_std_;
  const Tensor images = reshape(transpose(pixels, 1, 2), {count, 3, side, side}).to(device_);
  if (const auto* resnet = std::get_if<ResNet>(&network_)) return (*resnet)(images);
  const Tensor tokens = std::get<Vit>(network_)(images);
  return reshape(slice(tokens, 1, 0, 1), {count, width});
}

bool read_preprocessing(ModelFiles& files, const Json& config, Backbone& backbone) {
  const Json& timm =
      config.contains("pretrained_cfg") ? config["pretrained_cfg"] : config;  // as in older files
  reading(files.folder() / "config.json", [&] {
    require_square(timm, "input_size");
    backbone.image_size = side_in(field(timm, "input_size"));
    backbone.pixel_mean = per_channel(timm, "mean", backbone.pixel_mean);
    backbone.pixel_std = per_channel(timm, "std", backbone.pixel_std);
  });
  if (timm.contains("mean") && timm.contains("std")) return true;

  // transformers 5 may keep an image processor within a processor's file.
  const bool has_own_file = files.find("preprocessor_config.json").has_value();
  const std::string name = has_own_file ? "preprocessor_config.json" : "processor_config.json";
  const Json file = files.read_object(name);
  const Json& processor = has_own_file ? file : field(file, "image_processor");
  reading(files.folder() / name, [&] { read_image_processor(processor, backbone); });
  return processor.contains("image_mean") || field(processor, "do_normalize") == false;
}

std::string map_weights(ModelFiles& files, const std::vector<std::string>& anchors, Backbone& backbone) {
  backbone.weights = files.weights();
  for (const auto& [name, array] : backbone.weights.arrays) {
    for (const std::string& anchor : anchors) {
      if (!name.ends_with(anchor)) continue;
      backbone.prefix = name.substr(0, name.size() - anchor.size());
      return anchor;
    }
  }
  return anchors[0];
}

void require_plain_arguments(const Json& config, const Json& usual, const std::string& harmless) {
  const Json& arguments = field(config, "model_args");
  for (const auto& [key, value] : arguments.items()) {
    const bool is_dropout = key.ends_with("_rate");
    if (value.is_null() || value == field(usual, key) || is_dropout || is_one_of(key, harmless)) continue;
    throw InputError("model_args sets ", in_quotes(key), " to ", excerpt(value),
                     ", which is not supported. Give another backbone.");
  }
}

void require_supported(const Json& object, const std::string& key, const std::vector<Json>& supported) {
  if (!object.contains(key) || std::ranges::count(supported, object[key]) > 0) return;
  throw InputError("this is no backbone that foregrad can run: ", key, " is ", excerpt(object[key]),
                   ", and only ", dump(supported[0]),
                   " is supported. Give a plain ViT, DINOv2 or ResNet, such as facebook/dinov2-small.");
}

void require_square(const Json& object, const std::string& key) {
  const Json& size = field(object, key);
  if (!size.is_array() || size.size() < 2 || size.back() == size[size.size() - 2]) return;
  throw InputError(key, " is ", excerpt(size), ", and only squares are supported. Give another backbone.");
}

void reading(const Path& file, const std::function<void()>& read) {
  try {
    with_place(file, read);
  } catch (const Json::exception& error) {
    throw InputError(file, " is damaged: ", error.what());
  }
}

}  // namespace fg
