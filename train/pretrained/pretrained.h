// Pretrained models, from a folder or from the Hugging Face Hub.
#pragma once

#include <vector>

#include "data/safetensors.h"
#include "engine/tensor.h"
#include "models/vit.h"

namespace fg {

// A pretrained ViT, in Hugging Face's or timm's naming.
struct VitDescription;

class PretrainedVit {
 public:
  // A folder that transformers or timm saved, or a name on the Hugging Face Hub.
  // It reads the sizes, and maps the weights.
  explicit PretrainedVit(const std::string& name_or_folder);

  // Resizes the positions if `vit` has another image size. Throws InputError if a tensor is missing,
  // misshapen or left over.
  void load_into(const Vit& vit) const;
  const Path& path() const { return file_.path; }

  VitConfig config;
  std::vector<double> pixel_mean, pixel_std;

 private:
  enum Naming { kTimm, kTransformers4, kTransformers5 };

  std::vector<std::string> names_in_file(const std::string& name) const;
  Shape shape_of(const std::string& name, int rank) const;
  void follow(const VitDescription& described, const Path& config_file);

  Safetensors file_;
  std::string prefix_;
  Naming naming_ = kTimm;
  bool has_qkv_bias_ = true;
};

// Sentence embeddings from a pretrained MPNet.
inline constexpr const char* kDefaultEncoder = "sentence-transformers/all-mpnet-base-v2";

// [sentences, width] on the CPU: the mean of the last layer over each sentence's tokens, not scaled to unit
// length. `encoder` is a folder that transformers saved, or a name on the Hugging Face Hub.
Tensor embed_sentences(const std::string& encoder, const std::vector<std::string>& sentences, Device device);

// Their config names a "backbone" or an "encoder":
// a folder beside the file, or anything that those flags take.
TensorMap recompute_pretrained_golden(const Safetensors& golden, Device device);

}  // namespace fg
