#include "models/sgear/decoder.h"

#include <cmath>

#include "engine/random.h"

namespace fg::sgear {
namespace {

constexpr LinearOptions kIntoBranch{.deviation = 0.02, .transposed = true};

// 2L branches add to the stream, so each starts that much weaker.
LinearOptions out_of_branch(const Config& config) {
  return {.deviation = 0.02 / std::sqrt(2 * config.decoder_depth), .transposed = true};
}

}  // namespace

// A roll-out feeds the newest hidden row back in as the next frame.
Tensor CausalDecoder::operator()(const Tensor& frames, int64_t steps) const {
  Tensor tokens = widen(frames);
  for (int64_t step = 1; step < steps; ++step) {
    tokens = concat({tokens, slice(stack(tokens), 1, tokens.size(1) - 1, 1)}, 1);
  }
  return narrow(stack(tokens));
}

Tensor CausalDecoder::stack(const Tensor& tokens) const {
  Tensor x = drop(tokens + slice(positions, 0, 0, tokens.size(1)));
  for (const CausalBlock& block : blocks) x = through(block, x);
  return norm(x);
}

Tensor CausalBlock::operator()(Tensor x) const {
  x = x + drop(proj(packed_attention(qkv(norm1(x)), {heads, training() ? drop.rate : 0, /*causal=*/true})));
  return x + drop(down(gelu_tanh(up(norm2(x)))));
}

CausalBlock::CausalBlock(const Config& config)
    : norm1(config.decoder_dim),
      norm2(config.decoder_dim),
      qkv(config.decoder_dim, 3 * config.decoder_dim, kIntoBranch),
      proj(config.decoder_dim, config.decoder_dim, out_of_branch(config)),
      up(config.decoder_dim, 4 * config.decoder_dim, kIntoBranch),
      down(4 * config.decoder_dim, config.decoder_dim, out_of_branch(config)),
      drop(config.decoder_dropout),
      heads(config.decoder_heads) {}

CausalDecoder::CausalDecoder(const Config& config)
    : widen(config.dim, config.decoder_dim, kNoBias),
      narrow(config.decoder_dim, config.dim, kNoBias),
      positions(parameter(0.02 * normal({config.decoder_positions, config.decoder_dim}))),
      norm(config.decoder_dim),
      drop(config.decoder_dropout) {
  for (int64_t i = 0; i < config.decoder_depth; ++i) blocks.emplace_back(config);
}

void CausalBlock::list(Members& members) {
  members.add("ln_1", norm1);
  members.add("ln_2", norm2);
  members.add("attn.c_attn", qkv);
  members.add("attn.c_proj", proj);
  members.add("mlp.c_fc", up);
  members.add("mlp.c_proj", down);
  members.add("dropout", drop);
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
