// S-GEAR: Semantically Guided Representation Learning for Action Anticipation (Diko, Avola, Prenkaj, Fontana
// and Cinque, ECCV 2024).
//
//   frames -> ViT -+-> TCA ---------> context -+
//                  +-> class token -> PA ------+-> gate -> causal decoder -> prototype mix -> logits
//
// B clips of T frames, N tokens a frame, width d, K classes.
#pragma once

#include "engine/random.h"
#include "models/sgear/context.h"
#include "models/sgear/decoder.h"
#include "models/sgear/prototype_attention.h"

namespace fg::sgear {

struct Output {
  Tensor tokens;            // [B, T, N, d], on the frames path
  std::vector<Tensor> tca;  // the same after each TCA block
  Tensor cls, context;      // [B, T, d]
  Tensor pa, pa_index;      // undefined without PA
  Tensor fused;             // [B, T, d]
  Tensor z;                 // [B, T, d]: row t predicts fused[t + 1], and the last the coming action
  Tensor similarity;        // [B, K]: the last z against the prototypes
  Tensor mixed;             // [B, d]
  Tensor logits;            // [B, K]
  Tensor past_logits;       // [B, T, K], in training only
};

struct Network : Module {
  explicit Network(const Config& config);

  // Clips are features [B, T, D], frames [B, T, 3, S, S], or the ViT's tokens of those frames [B, T, N, d].
  // With more `steps` the decoder rolls out that many frames ahead.
  Output operator()(const Tensor& clips, int64_t steps = 1) const;
  Tensor classify(const Tensor& z) const;  // [..., d] to logits [..., K]
  void list(Members& members) override;

  Config config;
  std::optional<Vit> vit;
  std::vector<PreNormBlock<ContextAttention>> tca;
  std::optional<Linear> mapper;
  Tensor prototypes = normal({config.num_classes, config.dim});  // trained only on the frames path
  std::optional<PrototypeAttention> prototype_attention;
  Tensor fusion_gate = parameter(full({1}, 0.5)), mix_gate = parameter(full({1}, 0.5));
  CausalDecoder decoder{config};
  Linear classifier{config.dim, config.num_classes, kWithBias};
  Dropout drop{config.head_dropout};

 private:
  Tensor encode_frames(const Tensor& clips) const;
  Tensor encode_features(const Tensor& clips) const;
  Tensor mix(const Tensor& x, const Tensor& similarity) const;
};

// Frame t of each clip: [B, T, d] to [B, d].
Tensor at_frame(const Tensor& x, int64_t t);

}  // namespace fg::sgear
