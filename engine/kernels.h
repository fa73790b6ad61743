// The general primitives: they broadcast, allocate their result and call the device.
// Nothing in `kernels` is recorded on the tape. Backward passes are written with them.
#pragma once

#include <initializer_list>

#include "engine/backend.h"
#include "engine/elementwise.h"
#include "engine/formulas.h"
#include "engine/philox.h"

namespace fg {

// Row-major strides: [2, 3, 4] gives [12, 4, 1].
Shape contiguous_strides(const Shape& shape);

// NumPy's rule: align the last axes, and stretch axes of size 1. `op` names the caller in the error.
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);

// B samples, H heads, N queries, M keys, width D. q, k and v may have any strides.
struct AttentionInputs {
  Tensor q;     // [B, N, D]
  Tensor k, v;  // [B, M, D]
  int64_t heads;
  bool causal;    // query i sees the keys up to i
  fn::Drop drop;  // on the probabilities, as a random tensor [B, H N M] with this key
  RandomKey key;
  Tensor mask;  // [B, H, N, M] with any strides, or undefined

  int64_t head_width() const { return q.size(2) / heads; }
  double scale() const { return 1 / std::sqrt(head_width()); }
};

// Dropout within another kernel, as on a random tensor [samples, sample_size] with this key.
struct DropMask {
  fn::Drop drop;
  RandomKey key;
  int64_t sample_size;
};

inline constexpr int kMostJoined = 4;  // tensors that a GPU concatenates in one launch

// One parameter's part in an optimiser step. All its tensors have one shape.
template <class Step>
struct Update {
  Step step;
  Tensor gradient, weight;
  std::array<Tensor, Step::kSlots> slots;
};

inline Error bad_index(const char* op, int64_t index, int64_t count) {
  return Error(op, ": the index ", index, " is out of range. There are ", count,
               " to choose from, counted from 0.");
}

// Calls `body`, a lambda [&]<class T>(auto f) {...}, with the type of x's elements and the variant's
// function.
template <class Variant, class Body>
void with_function(const Variant& function, const Tensor& x, const Body& body) {
  const auto for_function = [&]<class F>(F f) {
    const auto for_type = [&]<class T>() { body.template operator()<T>(f); };
    if constexpr (fn::kTakesIntegers<F>) {
      with_any_type(x, for_type);
    } else {
      with_element_type(x, for_type);
    }
  };
  std::visit(for_function, function);
}

inline Precision precision_of(const Tensor& x) {
  return x.dtype() == DType::float32 ? precision() : Precision::fp32;
}

}  // namespace fg

namespace fg::kernels {

// ---- Views (views.cpp): a new shape and strides over the same elements

Tensor transpose(const Tensor& x, int axis_a, int axis_b);
Tensor slice(const Tensor& x, int axis, int64_t start, int64_t length);

// Broadcasts: a stretched axis gets stride 0.
Tensor expand(const Tensor& x, const Shape& shape);

// One size may be -1. Copies only if no strides can express the new shape.
Tensor reshape(const Tensor& x, Shape shape);

// [..., n] as [rows, n].
Tensor as_rows(const Tensor& x);

// [N, C, ...] as [N, ..., C].
Tensor channels_last(const Tensor& x);

// Images [N, C, ...] as a contiguous [pixels, C], which is a copy unless they are stored that way already.
// And back, as a view of the given shape.
Tensor as_pixels(const Tensor& images);
Tensor as_images(const Tensor& pixels, const Shape& shape);

// ---- The rest (kernels.cpp)

// These throw in the name of `op`, which is what the user called.
using Tensors = std::initializer_list<std::reference_wrapper<const Tensor>>;
void require_same_options(const char* op, Tensors tensors);  // all defined, of one type and on one device
void require_alike(const char* op, Tensors tensors);         // the same, and that type is not int64
void require_int64_range(const char* op, double value);
int checked_axis(const char* op, const Tensor& x, int axis);  // -1 becomes the last

// Throws unless `indices` are int64, on `device`, and from `least` to count - 1.
// A GPU, and emu, report a bad index when the host next waits for them.
void require_indices(const char* op, const Tensor& indices, Device device, int64_t count, int64_t least = 0);

// The result is contiguous, except that images with their channels last in memory stay so.
Tensor map(const fn::Map& f, const Tensor& x);
Tensor map(const fn::Map& f, const Tensor& a, const Tensor& b);
void map_into(Tensor out, const fn::Map& f, const Tensor& a, const Tensor& b);  // out may be a or b

void fill(const Tensor& out, double value);
void copy_into(const Tensor& out, const Tensor& x);
Tensor clone(const Tensor& x);
Tensor contiguous(const Tensor& x);       // copies only if it must
Tensor contiguous_rows(const Tensor& x);  // [..., n] as a contiguous [rows, n]
Tensor convert(const Tensor& x, Options options);
void upload(Tensor& out, const Tensor& x);  // from the host. Both are contiguous, and of one size and type
Tensor concat(const std::vector<Tensor>& parts, int axis);

// out[.., i, ..] = x[.., indices[.., i, ..], ..] along an axis that is not negative, and its reverse, which
// adds to a contiguous x. The other axes have equal sizes. An index outside x reads 0 and adds nothing.
Tensor take_along(const Tensor& x, const Tensor& indices, int axis);
void scatter_add(const Tensor& x, const Tensor& indices, const Tensor& values, int axis);

// Axis 0 of x counts samples.
Tensor random(const fn::Random& f, RandomKey key, const Tensor& x);

// The reverse of broadcasting: sums over the axes that expanding `shape` to x's shape would stretch.
Tensor sum_to(const Tensor& x, const Shape& shape);

// a [..., M, K] times b [..., K, N], plus a bias [N] if it is defined. The leading axes broadcast.
Tensor matmul(const Tensor& a, const Tensor& b, const Tensor& bias = {});

// The same for exactly [B, M, K] and [B, K, N], none of them 0, into c. On the CPU, c's rows may lie apart.
void gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c);

// One optimiser step, in place, for one or more parameters of one type and device.
void adam(std::vector<Update<AdamStep>>& updates);
void sgd(std::vector<Update<SgdStep>>& updates);

// An operand of a product, with the values that the precision leaves it.
Tensor as_operand(const Tensor& x);

}  // namespace fg::kernels
