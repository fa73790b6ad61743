#include "engine/kernels.h"

#include "engine/gradient_norm.h"
#include "engine/profile.h"
#include "engine/storage.h"

namespace fg {

// out = f(a, b), all of one shape and any strides.
FG_KERNEL(map, const fn::Map& f, const Tensor& a, const Tensor& b, Tensor& out);
// out = f(x, random word), both [samples, elements].
FG_KERNEL(random, const fn::Random& f, RandomKey key, const Tensor& x, Tensor& out);
// x [outer, n, inner] summed over n.
FG_KERNEL(sum, const Tensor& x, Tensor& out);
// c [B, M, N] = a [B, M, K] b [B, K, N] + bias [N]. a and b have any strides, and bias may be undefined.
// No size is 0.
FG_KERNEL(gemm, const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c);
// Their tensors are [outer, n, inner], with any strides.
FG_KERNEL(take_along, const Tensor& x, const Tensor& indices, Tensor& out);
FG_KERNEL(scatter_add, const Tensor& values, const Tensor& indices, Tensor& x);
// At most kMostJoined parts [rows, n_i], side by side in out [rows, the sum of n_i].
FG_GPU_KERNEL(join, const std::vector<Tensor>& parts, Tensor& out);
FG_KERNEL(check_indices, const char* op, int64_t least, int64_t count, const Tensor& indices);
// These make `squares`, whose elements add up to the sum of the gradients' squares.
FG_KERNEL(adam, std::vector<Update<AdamStep>>& updates, Tensor& squares);
FG_KERNEL(sgd, std::vector<Update<SgdStep>>& updates, Tensor& squares);

}  // namespace fg

