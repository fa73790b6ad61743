// Numbers where they lie in a file, in the file's own type and order. They are converted as they are read.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

#include "engine/tensor.h"

namespace fg {

using Path = std::filesystem::path;

namespace detail {

// Read-only memory, and whatever keeps it alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

struct ElementType {
  std::string_view numpy_name, safetensors_name;
  int64_t size;
  void (*convert)(const char* from, int64_t step_bytes, int64_t count, float* to);
  // float64 and int64 keep their type in a tensor. This copies them in the machine's own byte order.
  DType dtype = DType::float32;
  void (*copy)(const char* from, int64_t step_bytes, int64_t count, void* to) = nullptr;
};

}  // namespace detail

class Array {
 public:
  // The elements fill `bytes` exactly, or it throws InputError.
  Array(detail::Bytes bytes, const detail::ElementType& type, const Shape& shape, bool column_major = false);
  // A view, with `strides` and `offset` in elements. It must lie within `bytes`.
  Array(detail::Bytes bytes, const detail::ElementType& type, const Shape& shape, const Shape& strides,
        int64_t offset);
  explicit Array(const Tensor& x);

  // A matrix whose rows come from a function. If they may be missing, `look_back` says what stands in for a
  // row: itself (0), one so many rows earlier, or zeros (-1).
  Array(int64_t rows, int64_t cols, std::function<void(int64_t row, float* to)> read,
        std::function<int64_t(int64_t row)> look_back = {});

  // Stands for an array that a file holds in a form that cannot be read. Files often hold more than is
  // wanted of them, so `reason` is thrown only when the array is used.
  static Array unreadable(const Shape& shape, const std::string& reason);
  void require_readable() const;

  bool is_boolean() const { return type_ != nullptr && type_->safetensors_name == "BOOL"; }
  const Shape& shape() const { return shape_; }
  Array transposed() const;                          // all axes reversed
  Array without(int axis, int64_t index = 0) const;  // the part at this index of the axis

  // On the CPU. It is float64 or int64 if the file's elements are, and otherwise float32.
  Tensor to_tensor() const;

  // Of a matrix.
  int64_t rows() const { return shape_[0]; }
  int64_t cols() const { return shape_[1]; }
  void read_row(int64_t row, float* to) const;
  std::vector<float> row(int64_t row) const;
  bool may_lack_rows() const { return look_back_ != nullptr; }
  int64_t look_back(int64_t row) const { return look_back_ ? look_back_(row) : 0; }

 private:
  template <class Visit>
  void for_each_line(int axis, int64_t offset, const Visit& visit) const;

  detail::Bytes bytes_;
  const detail::ElementType* type_ = nullptr;
  Shape shape_, strides_;
  std::string why_unreadable_;
  std::function<void(int64_t, float*)> read_;
  std::function<int64_t(int64_t)> look_back_;
};

// NumPy's .npy files.
Array read_npy(const Path& path);
void write_npy(const Path& path, const Tensor& x);  // in its own type

}  // namespace fg
