// Golden files of pretrained models, as tests/oracle/pretrained.py writes them with transformers and timm.
#include "data/json.h"
#include "train/pretrained/pretrained.h"

namespace fg {

TensorMap recompute_pretrained_golden(const Safetensors& golden, Device device) {
  const Json config = parse_json(golden.note("config"), golden.path.string());
  const auto model = [&](const char* key) {
    const Path beside = golden.path.parent_path() / config.at(key).get<std::string>();
    return fs::exists(beside) ? beside.string() : config.at(key).get<std::string>();
  };
  if (config.contains("encoder")) {
    return {{"output/embeddings", embed_sentences(model("encoder"), config.at("sentences"), device)}};
  }

  const Backbone backbone(model("backbone"));
  if (golden.arrays.contains("input/frames")) {
    const Tensor frames = golden.tensor("input/frames");
    return {{"output/features", FrameEncoder(backbone, frames.size(1), device)(frames)}};
  }

  const Tensor images = golden.tensor("input/images");
  Vit vit(backbone.vit_config(images.size(-1)));
  backbone.load_into(vit);
  vit.to({.device = device});
  const NoGrad no_grad;
  return {{"output/tokens", vit(images.to(vit.options()))}};
}

}  // namespace fg
