// Modules, layers, optimisers and files.
#include "expect.h"

using namespace fg;

namespace {

Path folder;  // the program's own, for the files that it writes

struct Residual : Module {
  Tensor operator()(const Tensor& x) const { return x + drop(fc(norm(x))); }
  void list(Members& members) override {
    members.add("norm", norm);
    members.add("fc", fc);
    members.add("drop", drop);
  }

  LayerNorm norm{4};
  Linear fc{4, 4, LinearOptions{.bias = false}};
  Dropout drop{0.5};
};

void modules() {
  Residual block;
  EXPECT(block.num_parameters() == 24 && block.parameters().size() == 3 && block.options() == Options());
  block.set_recompute(true);
  EXPECT(block.recomputes());
  EXPECT(gradcheck(block, [&](Args a) { return maybe_recompute(block, a[0]); }, {normal({2, 4})}));

  Residual other = cloned(block);
  other.load(Residual().state());
  EXPECT(other.fc.weight.values() != block.fc.weight.values());
  copy_state(block.state(), other.state());
  EXPECT(other.fc.weight.values() == block.fc.weight.values());

  const Members members(other);
  members.replace([](const Tensor& x) { return parameter(zeros(x.shape())); });
  EXPECT(members.tensors().size() == 3 && members.modules().size() == 4 && is(sum(other.norm.weight), {0}));

  block.set_training(false);
  block.to(DType::float64);
  block.freeze();
  EXPECT(!block.drop.training() && block.parameters().empty() && block.options().dtype == DType::float64);
}

void layers() {
  const Tensor x = parameter(normal({2, 3, 4})), memory = normal({2, 5, 4});
  const TransformerOptions options{.width = 4, .heads = 2, .ffn_width = 8};
  for (const Tensor& y :
       {Mlp(4, 8, 4)(x), SinusoidalPositions(9, 4)(x), MultiHeadAttention(4, 2)(x, memory),
        EncoderLayer(options)(x), DecoderLayer(options)(x, memory), Encoder(options, 2, true)(x),
        Decoder(options, 2, false)(x, memory), Stack<EncoderLayer>(options, 1, false)(x)}) {
    EXPECT(y.shape() == x.shape() && y.requires_grad());
  }
  Sequential reader(Embedding(5, 3), Gru(3, 4));
  reader.push_back(tanh);
  EXPECT(reader(reshape(arange(4), {2, 2})).shape() == Shape{2, 2, 4} &&
         reader.state().contains("1.bias_hh_l0"));
  EXPECT(PatchEmbedding(3, 5, 2)(ones({1, 3, 4, 4})).shape() == Shape{1, 4, 5});
  EXPECT(head_scores(split_heads(x, 2), split_heads(memory, 2)).shape() == Shape{2, 2, 3, 5});
}

// w after one step from 1, with a gradient of 2.
template <class Method, class MethodOptions>
Tensor after_a_step(const MethodOptions& options) {
  const Tensor w = parameter(ones({1}));
  Method method({ParameterGroup{.parameters = {{"w", w}}, .lr = 0.2, .weight_decay = 0.5}}, options);
  Optimizer& optimizer = method;
  optimizer.set_steps(0);
  optimizer.zero_grad();
  backward(2 * w);
  EXPECT(clip_grad_norm({{"w", w}}, 10) == 2);
  optimizer.step(/*rate_factor=*/0.5);
  optimizer.load(optimizer.state());
  EXPECT(optimizer.state().at("steps").item() == 1);
  return w;
}

void optimisers() {
  EXPECT(is(after_a_step<Sgd>(SgdOptions{.momentum = 0.9}), {0.75}));
  EXPECT(is(after_a_step<Adam>(AdamOptions{.beta2 = 0.99}), {0.9}));
  EXPECT(is(after_a_step<AdamW>(AdamOptions{}), {0.85}));
  const Schedule halving = step_decay(2, 0.5);
  EXPECT(halving(5) == 0.25 && warmup_cosine(2, 10, 4)(1) == 0.5);
}

void files() {
  TensorMap all;
  add_group(all, "model/", {{"w", ones({2})}});
  write_safetensors(folder / "x.safetensors", all, Metadata{{"epoch", "3"}});
  const Safetensors file = read_safetensors(folder / "x.safetensors");
  EXPECT(is(file.tensor("model/w"), {1, 1}) && file.group("model/").contains("w"));
  EXPECT(file.metadata.at("epoch") == "3");

  write_npy(folder / "x.npy", full({2}, 7));
  const Array array = read_npy(folder / "x.npy");
  EXPECT(array.shape() == Shape{2} && is(array.to_tensor(), {7, 7}));
}

}  // namespace

int main(int, char** argv) {
  folder = Path(argv[0]).parent_path();
  for (const auto part : {modules, layers, optimisers, files}) part();
  return failures;
}
