#include "train/run/import.h"

#include "train/hat/hat.h"

namespace fg::hat {
namespace {

std::vector<std::string> keys_beyond_shapes(const Config& config) {
  std::vector<std::string> keys = {"anchors", "short_len", "enc_heads", "dec_heads"};
  if (config.history_len == 0) return keys;
  keys.insert(keys.end(), {"history_len", "compress_heads"});
  if (config.refine_layers > 0) keys.emplace_back("refine_heads");
  if (config.integration == "decoder") keys.emplace_back("fuse_heads");
  return keys;
}

}  // namespace

std::unique_ptr<Model> import(const Import& request) {
  const ForeignWeights& weights = request.weights;
  const auto flow = weights.arrays.find("feature_reduction_flow.weight");
  if (flow == weights.arrays.end() || flow->second.shape().rank() != 2) return nullptr;
  std::unique_ptr<Hat> model = request.new_model<Hat>();
  RunSettings& settings = model->settings();
  const int64_t stated_width = settings.config.hidden_dim;
  weights.take_size(settings, "feat_dim", "feature_reduction_rgb.weight", -1, flow->second.cols());
  weights.take_size(settings, "hidden_dim", "decoder_token", -1);
  weights.take_size(settings, "ffn_dim", "encoder.layers.0.linear1.weight", 0);
  weights.take_size(settings, "history_tokens", "history_unit.history_token", 0);
  weights.take_size(settings, "num_classes", "classifier.2.weight", 0, /*background*/ -1);
  weights.take_depth(settings, "enc_layers", "encoder.layers.");
  weights.take_depth(settings, "dec_layers", "decoder.layers.");
  weights.take_depth(settings, "compress_layers", "history_unit.history_encoder_block1.layers.");
  weights.take_depth(settings, "refine_layers", "history_unit.history_encoder_block2.layers.");
  weights.take_depth(settings, "fuse_layers", "history_anchor_decoder_block1.layers.");
  if (!weights.has("history_unit.")) settings.take_from("history_len", 0, weights.path);
  if (!weights.has("encoder.norm.")) settings.take_from("variant", "paper", weights.path);
  request.require_stated(*model, settings.config.hidden_dim == stated_width,
                         keys_beyond_shapes(settings.config));
  if (!request.suppression) {
    if (settings.was_asked("postprocess") && settings.online()) {
      throw InputError("postprocess=osn needs the second checkpoint. Give it with --suppression FILE.");
    }
    settings.set("postprocess", "nms", Source::data);
  }
  if (request.suppression) settings.set("voting", false, Source::data);
  settings.validate();
  if (request.suppression) {
    load_state(request.suppression->tensors(), SuppressionNetwork(settings.config).state(),
               request.suppression->path);
  }
  return model;
}

}  // namespace fg::hat
