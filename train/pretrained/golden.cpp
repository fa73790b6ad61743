// Golden files of pretrained models,
// as tests/oracle/pretrained.py writes them with Hugging Face's transformers.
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

  const Tensor images = golden.tensor("input/images");
  PretrainedVit pretrained(model("backbone"));
  pretrained.config.image_size = images.size(-1);
  Vit vit(pretrained.config);
  pretrained.load_into(vit);
  vit.to({.device = device});
  const NoGrad no_grad;
  return {{"output/tokens", vit(images.to(vit.options()))}};
}

}  // namespace fg
