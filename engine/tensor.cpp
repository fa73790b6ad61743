#include "engine/tensor.h"

#include <numeric>
#include <ostream>

#include "engine/kernels.h"
#include "engine/storage.h"

namespace fg {

std::ostream& operator<<(std::ostream& out, DType dtype) {
  return out << std::array{"float32", "float64", "int64"}[static_cast<int>(dtype)];
}

Tensor::Tensor(const Shape& shape, Options options)
    : storage_(std::make_shared<Storage>(options.device, shape.numel() * size_of(options.dtype))),
      shape_(shape),
      strides_(contiguous_strides(shape)),
      options_(options) {}

bool Tensor::is_contiguous() const {
  const Shape expected = contiguous_strides(shape_);
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape_[axis] > 1 && strides_[axis] != expected[axis]) return numel() == 0;
  }
  return true;
}

Tensor Tensor::detach() const { return view(shape_, strides_); }

std::vector<double> Tensor::values() const {
  const Tensor host = kernels::contiguous(kernels::convert(*this, {DType::float64, Device::cpu}));
  return {host.data<double>(), host.data<double>() + numel()};
}

double Tensor::item() const {
  if (numel() != 1) throw ShapeError("item: a tensor of shape ", shape_, " is not one number");
  return values()[0];
}

const void* Tensor::address() const {
  if (!defined()) throw Error("an undefined tensor was used where its elements are needed");
  return storage_->address() + offset_ * size_of(dtype());
}

void* Tensor::mutable_address() {
  void* first = const_cast<void*>(address());
  storage_->mark_written();
  if (!detail::in_kernel) storage_->mark_exposed();
  return first;
}

int64_t Tensor::extent() const {
  if (numel() == 0) return 0;
  int64_t last = 0;
  for (int axis = 0; axis < rank(); ++axis) last += (shape_[axis] - 1) * strides_[axis];
  return last + 1;
}

Tensor Tensor::view(const Shape& shape, const Shape& strides, int64_t skip) const {
  Tensor result;
  result.storage_ = storage_;
  result.offset_ = offset_ + skip;
  result.shape_ = shape;
  result.strides_ = strides;
  result.options_ = options_;
  return result;
}

void Tensor::require_host_access(DType dtype) const {
  if (!on_host(device())) {
    throw KernelError("host code cannot read or write the memory of ", device(),
                      ". Copy the tensor first, with to() or values().");
  }
  if (dtype != this->dtype()) throw ShapeError("a ", this->dtype(), " tensor was accessed as ", dtype);
}

Tensor full(const Shape& shape, double value, Options options) {
  if (options.dtype == DType::int64) kernels::require_int64_range("full", value);
  Tensor result(shape, options);
  kernels::fill(result, value);
  return result;
}

Tensor detail::host_tensor_for(const Shape& shape, size_t values, DType dtype) {
  if (static_cast<int64_t>(values) != shape.numel()) {
    throw ShapeError("from_values: shape ", shape, " needs ", shape.numel(), " values, not ", values);
  }
  return {shape, {dtype, Device::cpu}};
}

Tensor from_values(const Shape& shape, const std::vector<double>& values, Options options) {
  Tensor host = host_tensor_for(shape, values.size(), DType::float64);
  std::copy(values.begin(), values.end(), host.mutable_data<double>());
  return kernels::convert(host, options);
}

Tensor arange(int64_t n, const Conversion& change) {
  if (n < 0) throw ShapeError("arange: cannot count up to ", n);
  Tensor host({n}, {DType::int64, Device::cpu});
  std::iota(host.mutable_data<int64_t>(), host.mutable_data<int64_t>() + n, int64_t{0});
  return kernels::convert(host, host.options().with(change));
}

std::ostream& operator<<(std::ostream& out, const Tensor& x) {
  if (!x.defined()) return out << "undefined tensor";
  constexpr int64_t kShown = 12;
  const Tensor host = kernels::contiguous(kernels::convert(x, {x.dtype(), Device::cpu}));
  out << x.dtype() << ' ' << x.shape() << " on " << x.device() << " {";
  with_any_type(host, [&]<class T>() {
    for (int64_t i = 0; i < std::min(x.numel(), kShown); ++i) out << (i > 0 ? ", " : "") << host.data<T>()[i];
  });
  return out << (x.numel() > kShown ? ", ...}" : "}");
}

}  // namespace fg
