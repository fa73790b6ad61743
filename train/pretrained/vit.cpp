#include "train/pretrained/vit.h"

#include <cmath>
#include <set>

#include "data/faults.h"
#include "data/hub.h"
#include "data/json.h"
#include "train/weights.h"

namespace fg {
namespace {

// A part of timm's name, and Hugging Face's for it.
constexpr std::pair<std::string_view, std::string_view> kHuggingFaceNames[] = {
    {"cls_token", "embeddings.cls_token"},
    {"pos_embed", "embeddings.position_embeddings"},
    {"patch_embed.proj", "embeddings.patch_embeddings.projection"},
    {"norm.", "layernorm."},
    {"blocks", "encoder.layer"},
    {"norm1", "layernorm_before"},
    {"norm2", "layernorm_after"},
    {"attn.proj", "attention.output.dense"},
    {"mlp.fc1", "intermediate.dense"},
    {"mlp.fc2", "output.dense"}};

std::string replaced(const std::string& name, std::string_view part, std::string_view with) {
  const size_t at = name.find(part);
  return at == std::string::npos ? name : text(name.substr(0, at), with, name.substr(at + part.size()));
}

bool belongs_to_head(const std::string& name) {
  const auto parts = {"head.", "classifier.", "pooler.", "pre_logits.", "mask_token"};
  return std::any_of(parts.begin(), parts.end(),
                     [&](const char* part) { return name.find(part) != std::string::npos; });
}

}  // namespace

PretrainedVit::PretrainedVit(const std::string& name_or_folder) {
  const Path folder = model_folder(name_or_folder, {"config.json", "preprocessor_config.json"});
  file_ = read_safetensors(folder / "model.safetensors");
  for (const auto& [name, array] : file_.arrays) {
    for (const std::string anchor :
         {"patch_embed.proj.weight", "embeddings.patch_embeddings.projection.weight"}) {
      if (!name.ends_with(anchor)) continue;
      prefix_ = name.substr(0, name.size() - anchor.size());
      hugging_face_ = anchor.starts_with("embeddings");
    }
  }
  const Shape patches = shape_of("patch_embed.proj.weight", 4), positions = shape_of("pos_embed", 3);
  const int64_t side = std::llround(std::sqrt(positions[1] - 1));
  if (side < 1 || positions != Shape{1, 1 + side * side, patches[0]}) {
    throw InputError(path().string(), ": ", names_in_file("pos_embed")[0], " is ", positions,
                     ", which is not a class token and a square grid of width ", patches[0]);
  }
  config = {side * patches[3],           patches[3], patches[0], 0, std::max<int64_t>(patches[0] / 64, 1),
            hugging_face_ ? 1e-12 : 1e-6};
  while (file_.arrays.contains(names_in_file(text("blocks.", config.depth, ".norm1.weight"))[0])) {
    ++config.depth;
  }
  if (config.depth == 0) shape_of("blocks.0.norm1.weight", 1);
  read_descriptions(folder);
}

// Weights do not tell the number of heads, epsilon or the scale of pixels.
// Without these files they are ViT-B's.
void PretrainedVit::read_descriptions(const Path& folder) {
  const auto read = [&](const char* name) {
    return std::filesystem::exists(folder / name) ? read_json(folder / name) : Json::object();
  };
  const Json model = read("config.json"), images = read("preprocessor_config.json");
  try {
    config.heads = model.value("num_attention_heads", config.heads);
    config.epsilon = model.value("layer_norm_eps", config.epsilon);
    const Json timm = model.value("pretrained_cfg", Json::object());
    pixel_mean = images.value("image_mean", timm.value("mean", pixel_mean));
    pixel_std = images.value("image_std", timm.value("std", pixel_std));
    if (model.value("hidden_act", "gelu") != "gelu") {
      throw InputError((folder / "config.json").string(), ": hidden_act must be gelu");
    }
  } catch (const Json::exception& error) {
    throw InputError(folder.string(), ": config.json or preprocessor_config.json is damaged: ", error.what());
  }
  if (pixel_mean.size() != 3 || pixel_std.size() != 3) {
    throw InputError(folder.string(), ": the mean and deviation of pixels need three numbers each");
  }
  if (config.heads < 1 || config.width % config.heads != 0) {
    throw InputError(folder.string(), ": ", config.heads, " heads do not divide the width, ", config.width);
  }
}

// Hugging Face keeps queries, keys and values apart.
std::vector<std::string> PretrainedVit::names_in_file(const std::string& name) const {
  if (!hugging_face_) return {prefix_ + name};
  std::string theirs = name;
  for (const auto& [part, with] : kHuggingFaceNames) theirs = replaced(theirs, part, with);
  if (name.find("attn.qkv") == std::string::npos) return {prefix_ + theirs};
  std::vector<std::string> names;
  for (const char* part : {"query", "key", "value"}) {
    names.push_back(prefix_ + replaced(theirs, "attn.qkv", text("attention.attention.", part)));
  }
  return names;
}

Shape PretrainedVit::shape_of(const std::string& name, int rank) const {
  const std::string theirs = names_in_file(name)[0];
  const auto array = file_.arrays.find(theirs);
  if (array == file_.arrays.end()) {
    throw InputError(path().string(), " is no ViT in Hugging Face's or timm's naming: ", theirs,
                     " is missing");
  }
  const Shape& shape = array->second.shape();
  if (shape.rank() != rank || shape.numel() == 0) {
    throw InputError(path().string(), ": ", theirs, " is ", shape, " where ", rank, " axes are needed");
  }
  return shape;
}

void PretrainedVit::load_into(const Vit& vit) const {
  // Under the file's names, so that errors speak of what the user can see.
  // Each is a view of the ViT's tensor.
  TensorMap own = vit.state(), wanted, found;
  own["pos_embed"] = zeros(shape_of("pos_embed", 3));
  for (const auto& [name, tensor] : own) {
    const std::vector<std::string> names = names_in_file(name);
    const int64_t rows = tensor.size(0) / std::ssize(names);
    for (int64_t i = 0; i < std::ssize(names); ++i) {
      wanted[names[i]] = slice(tensor.detach(), 0, i * rows, rows);
    }
  }
  for (const auto& [name, array] : file_.arrays) {
    if (name.starts_with(prefix_) && !belongs_to_head(name)) found[name] = array.to_tensor();
  }
  load_state(found, wanted, path());
  const Tensor positions =
      resize_positions(own["pos_embed"], std::llround(std::sqrt(vit.positions.size(1) - 1)));
  load_state({{"pos_embed", positions}}, {{"pos_embed", vit.positions}}, path());
}

}  // namespace fg