namespace fg::kernels {
namespace {

// A function's name in a profile, from the last word of its type: "map Gelu" for Forward<Gelu>.
template <class F>
std::string label_of(const F&) {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const std::string_view type = signature.substr(0, signature.find_first_of(">;]", signature.find("F = ")));
  return text("map ", type.substr(type.rfind(':') + 1),
              type.find("Backward") != type.npos ? " backward" : "");
}

// Each gradient is read, and each weight and its state are read and written.
template <class Step>
void update(const Kernel<void(std::vector<Update<Step>>&, Tensor&)>& kernel,
            std::vector<Update<Step>>& updates) {
  for (const Update<Step>& one : updates) {
    count_work(kernel.name, 0, (3 + 2 * Step::kSlots) * bytes_of(one.weight));
  }
  Tensor squares;
  kernel.run_on(updates[0].weight.device(), updates, squares);
  if (gathered_norm && squares.defined()) gathered_norm->add(sum_to(squares, {1}));
}

// A batch of images as a convolution leaves it.
bool has_channels_last(const Tensor& x) {
  return x.rank() == 4 && !x.is_contiguous() && channels_last(x).is_contiguous();
}

// It is uploaded once, to memory that no kernel of the graph writes.
Tensor constant_of_graph(const Tensor& x) {
  GraphMemory& graph = *graph_memory;
  const Scoped outside(graph_memory, {});
  upload(graph.constants.emplace_back(x.shape(), Options{x.dtype(), graph.device}), x);
  return graph.constants.back();
}

// Both take and give contiguous tensors.
Tensor transfer(const Tensor& x, Device device) {
  if (x.device() == device) return x;
  if (!on_host(x.device()) && !on_host(device)) return transfer(transfer(x, Device::cpu), device);
  if (graph_memory && graph_memory->device == device) return clone(constant_of_graph(x));
  Tensor moved(x.shape(), {x.dtype(), device});
  if (on_host(x.device())) {
    upload(moved, x);
  } else {
    const int64_t bytes = x.numel() * size_of(x.dtype());
    void* to = moved.mutable_address();
    detail::run_timed("download", device, {&x}, [&] { backend(x).download(to, x.address(), bytes); });
  }
  return moved;
}

Tensor convert_on_host(const Tensor& x, DType dtype) {
  const Tensor source = on_host(x.device()) ? x : transfer(x, Device::cpu);
  Tensor converted(x.shape(), {dtype, Device::cpu});
  with_any_type(source, [&]<class From>() {
    if (dtype == DType::int64) {
      std::for_each_n(source.data<From>(), x.numel(), [](double value) { require_int64_range("to", value); });
    }
    with_any_type(converted, [&]<class To>() {
      std::copy_n(source.data<From>(), x.numel(), converted.mutable_data<To>());
    });
  });
  return converted;
}

Tensor around_axis(const Tensor& x, int axis) {
  return reshape(x, {x.shape().first(axis).numel(), x.size(axis), x.shape().from(axis + 1).numel()});
}

}  // namespace

void require_same_options(const char* op, Tensors tensors) {
  const Tensor& first = *tensors.begin();
  for (const Tensor& x : tensors) {
    if (!x.defined()) {
      throw ShapeError(
          op,
          ": an input is an undefined tensor. grad(w) is one until backward has reached w, and also if w ",
          "is no longer a parameter, as after w = w - 0.1 * grad(w). To update w, write assign(w, w - 0.1 * "
          "grad(w)).");
    }
    if (x.options() != first.options()) {
      throw ShapeError(op, ": one input is ", first.dtype(), " on ", first.device(), " and another is ",
                       x.dtype(), " on ", x.device(), ". Convert one of them with to().");
    }
  }
}

void require_alike(const char* op, Tensors tensors) {
  require_same_options(op, tensors);
  if (tensors.begin()->get().dtype() == DType::int64) {
    throw ShapeError(op,
                     ": takes float32 or float64, not int64. Convert the tensor with to(DType::float32).");
  }
}

void require_int64_range(const char* op, double value) {
  if (!(value >= -0x1p63 && value < 0x1p63)) throw Error(op, ": int64 cannot hold ", value);
}

int checked_axis(const char* op, const Tensor& x, int axis) {
  require_same_options(op, {x});
  if (axis < -x.rank() || axis >= x.rank()) {
    throw ShapeError(op, ": a tensor of shape ", x.shape(), " has no axis ", axis);
  }
  return x.shape().axis(axis);
}

void require_indices(const char* op, const Tensor& indices, Device device, int64_t count, int64_t least) {
  require_same_options(op, {indices});
  if (indices.options() != Options{DType::int64, device}) {
    throw ShapeError(op, ": the indices must be int64 on ", device, ", and are ", indices.dtype(), " on ",
                     indices.device(), ". Convert them with to().");
  }
  dispatch::check_indices(op, least, count, contiguous(indices));
}

Tensor map(const fn::Map& f, const Tensor& x) { return map(f, x, x); }

Tensor map(const fn::Map& f, const Tensor& a, const Tensor& b) {
  Tensor out(broadcast_shapes("map", a.shape(), b.shape()), a.options());
  const auto is_like_result = [&](const Tensor& x) {
    return x.shape() == out.shape() && has_channels_last(x);
  };
  if (is_like_result(a) || is_like_result(b)) out = as_images(out, out.shape());
  map_into(out, f, a, b);
  return out;
}

void map_into(Tensor out, const fn::Map& f, const Tensor& a, const Tensor& b) {
  require_same_options("map", {out, a, b});
  auto kernel = dispatch::map;
  std::string label;
  if (detail::profiling()) {
    label = std::visit([](const auto& function) { return label_of(function); }, f);
    kernel.name = label.c_str();
  }
  Tensor left = expand(a, out.shape()), right = expand(b, out.shape());
  if (has_channels_last(out)) {  // the kernel goes in row-major order, which must be that of memory
    for (Tensor* x : {&left, &right, &out}) *x = channels_last(*x);
  }
  kernel(f, left, right, out);
}

void fill(const Tensor& out, double value) { map_into(out, fn::Fill{value}, out, out); }
void copy_into(const Tensor& out, const Tensor& x) { map_into(out, fn::Copy{}, x, x); }

Tensor clone(const Tensor& x) {
  const Tensor copy(x.shape(), x.options());
  copy_into(copy, x);
  return copy;
}

Tensor contiguous(const Tensor& x) { return x.is_contiguous() ? x.detach() : clone(x); }
Tensor contiguous_rows(const Tensor& x) { return as_rows(contiguous(x)); }

Tensor convert(const Tensor& x, Options options) {
  if (x.options() == options) return x.detach();
  const Tensor packed = contiguous(x);
  return transfer(options.dtype == x.dtype() ? packed : convert_on_host(packed, options.dtype),
                  options.device);
}

void upload(Tensor& out, const Tensor& x) {
  const Scoped running(in_kernel, true);
  const int64_t bytes = x.numel() * size_of(x.dtype());
  void* to = out.mutable_address();
  detail::run_timed("upload", out.device(), {&x}, [&] { backend(out).upload(to, x.address(), bytes); });
}

Tensor concat(const std::vector<Tensor>& parts, int axis) {
  if (parts.empty()) throw ShapeError("concat: there is nothing to join");
  const Tensor& first = parts[0];
  checked_axis("concat", first, axis);
  int64_t total = 0;
  for (const Tensor& part : parts) {
    require_same_options("concat", {first, part});
    if (part.rank() != first.rank() || part.shape().with(axis, 0) != first.shape().with(axis, 0)) {
      throw ShapeError("concat: ", first.shape(), " and ", part.shape(), " may differ only in axis ", axis);
    }
    total += part.size(axis);
  }
  Tensor joined(first.shape().with(axis, total), first.options());
  if (!on_host(first.device()) && parts.size() <= kMostJoined && joined.numel() > 0 &&
      std::ranges::all_of(parts, &Tensor::is_contiguous)) {
    const int64_t rows = first.shape().first(first.shape().axis(axis)).numel();
    std::vector<Tensor> matrices = parts;
    for (Tensor& part : matrices) part = reshape(part, {rows, part.numel() / rows});
    Tensor out = reshape(joined, {rows, -1});
    dispatch::join(matrices, out);
    return joined;
  }
  int64_t start = 0;
  for (const Tensor& part : parts) {
    copy_into(slice(joined, axis, start, part.size(axis)), part);
    start += part.size(axis);
  }
  return joined;
}

Tensor take_along(const Tensor& x, const Tensor& indices, int axis) {
  Tensor out = around_axis(Tensor(indices.shape(), x.options()), axis);
  dispatch::take_along(around_axis(x, axis), around_axis(indices, axis), out);
  return reshape(out, indices.shape());
}

void scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis) {
  Tensor totals = around_axis(x, axis);
  dispatch::scatter_add(around_axis(values, axis), around_axis(indices, axis), totals);
}

