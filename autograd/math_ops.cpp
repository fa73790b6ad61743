#include "autograd/gpu_ops.h"
#include "autograd/ops.h"
#include "autograd/unary.h"
#include "engine/random.h"

namespace fg {
namespace {

// Broadcasting uses an element several times, so its gradient is the sum over those uses.
// `gradient` is a lambda, to be called only if the input needs one.
class Unbroadcast {
 public:
  explicit Unbroadcast(const Tensor& input) : shape_(input.shape()), needed_(input.requires_grad()) {}

  template <class Gradient>
  Tensor operator()(const Gradient& gradient) const {
    // <lab 3 unbroadcast>
    return needed_ ? kernels::sum_to(gradient(), shape_) : Tensor();
    // </lab>
  }

 private:
  Shape shape_;
  bool needed_;
};

Tensor broadcast_map(const char* name, const fn::Map& f, const Tensor& a, const Tensor& b) {
  kernels::require_same_options(name, {a, b});
  broadcast_shapes(name, a.shape(), b.shape());  // so that an error names this op
  return kernels::map(f, a, b);
}

// da and db turn dy into the gradients of a and b as broadcast.
template <class GradientA, class GradientB>
Tensor binary(const char* name, const fn::Map& f, const Tensor& a, const Tensor& b, GradientA da,
              GradientB db) {
  return record(name, broadcast_map(name, f, a, b), {a, b},
                [da, db, to_a = Unbroadcast(a), to_b = Unbroadcast(b)](const Tensor& dy) {
                  return Grads{to_a([&] { return da(dy); }), to_b([&] { return db(dy); })};
                });
}

// The gradient of maximum(a, b) for a: all of dy if a wins, half on a tie, and none if it loses.
auto share_of_larger(const Tensor& a, const Tensor& b) {
  return [a, b](const Tensor& dy) {
    return kernels::map(fn::Select{false}, dy * (1 - equal(a, b) / 2), greater(b, a));
  };
}

Tensor unchanged(const Tensor& dy) { return dy; }

// y = sum of x over the axes that `shape` lacks        dx = dy, broadcast back
Tensor sum_to(const Tensor& x, const Shape& shape) {
  kernels::require_same_options("sum", {x});
  return record("sum", kernels::sum_to(x, shape), {x},
                [shape = x.shape()](const Tensor& dy) { return Grads{kernels::expand(dy, shape)}; });
}

Tensor transposed(const Tensor& x) { return kernels::transpose(x, -1, -2); }

// dB = A^T dC. If B is a transposed view, so is dB: what lies behind B then gets a gradient in its own
// layout.
Tensor gradient_of_right(const Tensor& a, const Tensor& b, const Tensor& dc) {
  return b.stride(-2) == 1 ? transposed(kernels::matmul(transposed(dc), a))
                           : kernels::matmul(transposed(a), dc);
}

}  // namespace

Tensor operator+(const Tensor& a, const Tensor& b) {
  return binary("add", fn::Add{}, a, b, unchanged, unchanged);
}

Tensor operator-(const Tensor& a, const Tensor& b) {
  return binary("subtract", fn::Subtract{}, a, b, unchanged, [](const Tensor& dy) { return -dy; });
}

Tensor operator*(const Tensor& a, const Tensor& b) {
  // <lab 3 multiply>
  const auto da = [b](const Tensor& dy) { return dy * b; };
  const auto db = [a](const Tensor& dy) { return dy * a; };
  return binary("multiply", fn::Multiply{}, a, b, da, db);
  // </lab>
}

Tensor operator/(const Tensor& a, const Tensor& b) {
  kernels::require_alike("divide", {a, b});
  // <lab 3 divide>
  const auto da = [b](const Tensor& dy) { return dy / b; };
  const auto db = [a, b](const Tensor& dy) { return -(dy / b) * (a / b); };
  return binary("divide", fn::Divide{}, a, b, da, db);
  // </lab>
}

Tensor operator/(const Tensor& x, double c) {
  kernels::require_alike("divide", {x});
  return record("divide", kernels::map(fn::DivideBy{c}, x), {x},
                [c](const Tensor& dy) { return Grads{dy / c}; });
}

Tensor affine(const Tensor& x, double scale, double shift) {
  kernels::require_same_options("arithmetic with a number", {x});
  if (x.dtype() == DType::int64) {
    for (const double number : {scale, shift}) {
      if (number != std::floor(number)) {
        throw ShapeError(
            "arithmetic with a number: int64 takes no fraction. Convert the tensor with to(DType::float32).");
      }
      if (std::abs(number) >= 0x1p53) {
        throw Error(
            "arithmetic with a number: ", number,
            " is too large to be exact. Put it in a tensor, with from_values and a std::vector<int64_t>.");
      }
    }
  }
  return record("affine", kernels::map(fn::Affine{scale, shift}, x), {x},
                [scale](const Tensor& dy) { return Grads{dy * scale}; });
}

Tensor relu(const Tensor& x) { return unary<fn::Relu>("relu", x); }
Tensor gelu(const Tensor& x) { return unary<fn::Gelu>("gelu", x); }
Tensor gelu_tanh(const Tensor& x) { return unary<fn::GeluTanh>("gelu_tanh", x); }
Tensor sigmoid(const Tensor& x) { return unary<fn::Sigmoid>("sigmoid", x); }
Tensor silu(const Tensor& x) { return unary<fn::Silu>("silu", x); }
Tensor tanh(const Tensor& x) { return unary<fn::Tanh>("tanh", x); }
Tensor pow(const Tensor& x, double exponent) { return unary("pow", x, fn::Pow{exponent}); }
Tensor exp(const Tensor& x) { return unary<fn::Exp>("exp", x); }
Tensor log(const Tensor& x) { return unary<fn::Log>("log", x); }
Tensor sqrt(const Tensor& x) { return unary<fn::Sqrt>("sqrt", x); }
Tensor sin(const Tensor& x) { return unary<fn::Sin>("sin", x); }
Tensor cos(const Tensor& x) { return unary<fn::Cos>("cos", x); }
Tensor abs(const Tensor& x) { return unary<fn::Abs>("abs", x); }

Tensor clamp(const Tensor& x, double low, double high) {
  if (!(low <= high)) throw Error("clamp: the lower bound ", low, " must not be above the upper, ", high);
  if (x.dtype() != DType::int64) return unary("clamp", x, fn::Clamp{low, high});
  const Tensor raised = low > -0x1p63 ? maximum(x, full({}, std::ceil(low), x.options())) : x;
  return high < 0x1p63 ? minimum(raised, full({}, std::floor(high), x.options())) : raised;
}

Tensor maximum(const Tensor& a, const Tensor& b) {
  return binary("maximum", fn::Maximum{}, a, b, share_of_larger(a, b), share_of_larger(b, a));
}

Tensor minimum(const Tensor& a, const Tensor& b) {
  return binary("minimum", fn::Minimum{}, a, b, share_of_larger(b, a), share_of_larger(a, b));
}

Tensor greater(const Tensor& a, const Tensor& b) { return broadcast_map("greater", fn::Greater{}, a, b); }
Tensor equal(const Tensor& a, const Tensor& b) { return broadcast_map("equal", fn::Equal{}, a, b); }

// Each side gets the gradient where it was taken, and 0 elsewhere.
Tensor where(const Tensor& mask, const Tensor& a, const Tensor& b) {
  if (mask.defined() && mask.dtype() != a.dtype()) {
    const Tensor is_zero = equal(mask, zeros({}, mask.options()));
    return where(is_zero.to(a.dtype()), b, a);
  }
  kernels::require_same_options("where", {mask, a, b});
  broadcast_shapes("where", mask.shape(), broadcast_shapes("where", a.shape(), b.shape()));
  const Tensor from_a = kernels::map(fn::Select{true, -0.0}, a, mask);  // adding -0 changes no number
  const Tensor from_b = kernels::map(fn::Select{false, -0.0}, b, mask);
  return record("where", kernels::map(fn::Add{}, from_a, from_b), {mask, a, b},
                [mask, to_a = Unbroadcast(a), to_b = Unbroadcast(b)](const Tensor& dy) {
                  return Grads{{}, to_a([&] { return kernels::map(fn::Select{true}, dy, mask); }), to_b([&] {
                                 return kernels::map(fn::Select{false}, dy, mask);
                               })};
                });
}

// y = mask * x        dx = mask * dy
// The mask follows from the key, so the backward pass draws it again instead of storing it.
Tensor dropout(const Tensor& x, double rate) {
  kernels::require_alike("dropout", {x});
  if (!(rate >= 0 && rate < 1)) {
    throw Error("dropout: the rate must be at least 0 and less than 1, not ", rate);
  }
  if (rate == 0) return x;
  const auto mask = [drop = fn::Drop(rate), key = next_random_key()](const Tensor& values) {
    return kernels::random(drop, key, values);
  };
  return record("dropout", mask(x), {x}, [mask](const Tensor& dy) { return Grads{mask(dy)}; });
}

Tensor sum(const Tensor& x) { return sum_to(x, {}); }
Tensor sum(const Tensor& x, int axis) {
  return sum_to(x, x.shape().with(kernels::checked_axis("sum", x, axis), 1));
}

Tensor mean(const Tensor& x) {
  kernels::require_alike("mean", {x});
  return sum(x) / static_cast<double>(x.numel());
}

Tensor mean(const Tensor& x, int axis) {
  kernels::require_alike("mean", {x});
  const int64_t count = x.size(kernels::checked_axis("mean", x, axis));
  return sum(x, axis) / static_cast<double>(count);
}

// For one row of length n:
//   y = x / n        dx = (dy - s <dy, y>) / n        s = dn/dx, which is y for L2 and sign(y) for L1
// Below the floor n is a constant, and s is 0. Left to the tape, the slope of sqrt at 0 would make that NaN.
Tensor normalize(const Tensor& x, int p, double floor) {
  kernels::require_alike("normalize", {x});
  kernels::checked_axis("normalize", x, -1);
  if (p != 1 && p != 2) throw Error("normalize: p must be 1 or 2, not ", p);
  const Tensor row = x.detach();
  const Tensor exact = p == 1 ? sum(abs(row), -1) : sqrt(sum(row * row, -1));
  const fn::Clamp at_least{floor, INFINITY};
  const Tensor length = kernels::map(fn::Forward<fn::Clamp>{at_least}, exact);
  const Tensor y = row / length;
  return record("normalize", y, {x}, [=](const Tensor& dy) {
    const Tensor dot = kernels::map(fn::Backward<fn::Clamp>{at_least}, exact, sum(dy * y, -1));
    const Tensor dx = p == 1 ? kernels::map(fn::Backward<fn::Abs>{}, y, dot) : y * dot;
    kernels::map_into(dx, fn::Subtract{}, dy, dx);
    kernels::map_into(dx, fn::Divide{}, dx, length);
    return Grads{dx};
  });
}

// C = A B        dA = dC B^T        dB = A^T dC
Tensor matmul(const Tensor& a, const Tensor& b) {
  // <lab 3 matmul>
  return record("matmul", kernels::matmul(a, b), {a, b}, [a, b](const Tensor& dc) {
    return Grads{Unbroadcast(a)([&] { return kernels::matmul(dc, transposed(b)); }),
                 Unbroadcast(b)([&] { return gradient_of_right(a, b, dc); })};
  });
  // </lab>
}

// Y = X W^T + b        dX = dY W        dW = dY^T X        db = the sum of dY's rows
// All leading axes of x become the rows of X, so each line is one large product.
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  kernels::require_alike("linear", {x, weight, bias.defined() ? bias : x});
  kernels::checked_axis("linear", x, -1);
  if (weight.rank() != 2 || (bias.defined() && bias.shape() != Shape{weight.size(0)})) {
    throw ShapeError("linear: weight ", weight.shape(), " and bias ", bias.shape(),
                     " must be [out, in] and [out]");
  }
  if (x.size(-1) != weight.size(1)) {
    throw ShapeError("linear: input ", x.shape(), " has ", x.size(-1), " features, but weight ",
                     weight.shape(), " expects ", weight.size(1), ". ",
                     x.size(-1) == weight.size(0)
                         ? "Weights are stored [out, in]; this one looks transposed."
                         : "Build the layer with as many inputs as the last axis has.");
  }
  const Tensor rows = kernels::as_rows(x);
  const Tensor y =
      kernels::reshape(kernels::matmul(rows, transposed(weight), bias), x.shape().with(-1, weight.size(0)));
  if (fuses_linear_backward(rows, weight, bias)) {
    return record(
        "linear", y, {x, weight, bias},
        [rows, weight, shape = x.shape(), origin = x.origin()](const Tensor& dy) {
          const Tensor dbias({weight.size(0)}, dy.options());
          const Tensor dweight = weight.stride(1) == 1
                                     ? Tensor(weight.shape(), dy.options())
                                     : transposed(Tensor(transposed(weight).shape(), dy.options()));
          return Grads{linear_backward(rows, shape, origin, weight, dy, dweight, dbias), dweight, dbias};
        });
  }
  return record("linear", y, {x, weight, bias},
                [rows, weight, bias, shape = x.shape(), needs_dx = x.requires_grad()](const Tensor& dy) {
                  const Tensor dy_rows = kernels::as_rows(dy);
                  Grads grads(3);
                  if (needs_dx) grads[0] = kernels::reshape(kernels::matmul(dy_rows, weight), shape);
                  if (weight.requires_grad()) {
                    grads[1] = transposed(gradient_of_right(rows, transposed(weight), dy_rows));
                  }
                  if (bias.requires_grad()) grads[2] = kernels::sum_to(dy_rows, bias.shape());
                  return grads;
                });
}

