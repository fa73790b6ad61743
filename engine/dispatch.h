// A kernel is a loop over elements with a version for each device. Calling it runs the version for the device
// of its last argument, which is an output that the caller has allocated:
//   constexpr Kernel<void(const Tensor&, Tensor&)> kCube{.name = "cube", .reference = cube_reference};
//   kCube(x, y);
#pragma once

#include <functional>
#include <tuple>

#include "engine/tensor.h"

namespace fg {
namespace detail {

inline thread_local bool in_kernel = false;

// The one hook for profiling (profile.cpp). Arguments that are not tensors are given as null.
bool profiling();
void run_timed(const char* name, Device device, std::initializer_list<const Tensor*> arguments,
               const std::function<void()>& kernel);

inline const Tensor* if_tensor(const Tensor& x) { return &x; }
inline const Tensor* if_tensor(const auto&) { return nullptr; }

}  // namespace detail

template <class Signature>
struct Kernel;

template <class... Arguments>
struct Kernel<void(Arguments...)> {
  using Function = void (*)(Arguments...);

  const char* name;
  Function reference;        // the plain version, which the others are tested against
  Function cpu = reference;  // the tuned one, if there is one
  Function emu = nullptr, cuda = nullptr;

  void operator()(Arguments... arguments) const {
    const Tensor& output = std::get<sizeof...(Arguments) - 1>(std::tie(arguments...));
    run_on(output.device(), arguments...);
  }

  void run_on(Device device, Arguments... arguments) const {
    const Function versions[] = {cpu, reference, emu, cuda};  // in the order of Device
    const Function version = versions[static_cast<int>(device)];
    if (version == nullptr) throw Error(name, ": this kernel has no version for the device ", device);
    const detail::Scoped running(detail::in_kernel, true);
    if (!detail::profiling()) return version(arguments...);
    detail::run_timed(name, device, {detail::if_tensor(arguments)...}, [&] { version(arguments...); });
  }
};

// Calls `body`, a lambda [&]<class T>() {...}, with the C++ type of x's elements: float or double.
template <class Body>
void with_element_type(const Tensor& x, const Body& body) {
  if (x.dtype() == DType::int64) {
    throw ShapeError("this op does not take int64. Convert the tensor with to().");
  }
  if (x.dtype() == DType::float32) return body.template operator()<float>();
  body.template operator()<double>();
}

// The same, for a kernel that also takes int64_t.
template <class Body>
void with_any_type(const Tensor& x, const Body& body) {
  if (x.dtype() == DType::int64) return body.template operator()<int64_t>();
  with_element_type(x, body);
}

}  // namespace fg
