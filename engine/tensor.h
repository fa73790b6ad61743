// A tensor is a cheap handle: storage, shape, strides and type. Copies and views share the elements.
// Element [i, j, ...] is at offset + i * strides[0] + j * strides[1] + ...
#pragma once

#include <concepts>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "engine/device.h"
#include "engine/error.h"
#include "engine/scoped.h"
#include "engine/shape.h"

namespace fg {

enum class DType { float32, float64, int64 };  // int64 is for indices and labels, and takes no gradient

std::ostream& operator<<(std::ostream& out, DType dtype);
inline int64_t size_of(DType dtype) { return dtype == DType::float32 ? 4 : 8; }

// What `to` is to change. A field that is not given stays as it is.
struct Conversion {
  std::optional<DType> dtype = {};
  std::optional<Device> device = {};
};

struct Options {
  DType dtype = DType::float32;
  Device device = Device::cpu;

  bool operator==(const Options&) const = default;
  operator Conversion() const { return {dtype, device}; }
  Options with(const Conversion& change) const {
    return {change.dtype.value_or(dtype), change.device.value_or(device)};
  }
};

namespace detail {

template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_const_t<T>;
  static_assert(
      std::is_same_v<Plain, float> || std::is_same_v<Plain, double> || std::is_same_v<Plain, int64_t>,
      "use float, double or int64_t");
  if (std::is_same_v<Plain, int64_t>) return DType::int64;
  return std::is_same_v<Plain, float> ? DType::float32 : DType::float64;
}

class Storage;
struct Node;

// Which output of which op on the tape a tensor is. The engine carries it; only autograd reads it.
struct Origin {
  std::shared_ptr<Node> node;
  int output = 0;
};

}  // namespace detail

class Tensor {
 public:
  Tensor() = default;                           // undefined: stands for "no tensor"
  Tensor(const Shape& shape, Options options);  // contiguous, with its elements not yet written

  bool defined() const { return storage_ != nullptr; }
  const Shape& shape() const { return shape_; }
  const Shape& strides() const { return strides_; }
  int rank() const { return shape_.rank(); }
  int64_t size(int axis) const { return shape_[shape_.axis(axis)]; }
  int64_t stride(int axis) const { return strides_[shape_.axis(axis)]; }
  int64_t numel() const { return shape_.numel(); }
  Options options() const { return options_; }
  DType dtype() const { return options_.dtype; }
  Device device() const { return options_.device; }
  bool is_contiguous() const;
  bool requires_grad() const { return origin_.node != nullptr; }

  Tensor detach() const;  // the same elements, off the tape

  // These are ops (autograd/shape_ops.cpp), so the gradient flows back. They copy only if they must.
  // A number becomes int64 by losing its fraction, and one that int64 cannot hold is an Error.
  Tensor to(const Conversion& change) const;
  template <std::same_as<DType> Type>  // a template, so that to({DType::float64}) is the call above
  Tensor to(Type dtype) const {
    return to({.dtype = dtype});
  }
  Tensor to(Device device) const { return to({.device = device}); }
  Tensor to(std::nullptr_t) const = delete;  // to({}) could mean "no change", or "float32 on the CPU"
  Tensor contiguous() const;                 // the elements side by side, in row-major order

  // The elements on the host, in row-major order. An int64 beyond 2^53 is rounded: data<int64_t>() is exact.
  std::vector<double> values() const;
  double item() const;

  // The first element of a host tensor, to be indexed by its strides.
  template <class T>
  const T* data() const {
    require_host_access(detail::dtype_of<T>());
    return static_cast<const T*>(address());
  }
  template <class T>
  T* mutable_data() {
    require_host_access(detail::dtype_of<T>());
    return static_cast<T*>(mutable_address());
  }

  // Internal, for kernels and the tape.
  const void* address() const;
  void* mutable_address();  // counts as a write
  int64_t extent() const;   // elements from the first to just past the last
  Tensor view(const Shape& shape, const Shape& strides, int64_t skip = 0) const;
  const std::shared_ptr<detail::Storage>& storage() const { return storage_; }
  const detail::Origin& origin() const { return origin_; }
  void set_origin(detail::Origin origin) {
    if (dtype() != DType::int64) origin_ = std::move(origin);  // int64 is never on the tape
  }

 private:
  void require_host_access(DType dtype) const;

  std::shared_ptr<detail::Storage> storage_;
  int64_t offset_ = 0;
  Shape shape_, strides_;
  Options options_;
  detail::Origin origin_;
};

namespace detail {
Tensor host_tensor_for(const Shape& shape, size_t values, DType dtype);  // throws unless they fill it
}

using TensorMap = std::map<std::string, Tensor>;

Tensor full(const Shape& shape, double value, Options options = {});
inline Tensor zeros(const Shape& shape, Options options = {}) { return full(shape, 0, options); }
inline Tensor ones(const Shape& shape, Options options = {}) { return full(shape, 1, options); }
Tensor from_values(const Shape& shape, const std::vector<double>& values, Options options = {});

// From integers, every one exactly. The result is int64 on the CPU, but for what `change` names.
template <std::integral Integer>
Tensor from_values(const Shape& shape, const std::vector<Integer>& values, const Conversion& change = {}) {
  Tensor x = detail::host_tensor_for(shape, values.size(), DType::int64);
  std::copy(values.begin(), values.end(), x.mutable_data<int64_t>());
  return x.to(change);
}

Tensor arange(int64_t n, const Conversion& change = {});  // 0 ... n - 1, likewise

// Prints the shape, the type, the device and the first values.
std::ostream& operator<<(std::ostream& out, const Tensor& x);

}  // namespace fg
