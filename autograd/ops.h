// The differentiable ops. Each runs on the device of its inputs. A negative axis counts from the end.
// Ops that only move, compare, add or multiply elements also take int64, exactly. The rest refuse it.
#pragma once

#include "autograd/tape.h"

namespace fg {

// ---- Elementwise, with broadcasting (math_ops.cpp)

Tensor operator+(const Tensor& a, const Tensor& b);
Tensor operator-(const Tensor& a, const Tensor& b);
Tensor operator*(const Tensor& a, const Tensor& b);
Tensor operator/(const Tensor& a, const Tensor& b);

Tensor affine(const Tensor& x, double scale, double shift);  // scale * x + shift
inline Tensor operator-(const Tensor& x) { return affine(x, -1, 0); }
inline Tensor operator+(const Tensor& x, double c) { return affine(x, 1, c); }
inline Tensor operator+(double c, const Tensor& x) { return affine(x, 1, c); }
inline Tensor operator-(const Tensor& x, double c) { return affine(x, 1, -c); }
inline Tensor operator-(double c, const Tensor& x) { return affine(x, -1, c); }
inline Tensor operator*(const Tensor& x, double c) { return affine(x, c, 0); }
inline Tensor operator*(double c, const Tensor& x) { return affine(x, c, 0); }
Tensor operator/(const Tensor& x, double c);
inline Tensor operator/(double c, const Tensor& x) { return full({}, c, x.options()) / x; }

Tensor relu(const Tensor& x);
Tensor gelu(const Tensor& x);  // the exact form, with erf
Tensor gelu_tanh(const Tensor& x);
Tensor sigmoid(const Tensor& x);
Tensor silu(const Tensor& x);  // x sigmoid(x)
Tensor tanh(const Tensor& x);
Tensor pow(const Tensor& x, double exponent);
Tensor exp(const Tensor& x);
Tensor log(const Tensor& x);
Tensor sqrt(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor abs(const Tensor& x);
Tensor clamp(const Tensor& x, double low, double high);

// A NaN in either gives NaN. Equal elements get half of the gradient each.
Tensor maximum(const Tensor& a, const Tensor& b);
Tensor minimum(const Tensor& a, const Tensor& b);

// 1 or 0 in a's type, with no gradient.
Tensor greater(const Tensor& a, const Tensor& b);
Tensor equal(const Tensor& a, const Tensor& b);

// a where the mask, of any type, is not 0, and b elsewhere. A NaN in the side not taken stays out.
Tensor where(const Tensor& mask, const Tensor& a, const Tensor& b);

// x with no gradient. Unlike detach(), it also tells gradcheck to hold this value constant.
Tensor stop_gradient(const Tensor& x);

// Zeroes each element with probability `rate` and scales the rest by 1 / (1 - rate). Axis 0 counts samples.
Tensor dropout(const Tensor& x, double rate);

// ---- Sums and products (math_ops.cpp)

Tensor sum(const Tensor& x);
Tensor mean(const Tensor& x);
Tensor sum(const Tensor& x, int axis);  // the axis stays, with size 1
Tensor mean(const Tensor& x, int axis);

// Each row of x over its L1 or L2 length, or over `floor` if that is more.
Tensor normalize(const Tensor& x, int p = 2, double floor = 1e-12);

// [..., M, K] times [..., K, N]. The leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b);

// x [..., in] times weight [out, in] transposed, plus bias [out] if it is defined.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

// y_0 = x_0 and y_t = x_t + factors[t - 1] y_{t-1}, along axis 1 of x [B, T, ...].
Tensor scan(const Tensor& x, const Tensor& factors);

// ---- Indices (index_ops.cpp). They are int64, and one outside its axis is an Error that names it.
// A GPU, and emu, report that when the host next waits for a result.

// Rows of table [rows, ...], in the shape of `indices`.
Tensor gather(const Tensor& table, const Tensor& indices);

// y[.., i, ..] = x[.., indices[.., i, ..], ..] along the axis, in the shape of `indices`, as torch.gather.
Tensor take_along(const Tensor& x, const Tensor& indices, int axis);

Tensor one_hot(const Tensor& indices, int64_t classes);  // float32 [..., classes]

// The axis stays, with size 1. The first of equals is taken, and gets the gradient. A NaN wins.
Tensor max(const Tensor& x, int axis);
Tensor min(const Tensor& x, int axis);
Tensor argmax(const Tensor& x, int axis);

// The indices of the k largest along the last axis, best first. The lower index wins a tie, and NaN is last.
Tensor top_k(const Tensor& x, int64_t k);

// One index [..., 1] drawn from each row of weights [..., n], which need not add up to 1.
Tensor multinomial(const Tensor& probabilities);

// ---- Views, and joining (shape_ops.cpp)

Tensor reshape(const Tensor& x, const Shape& shape);  // one size may be -1
Tensor transpose(const Tensor& x, int axis_a, int axis_b);
Tensor permute(const Tensor& x, const std::vector<int>& axes);  // axis i of the result is axes[i] of x
Tensor squeeze(const Tensor& x, int axis);                      // drops the axis if its size is 1
Tensor unsqueeze(const Tensor& x, int axis);                    // adds an axis of size 1
Tensor expand(const Tensor& x, const Shape& shape);
Tensor slice(const Tensor& x, int axis, int64_t start, int64_t length);
std::vector<Tensor> split(const Tensor& x, int axis, const std::vector<int64_t>& sizes);
Tensor concat(const std::vector<Tensor>& parts, int axis);
Tensor stack(const std::vector<Tensor>& parts, int axis);              // along a new axis
Tensor pad(const Tensor& x, int axis, int64_t before, int64_t after);  // with zeros; a negative count cuts

// ---- Each in one kernel (fused_ops.cpp)

Tensor softmax(const Tensor& x);  // over the last axis
Tensor softmax(const Tensor& x, int axis);
Tensor log_softmax(const Tensor& x, int axis = -1);

// Over the last axis.
Tensor layer_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, double epsilon = 1e-5);

struct AttentionOptions {
  int64_t heads = 1;
  double dropout = 0;   // on the probabilities
  bool causal = false;  // query i sees the keys up to i
  // Added to the scores, and broadcast to [B, heads, N, M]. Minus infinity hides a key, and a query that sees
  // none gives zeros. It may take a gradient.
  Tensor mask = {};
};

// q [B, N, D] reads k and v [B, M, D], giving [B, N, D]. Head h is columns h * D / heads onwards.
Tensor attention(const Tensor& q, const Tensor& k, const Tensor& v, const AttentionOptions& options = {});

// ---- Over the pixels of images, or the steps of sequences (conv_ops.cpp, batch_norm.cpp)

struct ConvOptions {
  int64_t stride = 1, padding = 0;
  int64_t dilation = 1;  // the distance between a filter's taps
  int64_t groups = 1;    // the channels and the filters are cut into this many convolutions
};

// x [N, C, L] and weight [F, C / groups, size] give [N, F, L'], plus bias [F] if it is defined.
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});
// x [N, C, H, W] and weight [F, C / groups, height, width] give [N, F, H', W'].
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvOptions& options = {});

