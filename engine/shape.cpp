#include "engine/shape.h"

#include <ostream>

#include "engine/kernels.h"

namespace fg {

Shape::Shape(std::initializer_list<int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

void Shape::push_back(int64_t size) {
  if (rank_ == kMaxRank) throw ShapeError("a tensor has at most ", kMaxRank, " axes");
  sizes_[rank_++] = size;
}

int Shape::axis(int axis) const {
  if (axis < -rank_ || axis >= rank_) throw ShapeError("a tensor of shape ", *this, " has no axis ", axis);
  return axis < 0 ? axis + rank_ : axis;
}

int64_t Shape::numel() const {
  constexpr int64_t kLimit = int64_t{1} << 48;  // far past any memory, and safe to multiply by a type's size
  int64_t count = 1;
  for (const int64_t size : *this) {
    if (size < 0) throw ShapeError("shape ", *this, " has a negative size");
    if (__builtin_mul_overflow(count, size, &count) || count > kLimit) {
      throw ShapeError("shape ", *this, " has more than 2^48 elements");
    }
  }
  return count;
}

Shape Shape::with(int axis, int64_t size) const {
  Shape changed = *this;
  changed[this->axis(axis)] = size;
  return changed;
}

Shape Shape::position_of(int64_t index) const {
  Shape position = *this;
  for (int axis = rank_ - 1; axis >= 0; --axis) {
    position[axis] = index % sizes_[axis];
    index /= sizes_[axis];
  }
  return position;
}

Shape Shape::first(int count) const {
  Shape part;
  for (int i = 0; i < count; ++i) part.push_back(sizes_[i]);
  return part;
}

Shape Shape::from(int axis) const {
  Shape part;
  for (int i = axis; i < rank_; ++i) part.push_back(sizes_[i]);
  return part;
}

std::ostream& operator<<(std::ostream& out, const Shape& shape) {
  out << '[';
  for (int axis = 0; axis < shape.rank(); ++axis) out << (axis > 0 ? ", " : "") << shape[axis];
  return out << ']';
}

Shape contiguous_strides(const Shape& shape) {
  // <lab 1 strides>
  Shape strides = shape;
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return strides;
  // </lab>
}

Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b) {
  // <lab 1 broadcast>
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int back = 1; back <= std::min(a.rank(), b.rank()); ++back) {
    const int64_t size_a = a[a.rank() - back], size_b = b[b.rank() - back];
    if (size_a != size_b && size_a != 1 && size_b != 1) {
      throw ShapeError(op, ": shapes ", a, " and ", b, " do not broadcast: axis ", -back, " has sizes ",
                       size_a, " and ", size_b, ". They must be equal, or one of them 1.");
    }
    result[result.rank() - back] = size_a == 1 ? size_b : size_a;
  }
  return result;
  // </lab>
}

}  // namespace fg
