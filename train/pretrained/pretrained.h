// Pretrained models, from a folder or from the Hugging Face Hub.
#pragma once

#include <variant>
#include <vector>

#include "data/hub.h"
#include "models/resnet.h"
#include "models/vit.h"

namespace fg {

inline constexpr int64_t kMaxFrameSide = 4096;

// A network that turns a picture into features, as its files describe it: a ViT, which may be DINOv2, or a
// ResNet. Its weights are mapped, and not yet loaded.
struct Backbone {
  // A folder that transformers or timm saved, or a name on the Hugging Face Hub.
  // Throws InputError, before any weights are fetched, if it is of a kind that we cannot run.
  explicit Backbone(const std::string& name_or_folder);

  bool is_resnet() const { return std::holds_alternative<ResNetConfig>(config); }

  // For images of this side. Throws InputError unless it is a ViT, and its patches fill them.
  VitConfig vit_config(int64_t side) const;

  // `network` has this config, but a ViT may have another image size. Its positions are then resized.
  // Throws InputError if a tensor is missing, misshapen or left over.
  void load_into(const Module& network) const;

  // Of the tensor that we call `name`. Throws InputError unless the file has it, with `rank` axes.
  Shape shape_of(const std::string& name, int rank) const;
  bool has(const std::string& name) const { return weights.arrays.contains(names_in_file(name).at(0)); }

  std::variant<VitConfig, ResNetConfig> config;

  // How its authors prepare a picture, whose pixels go from 0 to 1.
  int64_t image_size = 0;
  std::vector<double> pixel_mean = {0.485, 0.456, 0.406}, pixel_std = {0.229, 0.224, 0.225};  // ImageNet's

  Safetensors weights;
  std::string prefix;  // of the network's tensors there, as in "vit."
  // Our names are timm's. One of our tensors may be several in the file, end to end, or none if it is zero.
  std::function<std::vector<std::string>(const std::string& name)> names_in_file;
};

// A backbone's network, loaded for square frames of one size.
class FrameEncoder {
 public:
  FrameEncoder(const Backbone& backbone, int64_t image_size, Device device);

  // From levels of 0 to 255, [n, image_size, image_size, 3], to [n, width]: a ViT's class token after its
  // last norm, or a ResNet's pooled output.
  Tensor operator()(const Tensor& frames) const;

  int64_t width;
  std::string digest;  // of the weights and settings, however the files were named or sharded

 private:
  std::variant<Vit, ResNet> network_;
  Tensor pixel_mean_, pixel_std_;
  Device device_;
};

inline constexpr const char* kDefaultEncoder = "sentence-transformers/all-mpnet-base-v2";

// [sentences, width] on the CPU: the mean of the last layer over each sentence's tokens, not scaled to unit
// length. `encoder` is a folder that transformers saved, or a name on the Hugging Face Hub.
Tensor embed_sentences(const std::string& encoder, const std::vector<std::string>& sentences, Device device);

// Their config names a "backbone" or an "encoder":
// a folder beside the file, or anything that those flags take.
TensorMap recompute_pretrained_golden(const Safetensors& golden, Device device);

}  // namespace fg
