#include "models/sgear/network.h"

namespace fg::sgear {

// A roll-out feeds the newest hidden row back in as the next frame.
Tensor CausalDecoder::operator()(const Tensor& frames, int64_t steps) const {
  Tensor tokens = widen(frames);
  for (int64_t step = 1; step < steps; ++step) {
    const Tensor newest = slice(hidden_states(tokens), 1, tokens.size(1) - 1, 1);
    tokens = concat({tokens, newest}, 1);
  }
  return narrow(hidden_states(tokens));
}

Tensor CausalDecoder::hidden_states(const Tensor& tokens) const {
  Tensor x = drop(tokens + slice(positions, 0, 0, tokens.size(1)));
  for (const auto& block : blocks) x = maybe_recompute(block, x);
  return norm(x);
}

CausalDecoder::CausalDecoder(const Config& config) : config(config) {
  const BlockOptions block =
      gpt2_block(config.decoder_dim, config.decoder_heads, config.decoder_depth, config.decoder_dropout);
  for (int64_t i = 0; i < config.decoder_depth; ++i) blocks.emplace_back(SelfAttention(block), block);
}

void CausalDecoder::list(Members& members) {
  members.add("encoder", widen);
  members.add("decoder", narrow);
  members.add("gpt_model.wpe.weight", positions);
  members.add("gpt_model.h", blocks);
  members.add("gpt_model.ln_f", norm);
  members.add("dropout", drop);
}

}  // namespace fg::sgear
