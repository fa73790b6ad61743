// A pretrained ViT, in Hugging Face's or timm's naming.
#include <array>
#include <cmath>

#include "train/pretrained/pretrained.h"
#include "train/pretrained/vit_description.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

// A part of a name in each PretrainedVit::Naming. transformers 5 renamed the layers, and saves either form.
using NameParts = std::array<std::string_view, 3>;
constexpr NameParts kNameParts[] = {
    {"cls_token", "embeddings.cls_token", "embeddings.cls_token"},
    {"pos_embed", "embeddings.position_embeddings", "embeddings.position_embeddings"},
    {"patch_embed.proj", "embeddings.patch_embeddings.projection", "embeddings.patch_embeddings.projection"},
    {"norm.", "layernorm.", "layernorm."},
    {"blocks", "encoder.layer", "layers"},
    {"norm1", "layernorm_before", "layernorm_before"},
    {"norm2", "layernorm_after", "layernorm_after"},
    {"attn.proj", "attention.output.dense", "attention.o_proj"},
    {"mlp.fc1", "intermediate.dense", "mlp.fc1"},
    {"mlp.fc2", "output.dense", "mlp.fc2"}};
constexpr NameParts kQueryKeyValue[] = {{"attn.qkv", "attention.attention.query", "attention.q_proj"},
                                        {"attn.qkv", "attention.attention.key", "attention.k_proj"},
                                        {"attn.qkv", "attention.attention.value", "attention.v_proj"}};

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
  ModelFiles files(name_or_folder);
  const VitDescription described = read_vit_description(files);
  file_ = files.weights();
  for (const auto& [name, array] : file_.arrays) {
    for (const std::string anchor :
         {"patch_embed.proj.weight", "embeddings.patch_embeddings.projection.weight"}) {
      if (!name.ends_with(anchor)) continue;
      prefix_ = name.substr(0, name.size() - anchor.size());
      naming_ = anchor.starts_with("embeddings") ? kTransformers4 : kTimm;
    }
  }
  if (file_.arrays.contains(prefix_ + "layers.0.attention.q_proj.weight")) naming_ = kTransformers5;
  const Shape patches = shape_of("patch_embed.proj.weight", 4), positions = shape_of("pos_embed", 3);
  const int64_t side = std::llround(std::sqrt(positions[1] - 1));
  if (side < 1 || positions != Shape{1, 1 + side * side, patches[0]}) {
    throw InputError(path(), ": ", names_in_file("pos_embed")[0], " is ", positions,
                     ", which is not a class token and a square grid of width ", patches[0]);
  }
  config = {
      .image_size = side * patches[3],
      .patch_size = patches[3],
      .width = patches[0],
      .depth = 0,
      .heads = described.heads,
      .epsilon = described.epsilon.value_or(naming_ == kTimm ? 1e-6 : 1e-12)};  // each library's default
  while (file_.arrays.contains(names_in_file(text("blocks.", config.depth, ".norm1.weight"))[0])) {
    ++config.depth;
  }
  if (config.depth == 0) shape_of("blocks.0.norm1.weight", 1);
  follow(described, files.folder() / "config.json");
}

void PretrainedVit::follow(const VitDescription& described, const Path& config_file) {
  if (described.width.value_or(config.width) != config.width) {
    throw InputError(config_file, " describes a ViT of width ", *described.width, ", and ", path(), " has ",
                     config.width, ". Give the model's own config.json, or add its num_attention_heads.");
  }
  if (config.heads < 1 || config.width % config.heads != 0) {
    throw InputError(config_file, ": ", config.heads, " heads do not divide the width, ", config.width);
  }
  const int64_t mlp_width = shape_of("blocks.0.mlp.fc1.weight", 2)[0];
  if (mlp_width != 4 * config.width) {
    throw InputError(path(), ": its MLPs are ", mlp_width, " wide, and only 4 times the width, ",
                     4 * config.width, ", is supported. Give another backbone.");
  }
  has_qkv_bias_ = described.has_qkv_bias;

  // transformers scales pixels by 0.5 unless it is told otherwise. timm's models each have their own numbers.
  if (naming_ == kTimm && !described.states_pixel_scale) {
    throw InputError(config_file, " does not say how pixels are scaled. Add ",
                     R"("pretrained_cfg": {"mean": [R, G, B], "std": [R, G, B]}.)");
  }
  pixel_mean = described.pixel_mean;
  pixel_std = described.pixel_std;
}

// Hugging Face keeps queries, keys and values apart.
std::vector<std::string> PretrainedVit::names_in_file(const std::string& name) const {
  if (naming_ == kTimm) return {prefix_ + name};
  std::string theirs = name;
  for (const NameParts& part : kNameParts) theirs = replaced(theirs, part[kTimm], part[naming_]);
  if (name.find("attn.qkv") == std::string::npos) return {prefix_ + theirs};
  std::vector<std::string> names;
  for (const NameParts& part : kQueryKeyValue) {
    names.push_back(prefix_ + replaced(theirs, part[kTimm], part[naming_]));
  }
  return names;
}

Shape PretrainedVit::shape_of(const std::string& name, int rank) const {
  const std::string theirs = names_in_file(name)[0];
  const auto array = file_.arrays.find(theirs);
  if (array == file_.arrays.end()) {
    throw InputError(path(), " is no ViT in Hugging Face's or timm's naming: ", theirs, " is missing");
  }
  const Shape& shape = array->second.shape();
  if (shape.rank() != rank || shape.numel() == 0) {
    throw InputError(path(), ": ", theirs, " is ", shape, " where ", rank, " axes are needed");
  }
  return shape;
}

void PretrainedVit::load_into(const Vit& vit) const {
  // Under the file's names, so that errors speak of what the user can see.
  // Each is a view of the ViT's tensor.
  TensorMap own = vit.state(), wanted, found;
  own["pos_embed"] = zeros(shape_of("pos_embed", 3));
  for (const auto& [name, tensor] : own) {
    if (!has_qkv_bias_ && name.ends_with("qkv.bias")) {
      copy_state({{name, zeros(tensor.shape())}}, {{name, tensor}});
      continue;
    }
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
