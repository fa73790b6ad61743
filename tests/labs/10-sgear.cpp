#include <numeric>

#include "models/sgear/network.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_sgear {

using namespace sgear;

constexpr int64_t kFrames = 3, kClasses = 5, kWidth = 8;

Config small() {
  return {.path = "features",
          .num_frames = kFrames,
          .num_classes = kClasses,
          .dim = kWidth,
          .head_dim = 4,
          .feature_dim = 6,
          .decoder_dim = 16,
          .decoder_depth = 1,
          .decoder_heads = 2,
          .decoder_positions = 4,
          .decoder_dropout = 0,
          .head_dropout = 0};
}

// These checks work one number at a time. A row is kWidth long.
Values row_of(const Tensor& x, int64_t row) { return slice(reshape(x, {-1, kWidth}), 0, row, 1).values(); }
double dot(const Values& a, const Values& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}
double angle(const Values& a, const Values& b) { return dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)); }

void cosines() {
  const Tensor x = parameter(normal({2, 3, kWidth}, kExact)), rows = 5 * normal({kClasses, kWidth}, kExact),
               result = cosine(x, rows);
  require(result.shape() == Shape{2, 3, kClasses}, "the result is ", result.shape(),
          ", and should be [2, 3, 5]");
  require(result.requires_grad(), "the result must stay on the tape");
  for (int64_t at = 0; const double value : result.values()) {
    require(close(value, angle(row_of(x, at / kClasses), row_of(rows, at % kClasses))), value,
            " is not the cosine. Both sides need unit length.");
    ++at;
  }
  require(cosine(zeros({1, kWidth}, kExact), rows).values()[0] == 0, "a row of zeros must give 0, not NaN");
}

void mixes() {
  Config config = small();
  config.use_pa = false;
  Network network(config);
  network.mix_gate = parameter(full({1}, draw(-2, -1)));
  network.prototypes = parameter(network.prototypes);
  network.to(kExact);
  const Output out = network(normal({1, kFrames, 6}, kExact));
  const double gate = 1 / (1 + std::exp(-network.mix_gate.item()));
  Values expected = row_of(out.z, kFrames - 1), shares = out.similarity.values();
  for (double& share : shares) share = std::exp(share / std::sqrt(6));
  for (int64_t c = 0; c < kWidth; ++c) {
    expected[c] *= gate;
    for (int64_t k = 0; k < kClasses; ++k) {
      expected[c] += (1 - gate) * shares[k] / std::accumulate(shares.begin(), shares.end(), 0.0) *
                     row_of(network.prototypes, k)[c];
    }
  }
  require_close(out.mixed, from_values({1, kWidth}, expected, kExact), "the mix");

  // The cosines of a zero row are constants, so only the mean itself could pass the prototypes a gradient.
  const Tensor logits = network.classify(zeros({1, kWidth}, kExact));
  backward(sum(logits));
  require(grad(network.mix_gate).defined(), "the gate must get a gradient");
  require(!grad(network.prototypes).defined() || sum(abs(grad(network.prototypes))).item() == 0,
          "the mean of the prototypes must pass them no gradient: use stop_gradient");
}

