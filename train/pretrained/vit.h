// A pretrained ViT, in Hugging Face's or timm's naming.
#pragma once

#include "data/safetensors.h"
#include "models/vit.h"

namespace fg {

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

}  // namespace fg
