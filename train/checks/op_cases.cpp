#include "train/checks/selftest.h"

#include <cmath>

#include "autograd/gpu_ops.h"
#include "layers/conv.h"
#include "models/sgear/network.h"
#include "train/hat/training.h"

namespace fg {
namespace {

Tensor positive(const Shape& shape) { return uniform(shape, 0.5, 2); }

// Finite differences cannot cross a kink.
Tensor away_from_zero(const Shape& shape) {
  const Tensor x = normal(shape);
  return x + 0.1 * x / abs(x);
}

Tensor indices(const Shape& shape, double low, double end) {
  return uniform(shape, 0, end - low).to(DType::int64) + low;
}

Tensor like(const Tensor& constant, const Tensor& x) { return constant.to(x.options()); }

// No two are nearly equal.
Tensor spaced(const Shape& shape) {
  return reshape(permutation(shape.numel()), shape).to(DType::float32) / 100;
}

// Hides the first 3 of 21 keys from one sample, and the first 17, which is more than a tile, from the other.
Tensor left_padding() {
  const Tensor hidden = greater(from_values({2, 1, 1, 1}, {3, 17}, {DType::int64}), arange(21));
  return where(hidden, full({}, -INFINITY), zeros({}));
}

// clang-format off
// Odd sizes on purpose: 33 spills over a warp and a vector, 67 over a tile, and 1 broadcasts.
std::vector<OpCase> elementwise_cases() {
  return {
      {"add", {normal({3, 1, 33}), normal({5, 1})}, [](Args a) { return a[0] + a[1]; }},
      {"subtract", {normal({3, 33}), normal({33})}, [](Args a) { return a[0] - a[1]; }},
      {"multiply", {normal({3, 1, 33}), normal({5, 33})}, [](Args a) { return a[0] * a[1]; }},
      {"divide", {normal({3, 33}), positive({3, 1})}, [](Args a) { return a[0] / a[1]; }},
      {"affine", {positive({3, 33})}, [](Args a) { return 2 - a[0] * 3 + 1 / a[0]; }},
      {"shared_input", {normal({3, 33})}, [](Args a) { return a[0] * a[0] + a[0]; }},
      {"relu", {away_from_zero({3, 33})}, [](Args a) { return relu(a[0]); }},
      {"gelu", {3 * normal({5, 261})}, [](Args a) { return gelu(a[0]); }},
      {"gelu_tanh", {3 * normal({3, 35})}, [](Args a) { return gelu_tanh(a[0]); }},
      {"sin_cos", {3 * normal({3, 33})}, [](Args a) { return sin(a[0]) + 2 * cos(a[0]); }},
      {"stop_gradient", {normal({3, 33})}, [](Args a) { return a[0] * stop_gradient(a[0]); }},
      {"sigmoid", {4 * normal({3, 33})}, [](Args a) { return sigmoid(a[0]); }},
      {"silu", {4 * normal({3, 33})}, [](Args a) { return silu(a[0]); }},
      {"tanh", {2 * normal({3, 33})}, [](Args a) { return tanh(a[0]); }},
      {"pow", {positive({3, 33})}, [](Args a) { return pow(a[0], -1.5) + pow(-a[0], 2) + pow(-a[0], 3); }},
      {"exp", {normal({3, 33})}, [](Args a) { return exp(a[0]); }},
      {"log", {positive({3, 33})}, [](Args a) { return log(a[0]); }},
      {"sqrt", {positive({3, 33})}, [](Args a) { return sqrt(a[0]); }},
      {"abs", {away_from_zero({3, 33})}, [](Args a) { return abs(a[0]); }},
      {"clamp", {away_from_zero({3, 33}) + 1}, [](Args a) { return clamp(a[0], 1, INFINITY); }},
      {"where", {normal({3, 1, 33}), normal({5, 1})},
       [](Args a) { return where(dropout(ones({5, 33}, a[0].options()), 0.5), a[0], a[1]); }},
      {"maximum", {away_from_zero({3, 33}), 0.05 * uniform({33})}, [](Args a) { return maximum(a[0], a[1]); }},
      {"minimum", {away_from_zero({3, 33}), 0.05 * uniform({33})}, [](Args a) { return minimum(a[0], a[1]); }},
      {"greater", {away_from_zero({3, 33})}, [](Args a) { return a[0] * greater(a[0], -a[0]); }},
      {"equal", {normal({3, 33}), indices({3, 33}, 0, 3), indices({33}, 0, 3)},
       [](Args a) { return where(equal(a[1], a[2]), a[0], -a[0]); }},
      {"dropout", {normal({3, 5, 33})}, [](Args a) { return dropout(a[0], 0.3); }},
      {"random", {normal({3, 35})}, [](Args a) { return a[0] * normal({3, 35}, a[0].options()); }},
  };
}

std::vector<OpCase> shape_cases() {
  return {
      {"sum", {positive({3, 301})}, [](Args a) { return sum(a[0]); }},
      {"mean", {positive({3, 33})}, [](Args a) { return mean(a[0]); }},
      {"sum_rows", {normal({5, 33})}, [](Args a) { return sum(a[0], -1); }},
      {"mean_columns", {normal({2, 11, 35})}, [](Args a) { return mean(a[0], 1); }},
      {"sum_long_columns", {normal({2, 261, 35})}, [](Args a) { return sum(a[0], 1); }},
      {"gather", {normal({11, 35}), indices({3, 5}, 0, 11)}, [](Args a) { return gather(a[0], a[1]); }},
      {"take_along", {normal({3, 5, 35}), indices({3, 7, 33}, 0, 5)},
       [](Args a) { return take_along(a[0], a[1], 1); }},
      {"one_hot", {normal({35}), indices({3, 5}, 0, 35)},
       [](Args a) { return a[0] * like(one_hot(a[1], 35), a[0]); }},
      {"top_k", {normal({11, 67})},
       [](Args a) { return take_along(a[0], top_k(stop_gradient(a[0]), 35), -1); }},
      {"max", {spaced({3, 35, 5})}, [](Args a) { return max(a[0], 1); }},
      {"min", {spaced({3, 67})}, [](Args a) { return min(a[0], -1); }},
      {"argmax", {spaced({35, 3})}, [](Args a) { return a[0] * like(argmax(a[0], 0), a[0]); }},
      {"scan", {normal({2, 5, 3, 35}), normal({4})}, [](Args a) { return scan(a[0], a[1]); }},
      {"reshape", {normal({3, 4, 5})}, [](Args a) { return reshape(transpose(a[0], 0, 1), {6, -1}); }},
      {"to", {normal({3, 33})}, [](Args a) { return a[0].to(Device::reference).to(a[0].options()); }},
      {"contiguous", {normal({3, 33})}, [](Args a) { return transpose(a[0], 0, 1).contiguous(); }},
      {"transpose", {normal({3, 4, 5})}, [](Args a) { return transpose(a[0], 0, 2); }},
      {"permute", {normal({3, 4, 5})}, [](Args a) { return permute(a[0], {1, -1, 0}); }},
      {"squeeze", {normal({3, 1, 5})}, [](Args a) { return unsqueeze(squeeze(a[0], 1), -1); }},
      {"stack", {normal({3, 5}), normal({3, 5})}, [](Args a) { return stack({a[0], a[1], a[0]}, 1); }},
      {"pad", {normal({3, 9})}, [](Args a) { return pad(pad(a[0], 0, 1, 2), -1, -2, 3); }},
      {"expand", {normal({3, 1})}, [](Args a) { return expand(a[0], {2, 3, 33}); }},
      {"slice", {normal({3, 9, 5})}, [](Args a) { return slice(a[0], 1, 2, 4); }},
      {"split", {normal({3, 11})}, [](Args a) { return split(a[0], 1, {2, 5, 4})[1]; }},
      {"concat", {normal({3, 2, 5}), normal({3, 7, 5})},
       [](Args a) { return concat({a[0], a[1], a[0]}, 1); }},
  };
}

std::vector<OpCase> product_cases() {
  const auto attend = [](const AttentionOptions& options) {
    return [=](Args a) { return attention(a[0], a[1], a[2], options); };
  };
  return {
      {"matmul", {normal({67, 35}), normal({35, 69})}, [](Args a) { return matmul(a[0], a[1]); }},
      {"matmul_broadcast", {normal({2, 1, 7, 33}), normal({3, 33, 5})},
       [](Args a) { return matmul(a[0], a[1]); }},
      {"matmul_transposed", {normal({33, 7}), normal({5, 33})},
       [](Args a) { return matmul(transpose(a[0], 0, 1), transpose(a[1], 0, 1)); }},
      {"linear", {normal({2, 7, 33}), normal({19, 33}), normal({19})},
       [](Args a) { return linear(a[0], a[1], a[2]); }},
      {"linear_no_bias", {normal({261}), normal({3, 261})}, [](Args a) { return linear(a[0], a[1]); }},
      {"linear_pair", {normal({2, 3, 12}), normal({5, 12}), normal({13, 12}), normal({13})},
       [](Args a) {
         const auto y = detail::linears({a[0], a[1]}, a[2], a[3], {8, 5});
         return concat({reshape(y[0], {-1}), reshape(y[1], {-1})}, 0);
       }},
      {"linear_residual", {normal({7, 12}), normal({12, 12}), normal({12})},
       [](Args a) { return 2 * a[0] + linear(a[0], transpose(a[1], 0, 1), a[2]) * a[0]; }},
      {"add_norm", {normal({1, 5, 140}), normal({3, 5, 140}) + 2, normal({140}), normal({140})},
       [](Args a) { return detail::add_norm(a[0], a[1], 0.3, a[2], a[3], 1e-5); }},
      {"gelu_dropout", {3 * normal({3, 5, 12})}, [](Args a) { return detail::gelu_dropout(a[0], 0.3); }},
      {"patch_conv", {normal({2, 3, 6, 9}), normal({35, 3, 3, 3})},
       [](Args a) { return patch_conv(a[0], a[1]); }},
      {"normalize_l1", {away_from_zero({11, 35})}, [](Args a) { return normalize(a[0], 1); }},
      {"normalize_l2", {normal({11, 35})},
       [](Args a) { return normalize(a[0]) + normalize(a[0], 2, /*floor=*/20); }},
      {"attention_causal",
       {normal({2, 19, 6}), normal({2, 21, 6}), normal({2, 21, 6})},
       attend({.heads = 2, .dropout = 0.2, .causal = true})},
      {"softmax", {3 * normal({11, 33})}, [](Args a) { return softmax(a[0]); }},
      {"log_softmax", {3 * normal({11, 33})}, [](Args a) { return log_softmax(a[0]); }},
      {"softmax_axis", {normal({3, 5, 7})}, [](Args a) { return softmax(a[0], 0) + log_softmax(a[0], 1); }},
      {"layer_norm", {normal({11, 35}) + 2, normal({35}), normal({35})},
       [](Args a) { return layer_norm(a[0], a[1], a[2]); }},
      {"attention", {normal({2, 5, 21}), normal({2, 35, 21}), normal({2, 35, 21})}, attend({.heads = 3})},
      {"attention_many_tiles",
       {normal({1, 67, 66}), normal({1, 69, 66}), normal({1, 69, 66})},
       attend({.dropout = 0.1, .causal = true})},
      {"attention_mask", {normal({2, 5, 6}), normal({2, 19, 6}), normal({2, 19, 6}), normal({3, 1, 19})},
       [](Args a) { return attention(a[0], a[1], a[2], {.heads = 3, .dropout = 0.2, .mask = a[3]}); }},
      {"attention_hidden_keys", {normal({2, 19, 4}), normal({2, 21, 4}), normal({2, 21, 4})},
       [](Args a) { return attention(a[0], a[1], a[2], {2, 0, true, like(left_padding(), a[0])}); }},
      {"attention_small_wide", {normal({1, 16, 132}), normal({1, 48, 132}), normal({1, 48, 132})},
       attend({.dropout = 0.1})},
      {"attention_aligned", {normal({1, 68, 16}), normal({1, 36, 16}), normal({1, 36, 16}), normal({68, 36})},
       [](Args a) { return attention(a[0], a[1], a[2], {.heads = 2, .dropout = 0.2, .mask = a[3]}); }},
      {"attention_dropout",
       {normal({2, 9, 35}), normal({2, 7, 35}), normal({2, 7, 35})},
       attend({.heads = 1, .dropout = 0.3})},
  };
}

std::vector<OpCase> image_cases() {
  const auto convolve = [](ConvOptions options) {
    return [=](Args a) { return (a[0].rank() == 3 ? conv1d : conv2d)(a[0], a[1], a[2], options); };
  };
  const auto normalise = [](bool training) {
    return [=, mean = normal({35}), variance = positive({35})](Args a) {
      return batch_norm(a[0], a[1], a[2], cloned(like(mean, a[0])), cloned(like(variance, a[0])), {training});
    };
  };
  return {
      {"conv1d", {normal({2, 3, 11}), normal({5, 3, 3}), normal({5})}, convolve({.padding = 2, .dilation = 2})},
      {"conv2d", {normal({2, 9, 11, 12}), normal({11, 9, 3, 2}), normal({11})}, convolve({.stride = 2, .padding = 1})},
      {"conv2d_groups", {normal({2, 6, 5, 4}), normal({4, 3, 2, 2}), normal({4})}, convolve({.groups = 2})},
      {"conv2d_depthwise", {normal({2, 35, 4, 3}), normal({35, 1, 3, 3}), normal({35})},
       convolve({.padding = 1, .groups = 35})},
      {"conv2d_winograd", {normal({1, 33, 7, 7}), normal({32, 33, 3, 3}), normal({32})}, convolve({.padding = 1})},
      {"max_pool2d", {normal({2, 11, 5, 6})}, [](Args a) { return max_pool2d(a[0], 3, 2, 1); }},
      {"avg_pool2d", {normal({2, 11, 5, 6})}, [](Args a) { return avg_pool2d(a[0], 3, 2, 1); }},
      {"batch_norm", {normal({3, 35, 2, 2}) + 2, normal({35}), normal({35})}, normalise(true)},
      {"batch_norm_running", {normal({3, 35}), normal({35}), normal({35})}, normalise(false)},
  };
}

std::vector<OpCase> loss_cases() {
  const Tensor y = uniform({11, 35}) * dropout(ones({11, 35}), 0.5), g = uniform({35}, 0, 2),
               w = uniform({11});
  return {
      {"focal_loss", {2 * normal({11, 35})},
       [=](Args a) { return focal_loss(a[0], like(y, a[0]), like(g, a[0])); }},
      {"cross_entropy", {2 * normal({11, 35})}, [=](Args a) { return cross_entropy(a[0], like(y, a[0])); }},
      {"cross_entropy_labels", {2 * normal({3, 7, 35}), indices({3, 7}, -9, 35)},
       [](Args a) { return cross_entropy(a[0], a[1]); }},
      {"mse_loss", {normal({3, 35}), normal({3, 35})}, [](Args a) { return mse_loss(a[0], a[1]); }},
      {"binary_cross_entropy", {4 * normal({11, 35})},
       [=](Args a) { return binary_cross_entropy(a[0], like(y / 2, a[0])); }},
      {"l1_loss", {y + away_from_zero({11, 35})},
       [=](Args a) { return l1_loss(a[0], like(y, a[0]), like(w, a[0])); }},
  };
}
// clang-format on

// The module's parameters, moved off their initial zeros and ones, become further inputs.
template <class M, class Call>
OpCase module_case(const std::string& name, const M& module, std::vector<Tensor> inputs, Call call) {
  const size_t first = inputs.size();
  for (const auto& [key, weight] : module.parameters()) {
    inputs.push_back(weight.detach() + 0.2 * normal(weight.shape()));
  }
  return {name, inputs, [=](Args a) {
            M copy = module;
            const Members members(copy);
            size_t next = first;
            for (const auto& [key, tensor] : members.tensors()) {
              *tensor = tensor->requires_grad() ? a[next++] : like(*tensor, a[0]);
            }
            return call(copy, a);
          }};
}

std::vector<OpCase> layer_cases() {
  const auto unary = [](const auto& layer, Args a) { return layer(a[0]); };
  const auto binary = [](const auto& layer, Args a) { return layer(a[0], a[1]); };
  const TransformerOptions options{.width = 6, .heads = 2, .ffn_width = 7, .dropout = 0.2};
  const Tensor x = normal({2, 3, 6}), memory = normal({2, 5, 6});
  MultiHeadAttention causal(6, 2);
  causal.options.causal = true;
  return {
      module_case("Linear", Linear(6, 5), {x}, unary),
      module_case("LayerNorm", LayerNorm(6), {x}, unary),
      module_case("Dropout", Dropout(0.4), {x}, unary),
      module_case("Linear_transposed", Linear(6, 5, {.bias = false, .transposed = true}), {x}, unary),
      module_case("PatchEmbedding", PatchEmbedding(3, 5, 2), {normal({2, 3, 4, 4})}, unary),
      module_case("Conv1d", Conv1d(3, 4, 2, {.stride = 2}), {x}, unary),
      module_case("Conv2d", Conv2d(3, 4, 2, {.padding = 1}, /*bias=*/false), {normal({2, 3, 3, 4})}, unary),
      module_case("BatchNorm", BatchNorm(3), {x, normal(x.shape())},
                  [](const BatchNorm& norm, Args a) { return norm.with_relu(a[0], a[1]); }),
      module_case("Embedding", Embedding(5, 3), {from_values({2, 2}, {4, 0, 4, 1}, {DType::int64})}, unary),
      module_case("Gru", Gru(6, 5), {x, normal({2, 5})}, binary),
      module_case("Sequential", Sequential{Linear(6, 5), tanh, Dropout(0.2), LayerNorm(5)}, {x}, unary),
      module_case("Mlp", Mlp(6, 7, 3), {x}, unary),
      module_case("SinusoidalPositions", SinusoidalPositions(9, 6), {x}, unary),
      module_case("SelfAttention", MultiHeadAttention(6, 2, 0.2), {x}, unary),
      module_case("SelfAttention_causal", causal, {x}, unary),
      module_case("CrossAttention", MultiHeadAttention(6, 3, 0.2), {x, memory}, binary),
      module_case("CrossAttention_few_queries", MultiHeadAttention(24, 2, 0.2),
                  {normal({2, 2, 24}), normal({2, 9, 24})}, binary),
      module_case("EncoderLayer", EncoderLayer(options), {x}, unary),
      module_case("DecoderLayer", DecoderLayer(options), {x, memory}, binary),
      module_case("Encoder", Encoder(options, 2, true), {x}, unary),
      module_case("Decoder", Decoder(options, 2, false), {x, memory}, binary),
  };
}

// A whole HAT, with dropout, from its windows to the three terms of its loss.
OpCase hat_case(const std::string& name, const std::vector<std::string>& assignments) {
  hat::RunSettings settings;
  settings.assign({"num_classes=3", "feat_dim=5", "hidden_dim=8", "ffn_dim=7", "short_len=4", "history_len=5",
                   "history_tokens=4", "anchors=2,4", "focal_base=0.5", "dropout=0.1"});
  for (const std::string stack : {"enc", "dec", "compress", "refine", "fuse"}) {
    settings.assign({stack + "_layers=1", stack + "_heads=2"});
  }
  settings.assign(assignments);
  const hat::Config config = settings.config;
  const std::vector<hat::Action> actions = {{{1.2, 4.4}, 0}, {{3.1, 5.3}, 2}};
  const hat::Targets targets =
      hat::make_targets(config, std::vector<hat::Moment>{{actions, 4}, {actions, 5}, {actions, 20}});
  return module_case(name, hat::Network(config), {normal({3, config.window(), 5})},
                     [=](const hat::Network& network, Args a) {
                       const std::vector<Tensor> sums =
                           hat::Loss(config, a[0].options()).sums(network(a[0]), targets);
                       return sums[0] + sums[1] + sums[2];
                     });
}

// A whole S-GEAR, with dropout, from its clips to its five losses.
OpCase sgear_case(const std::string& variant, const std::string& path) {
  const sgear::Config config{.variant = variant,
                             .path = path,
                             .num_frames = 3,
                             .num_classes = 5,
                             .dim = 8,
                             .head_dim = 2,
                             .feature_dim = 7,
                             .image_size = 4,
                             .patch_size = 2,
                             .vit_depth = 1,
                             .vit_heads = 2,
                             .tca_depth = 1,
                             .pa_k = path == "features" ? 2 : 1,
                             .decoder_dim = 6,
                             .decoder_depth = 1,
                             .decoder_heads = 2,
                             .decoder_positions = 4};
  const Tensor labels = from_values({2}, {4, 1}), past = from_values({2, 3}, {0, -1, 2, 2, 4, -1}),
               language = normal({5, 3});
  const Tensor clips = normal(config.from_frames() ? Shape{2, 3, 3, 4, 4} : Shape{2, 3, 7});
  return module_case(text("sgear_", path, '_', variant), sgear::Network(config), {clips},
                     [=](const sgear::Network& network, Args a) {
                       const std::vector<Tensor> sums =
                           sgear::loss_sums(network, network(a[0]), labels, past, language);
                       return sums[0] + sums[1] + sums[2] + sums[3] + sums[4];
                     });
}

std::vector<OpCase> model_cases() {
  hat::Config small;
  small.history_len = small.short_len = 3;
  return {
      hat_case("hat_released", {}),
      hat_case("hat_paper", {"variant=paper"}),
      hat_case("hat_oat", {"history_len=0"}),
      hat_case("hat_avg_pool", {"integration=avg_pool", "refine_layers=0"}),
      hat_case("hat_concat", {"integration=concat", "anticipation=false"}),
      hat_case("hat_nlb", {"integration=nlb"}),
      sgear_case("paper", "frames"),
      sgear_case("paper", "features"),
      sgear_case("released", "frames"),
      sgear_case("released", "features"),
      module_case("hat_suppression", hat::SuppressionNetwork(small), {uniform({3, 6, 5})},
                  [](const auto& network, Args a) { return network(a[0]); }),
  };
}

}  // namespace

std::vector<OpCase> op_cases(uint64_t seed) {
  const RandomScope scope(seed);
  std::vector<OpCase> all;
  for (const auto group :
       {elementwise_cases, shape_cases, product_cases, image_cases, loss_cases, layer_cases, model_cases}) {
    for (OpCase& one : group()) all.push_back(std::move(one));
  }
  return all;
}

}  // namespace fg