Tensor random(const fn::Random& f, RandomKey key, const Tensor& x) {
  const Shape by_sample = x.rank() == 0 ? Shape{1, 1} : Shape{x.size(0), x.shape().from(1).numel()};
  Tensor out(by_sample, x.options());
  dispatch::random(f, key, reshape(contiguous(x), by_sample), out);
  return reshape(out, x.shape());
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x.detach();
  if (broadcast_shapes("sum_to", x.shape(), shape) != x.shape()) {
    throw ShapeError("sum_to: ", x.shape(), " is not a broadcast of ", shape);
  }
  const int added = x.rank() - shape.rank();
  const auto stretched = [&](int axis) { return axis < added || shape[axis - added] == 1; };

  // One pass for each run of neighbouring stretched axes, seen as [outer, n, inner].
  Tensor partial = contiguous(x);
  int64_t outer = 1;
  for (int axis = 0; axis < x.rank();) {
    int64_t n = 1;
    for (; axis < x.rank() && stretched(axis); ++axis) n *= x.size(axis);
    if (n != 1) {
      const int64_t inner = x.shape().from(axis).numel();
      Tensor sums({outer, inner}, x.options());
      dispatch::sum(reshape(partial, {outer, n, inner}), sums);
      partial = sums;
    }
    for (; axis < x.rank() && !stretched(axis); ++axis) outer *= x.size(axis);
  }
  return reshape(partial, shape);
}

void gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  count_work("gemm", 2.0 * static_cast<double>(c.numel() * a.size(2)));
  dispatch::gemm(a, b, bias, c);
}

Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& bias) {
  require_alike("matmul", {a, b, bias.defined() ? bias : a});
  if (a.rank() < 2 || b.rank() < 2 || a.size(-1) != b.size(-2)) {
    throw ShapeError("matmul: cannot multiply ", a.shape(), " by ", b.shape(),
                     ". The shapes must be [..., M, K] and [..., K, N].");
  }
  const Shape batch =
      broadcast_shapes("matmul", a.shape().first(a.rank() - 2), b.shape().first(b.rank() - 2));
  const auto batched = [&](int64_t rows, int64_t cols) {
    Shape shape = batch;
    shape.push_back(rows);
    shape.push_back(cols);
    return shape;
  };
  const auto as_matrices = [&](const Tensor& x) {
    return reshape(expand(x, batched(x.size(-2), x.size(-1))), {batch.numel(), x.size(-2), x.size(-1)});
  };

  Tensor c({batch.numel(), a.size(-2), b.size(-1)}, a.options());
  if (c.numel() > 0 && a.size(-1) > 0) {
    gemm(as_matrices(a), as_matrices(b), bias.defined() ? contiguous(bias) : bias, c);
  } else {
    copy_into(c, bias.defined() ? bias : zeros({}, c.options()));
  }
  return reshape(c, batched(a.size(-2), b.size(-1)));
}

void adam(std::vector<Update<AdamStep>>& updates) { update(dispatch::adam, updates); }
void sgd(std::vector<Update<SgdStep>>& updates) { update(dispatch::sgd, updates); }

Tensor as_operand(const Tensor& x) {
  return precision_of(x) == Precision::bf16 ? map(fn::ToBfloat16{}, x) : x;
}

}  // namespace fg::kernels
