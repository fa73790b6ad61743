// S-GEAR: Semantically Guided Representation Learning for Action Anticipation (Diko, Avola, Prenkaj, Fontana
// and Cinque, ECCV 2024).
//
//   frames -> ViT -+-> TCA ---------> context -+
//                  +-> class token -> PA ------+-> gate -> causal decoder -> prototype mix -> logits
//
// B clips of T frames, N tokens a frame, width d, K classes.
#pragma once

#include "engine/random.h"
#include "layers/loss_term.h"
#include "models/sgear/config.h"

namespace fg::sgear {

// The Temporal Context Aggregator (TCA): attention within each frame, on keys and values that carry the
// earlier frames' along.
struct ContextAttention : SelfAttention {
  explicit ContextAttention(const Config& config);
  Tensor operator()(const Tensor& x) const;  // [B, T, N, d]
  void list(Members& members) override;

  bool released;
  Tensor carry;   // paper: alpha [T - 1]; released: w [T]
  Tensor unused;  // in the authors' checkpoints, and never read

 private:
  Tensor as_in_paper(const Tensor& q, const Tensor& k, const Tensor& v) const;
  Tensor as_released(const Tensor& q, const Tensor& k, const Tensor& v) const;
};

// Prototype Attention (PA): each frame stands in for itself with the class prototypes nearest to it, and a
// learned Temporal Order Encoding (TOE) weighs those by how far apart their frames are.
struct PrototypeAttention : Module {
  using Result = std::pair<Tensor, Tensor>;  // the output [B, T, d], and the prototype in each slot [B, T k]

  explicit PrototypeAttention(const Config& config);
  Result operator()(const Tensor& cls, const Tensor& context, const Tensor& prototypes) const;
  void list(Members& members) override;

  Config config;
  Tensor gate;
  Tensor order_weights;  // paper: [2T - 1]; released: [H, T]
  std::optional<Linear> proj;

 private:
  Result as_in_paper(const Tensor& cls, const Tensor& prototypes) const;
  Result as_released(const Tensor& cls, const Tensor& context, const Tensor& prototypes) const;
};

// The causal decoder: GPT-2's stack (Radford et al., 2019) on frames in place of words, under its names.
struct CausalDecoder : Module {
  explicit CausalDecoder(const Config& config);
  // [B, T, d] to [B, T + steps - 1, d], where row t predicts frame t + 1.
  Tensor operator()(const Tensor& frames, int64_t steps = 1) const;
  void list(Members& members) override;

  Config config;
  Linear widen{config.dim, config.decoder_dim, kNoBias}, narrow{config.decoder_dim, config.dim, kNoBias};
  Tensor positions = parameter(0.02 * normal({config.decoder_positions, config.decoder_dim}));
  std::vector<PreNormBlock<>> blocks;
  LayerNorm norm{config.decoder_dim};
  Dropout drop{config.decoder_dropout};

 private:
  Tensor hidden_states(const Tensor& tokens) const;
};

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
  Tensor linear_logits;     // [B, K], if it has a memory
};

struct Network : Module {
  explicit Network(const Config& config);

  // Clips are features [B, T, D], frames [B, T, 3, S, S], or the ViT's tokens of those frames [B, T, N, d].
  // With more `steps` the decoder rolls out that many frames ahead.
  // A network that remembers also takes `memory` [B, 4 D]: the last row, and three running means.
  Output operator()(const Tensor& clips, int64_t steps = 1, const Tensor& memory = {}) const;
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

  // Ours. Both read the memory: one for the decoder, and one as a logistic regression of its own.
  std::optional<Linear> recall, linear_classifier;
  std::optional<Linear> step_classifier;  // of one row, for the model of the order of actions
  Dropout input_drop{config.input_dropout};

 private:
  Tensor encode_frames(const Tensor& clips) const;
  Tensor encode_features(const Tensor& clips) const;
  Tensor mix(const Tensor& x, const Tensor& similarity) const;
};

// Frame t of each clip: [B, T, d] to [B, d].
Tensor at_frame(const Tensor& x, int64_t t);

// S-GEAR's five losses, each a mean over the batch. z is the last prediction, y the coming action, rho the
// visual and lambda the language prototypes, and n1 and n2 scale to unit length.
//
//   sem    | n1(cos(z, rho)) - n1(cos(lambda[y], lambda)) |_1    z relates to the classes as y's words do
//   reg    | n2(z) - n2(rho[y]) |^2                              z is near its own prototype
//   cls    cross-entropy of the coming action
//   past   cross-entropy of each observed frame; one with no label adds 0 and still counts
//   feat   mean of (z_t - fused_{t+1})^2
std::vector<LossTerm> loss_terms(const Config& config, int64_t clips);

// labels [B] and past_labels [B, T] are class numbers on the CPU; a past label may be -1, for none.
// Without `language`, sem is 0.
std::vector<Tensor> loss_sums(const Network& network, const Output& out, const Tensor& labels,
                              const Tensor& past_labels, const Tensor& language);

}  // namespace fg::sgear