// conv2d with the size as its stride: images [n, C, H, W] and weight [F, C, P, P] give [n, patches, F].
Tensor patch_conv(const Tensor& images, const Tensor& weight, const Tensor& bias = {});

// Of square patches of x [N, C, H, W]. Padding never wins a maximum, and counts as zeros in an average.
// The first of equal maxima gets the gradient.
Tensor max_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding = 0);
Tensor avg_pool2d(const Tensor& x, int64_t size, int64_t stride, int64_t padding = 0);

struct BatchNormOptions {
  bool training = true;  // use the batch's statistics, and move the running ones towards them in place
  double epsilon = 1e-5, momentum = 0.1;
  Tensor residual = {};  // is added to the result, in the same pass over memory
  bool relu = false;     // is applied last, likewise
};

// Normalises each channel of x [N, C, ...]. The other tensors are [C].
Tensor batch_norm(const Tensor& x, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                  const Tensor& running_var, const BatchNormOptions& options = {});

// ---- Losses (loss_ops.cpp).
// They do not reduce over samples. Except in mse_loss, only the first argument gets a gradient.

// With p = softmax(logits [..., n]), gives [...]: -ln p_c for int64 labels c [...], where a negative label
// gives 0, or -sum_j y_j ln p_j for soft targets y [..., n].
Tensor cross_entropy(const Tensor& logits, const Tensor& targets);

// -sum_j y_j (1 - p_j)^g_j ln p_j, with exponents g [n].
Tensor focal_loss(const Tensor& logits, const Tensor& targets, const Tensor& exponents);

// Elementwise, from logits.
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& targets);

Tensor mse_loss(const Tensor& x, const Tensor& targets);  // (x - targets)^2, elementwise

// weight * sum_j |x_j - y_j|. x and targets [..., n], weights [...]; gives [...].
Tensor l1_loss(const Tensor& x, const Tensor& targets, const Tensor& weights);

}  // namespace fg
