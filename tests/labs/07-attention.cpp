#include "engine/cpu/softmax.h"
#include "engine/philox.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_attention {

// The tuned kernels say what the plain ones, which this lab writes, must give.
void require_like_tuned(const std::string& what, const TensorFunction& f, Args inputs, bool backward) {
  std::vector<Tensor> plain, tuned;
  for (const Tensor& x : inputs) {
    plain.push_back(x.to(kExact));
    tuned.push_back(x.to({DType::float64, Device::cpu}));
  }
  const auto repeatable = [&, key = detail::next_random_key()](Args x) {
    const RandomScope same_dropout(key);
    return f(x);
  };
  const Tensor y = repeatable(tuned), dy = normal(y.shape(), y.options());
  require_close(repeatable(plain), y, what, 1e-9);
  if (!backward) return;
  const Grads ours = gradients_of(repeatable, plain, dy.to(kExact)),
              expected = gradients_of(repeatable, tuned, dy);
  for (size_t i = 0; i < ours.size(); ++i) {
    require_close(ours[i], expected[i], text("the gradient of input ", i, " of ", what), 1e-9);
  }
}

template <bool Backward>
void softmaxes() {
  const auto f = [](Args x) { return softmax(x[0]); };
  const Tensor x = normal({3, roll(4, 9)});
  require_like_tuned("softmax", f, {x}, Backward);
  for (const double shift : {1000, -1000}) {
    require_like_tuned("softmax of numbers far from 0, where exp fails unless the row's maximum is taken off",
                       f, {x + shift}, Backward);
  }
  Values row = {0, 1}, p = {0.25, 0.75};  // in place, and with a scale
  Backward ? cpu::softmax_row_backward_plain(2, 2.0, p.data(), row.data(), row.data())
           : cpu::softmax_row_plain(2, std::log(3), row.data(), row.data());
  require(close(row[0], Backward ? -0.375 : 0.25) && close(row[1], Backward ? 0.375 : 0.75),
          "the result is wrong with a scale other than 1, or when the output is the input");
}

template <bool Backward>
void normalises() {
  const int64_t n = roll(4, 9);
  require_like_tuned(
      "layer_norm", [](Args x) { return layer_norm(x[0], x[1], x[2], 0.1); },
      {normal({5, n}) + 3, normal({n}), normal({n})}, Backward);
}

template <bool Backward>
void attends() {
  const Tensor q = normal({2, roll(3, 5), 6}), k = normal({2, roll(6, 9), 6}), v = normal(k.shape());
  for (const auto& [what, options] : {std::pair("attention", AttentionOptions{2}),
                                      {"causal attention", {2, 0, true}},
                                      {"attention with dropout", {3, 0.3}}}) {
    require_like_tuned(
        what, [chosen = options](Args x) { return attention(x[0], x[1], x[2], chosen); }, {q, k, v},
        Backward);
  }
}

struct Finder : Module {
  void list(Members& members) override {
    members.add("embedding", embedding);
    members.add("layer", layer);
    members.add("head", head);
  }
  Tensor operator()(const Tensor& tokens) const {
    return head(reshape(slice(layer(embedding(tokens)), 1, 0, 1), {-1, 16}));
  }

  Linear embedding{4, 16}, head{16, 3};
  EncoderLayer layer{{16, 2, 16}};
};

// One of the later tokens is marked, and the first must name its kind. Only attention can carry that across.
void trains() {
  Values tokens, labels;
  for (int sample = 0; sample < 48; ++sample) {
    for (int64_t place = 0, marked = roll(1, 4); place < 5; ++place) {
      const int64_t kind = roll(0, 2);
      for (int i = 0; i < 4; ++i) {
        tokens.push_back((i == 3 ? place == marked : i == kind && place > 0) ? 1 : 0);
      }
      if (place == marked) labels.push_back(static_cast<double>(kind));
    }
  }
  const Tensor x = from_values({48, 5, 4}, tokens, kExact);
  Finder model;
  model.to(kExact);
  fit(model, 80, 0.01, [&] { return mean(cross_entropy(model(x), one_hot(labels, 3, kExact))); });
  require_accuracy(model(x), labels, 0.9);
}

const Lab kLab({
    {"softmax", 10, softmaxes<false>, "subtract the row's maximum before exp. The maximum may be negative."},
    {"softmax_backward", 10, softmaxes<true>,
     "dx = scale y (dy - <dy, y>). Take the sum before you write dx."},
    {"layer_norm", 10, normalises<false>, "the variance divides by n, and epsilon goes under the root."},
    {"layer_norm_backward", 20, normalises<true>,
     "the forward pass must fill `stats`. dw and db start with anything in them."},
    {"attention", 15, attends<false>,
     "mask with -INFINITY before softmax, and scale by in.scale(). p must keep the probabilities before "
     "dropout."},
    {"attention_backward", 20, attends<true>,
     "inputs 0, 1 and 2 are q, k and v. Dropout acts on P for dV, and on dP too."},
    {"transformer", 15, trains, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_attention