void attends() {
  for (const int64_t k : {1, 2}) {
    Config config = small();
    config.pa_k = k;
    PrototypeAttention layer(config);
    layer.order_weights = parameter(normal({2 * kFrames - 1}, kExact));
    layer.gate = parameter(full({1}, draw(0.1, 0.4), kExact));
    const Tensor cls = normal({2, kFrames, kWidth}, kExact),
                 prototypes = parameter(normal({kClasses, kWidth}, kExact));
    const auto [attended, index] = layer(cls, cls, prototypes);
    require(index.defined() && index.shape() == Shape{2, kFrames * k}, "index must be [B, T k]");
    require(index.values() == top_k(cosine(cls, prototypes), k).values(),
            "index must list each frame's k nearest prototypes");

    const Values slots = index.values(), u = layer.order_weights.values();
    const double beta = layer.gate.item();
    Values expected(2 * kFrames * kWidth);
    for (int64_t row = 0; row < 2 * kFrames; ++row) {
      const auto chosen = [&](int64_t slot) {
        return row_of(prototypes, std::llround(slots[row / kFrames * kFrames * k + slot]));
      };
      Values scores(kFrames * k);
      for (int64_t slot = 0; slot < kFrames * k; ++slot) {
        scores[slot] = std::exp(dot(row_of(cls, row), chosen(slot)) / kWidth);
      }
      for (int64_t slot = 0; slot < kFrames * k; ++slot) {
        const int64_t lag = slot / k - row % kFrames;
        const double weight = beta * scores[slot] / std::accumulate(scores.begin(), scores.end(), 0.0) +
                              (1 - beta) * u[lag >= 0 ? lag : kFrames - 1 - lag] / static_cast<double>(k);
        for (int64_t c = 0; c < kWidth; ++c) expected[row * kWidth + c] += weight * chosen(slot)[c];
      }
    }
    require_close(attended, from_values(cls.shape(), expected, kExact),
                  text("prototype attention with k = ", k));
    backward(sum(attended));
    require(grad(layer.order_weights).defined() && grad(layer.gate).defined(),
            "the order weights and the gate must get gradients");
    require(grad(prototypes).defined(), "the chosen prototypes must get a gradient: no stop_gradient here");
  }
}

void semantic() {
  const Network network(small());
  Output out = network(normal({2, kFrames, 6}));
  out.similarity = parameter(uniform({2, kClasses}, -1, 1));
  const Tensor language = normal({kClasses, kWidth});
  const Values labels = {1, static_cast<double>(roll(2, 4))}, seen = out.similarity.values();
  const Tensor loss = loss_sums(network, out, from_values({2}, labels), zeros({2, kFrames}), language)[0];
  double expected = 0;
  for (int64_t clip = 0; clip < 2; ++clip) {
    const auto said = [&](int64_t k) {
      return angle(row_of(language, std::llround(labels[clip])), row_of(language, k));
    };
    double seen_length = 0, said_length = 0;
    for (int64_t k = 0; k < kClasses; ++k) {
      seen_length += std::abs(seen[clip * kClasses + k]);
      said_length += std::abs(said(k));
    }
    for (int64_t k = 0; k < kClasses; ++k) {
      expected += std::abs(seen[clip * kClasses + k] / seen_length - said(k) / said_length);
    }
  }
  require(loss.numel() == 1 && loss.requires_grad(), "the loss must be one number, on the tape");
  require(close(loss.item(), expected, 1e-5), "the loss is ", loss.item(), " where ", expected,
          " is expected");
}

// Actions follow one another in a fixed cycle, and S-GEAR must name the one after its three frames.
void anticipates() {
  constexpr int64_t kClips = 30;
  Values labels, past;
  for (int64_t clip = 0; clip < kClips; ++clip) {
    for (int64_t t = 0; t <= kFrames; ++t) {
      (t < kFrames ? past : labels).push_back(static_cast<double>((clip + t) % kClasses));
    }
  }
  const Tensor clips = 3 * reshape(one_hot(past, 6, {}), {kClips, kFrames, 6}) +
                       0.3 * normal({kClips, kFrames, 6}),
               language = normal({kClasses, 12});
  const Network network(small());
  fit(network, 100, 0.01, [&] {
    const std::vector<Tensor> sums = loss_sums(network, network(clips), from_values({kClips}, labels),
                                               from_values({kClips, kFrames}, past), language);
    Tensor total = zeros({});
    for (size_t i = 0; const LossTerm& term : loss_terms(network.config, kClips)) {
      total = total + term.weight * sums[i++] / term.count;
    }
    return total;
  });
  require_accuracy(network(clips).logits, labels, 0.8);
}

const Lab kLab({
    {"cosine", 15, cosines, "normalize gives unit length, and linear(x, rows) is x rows^T."},
    {"mix", 20, mixes,
     "the gate is sigmoid(mix_gate), and weighs x. The softmax divides by the root of the input's width."},
    {"attention", 30, attends,
     "the scores divide by d, not by its root, and the gate is used as it is, with no sigmoid."},
    {"semantic", 20, semantic,
     "both rows of cosines get unit L1 length, normalize(x, 1), and the loss is a sum over the clips."},
    {"anticipate", 15, anticipates, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_sgear
