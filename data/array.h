// Numbers where they lie in a file, in the file's own type and order. They become float32 as they are read.
#pragma once

#include <span>

#include "data/files.h"
#include "engine/tensor.h"

namespace fg {

struct ElementType {
  std::string_view numpy_name, safetensors_name;
  int64_t size;
  void (*convert)(const char* from, int64_t step_bytes, int64_t count, float* to);
};

std::span<const ElementType> element_types();

class Array {
 public:
  // The elements fill `bytes` exactly, or it throws InputError.
  Array(Bytes bytes, const ElementType& type, const Shape& shape, bool column_major = false);
  explicit Array(const Tensor& x);

  const Shape& shape() const { return shape_; }
  Array transposed() const;       // all axes reversed
  Array without(int axis) const;  // an axis of size 1
  Tensor to_tensor() const;       // float32, on the CPU

  // Of a matrix.
  int64_t rows() const { return shape_[0]; }
  int64_t cols() const { return shape_[1]; }
  void read_row(int64_t row, float* to) const;

 private:
  void read_from(int axis, int64_t offset, float*& to) const;

  Bytes bytes_;
  const ElementType* type_;
  Shape shape_, strides_;
};

}  // namespace fg