// y_t reaches the loss itself and through y_{t+1}, so the backward pass is the same scan from the other end:
//   dx_t = dy_t + a_t dx_{t+1}        da_t = <dx_{t+1}, y_t>
Tensor scan(const Tensor& x, const Tensor& factors) {
  kernels::require_alike("scan", {x, factors});
  if (x.rank() < 2 || factors.shape() != Shape{x.size(1) - 1}) {
    throw ShapeError("scan: input ", x.shape(), " and factors ", factors.shape(),
                     " must be [B, T, ...] and [T - 1]");
  }
  const int64_t gaps = factors.size(0);
  const auto step = [](const Tensor& steps, int64_t t) { return kernels::slice(steps, 1, t, 1); };
  const auto factor = [factors](int64_t t) { return kernels::slice(factors, 0, t, 1); };
  const auto add_to = [](const Tensor& total, const Tensor& term) {
    kernels::map_into(total, fn::Add{}, total, term);
  };

  const Tensor y = kernels::clone(x);
  for (int64_t t = 0; t < gaps; ++t) add_to(step(y, t + 1), step(y, t) * factor(t));
  return record("scan", y, {x, factors}, [=, needs_da = factors.requires_grad()](const Tensor& dy) {
    const Tensor dx = kernels::clone(dy);
    for (int64_t t = gaps - 1; t >= 0; --t) add_to(step(dx, t), step(dx, t + 1) * factor(t));
    if (!needs_da) return Grads{dx, {}};
    const Tensor products = slice(dx, 1, 1, gaps) * slice(y, 1, 0, gaps);
    const Tensor by_gap = reshape(products, {y.size(0), gaps, y.shape().from(2).numel()});
    return Grads{dx, reshape(kernels::sum_to(by_gap, {gaps, 1}), {gaps})};
  });
}

}  // namespace fg
