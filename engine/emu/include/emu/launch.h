// What emucc turns launches, __shared__ and device variables into. Programs do not use it by name.
#pragma once

#include <new>
#include <type_traits>

#include "runtime.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
namespace __emu {

struct Launch {
  Launch(const char* name, dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr)
      : name(name), grid(grid), block(block), shared_bytes(shared_bytes), stream(stream) {}

  const char* name;  // as the launch spells it
  dim3 grid, block;
  size_t shared_bytes;
  cudaStream_t stream;
  const void* kernel = nullptr;  // unknown if the arguments choose it
};

// Each thread calls run(a copy of the bytes of `call`).
void launch(const Launch& launch, const void* call, size_t bytes, void (*run)(const void*));

template <class Call>
__attribute__((no_sanitize("thread"))) void run_thread(const void* call) {
  (*static_cast<const Call*>(call))();
}

// False, with a report, for a __device__ variable that the host uses as if its name were a pointer.
bool check_pointer(const char* call, const volatile void* pointer);

template <class T>
void check_argument(const Launch& where, const T& argument) {
  if constexpr (std::is_convertible_v<T, const volatile void*> && std::is_pointer_v<T>) {
    check_pointer(where.name, argument);
  }
}

// A thread gets the bytes of an object, and neither constructs nor destroys it. The destructor makes a call
// pass this as it would a T: by its address.
template <class T>
struct Bytes {
  explicit Bytes(const T& object) {
    __builtin_memcpy(bytes, (const void*)__builtin_addressof(object), sizeof(T));
  }
  ~Bytes() {}  // NOLINT(modernize-use-equals-default)
  alignas(T) char bytes[sizeof(T)];
};

// What a kernel gets for a parameter of type T.
template <class T>
auto as_argument(T& value) {
  if constexpr (std::is_reference_v<T>) {
    return __builtin_addressof(value);
  } else if constexpr (std::is_copy_constructible_v<T> && !std::is_trivially_copy_constructible_v<T>) {
    return Bytes<T>(value);
  } else {
    return value;
  }
}

template <class Kernel, class... Arguments>
void launch_with(const Launch& where, Kernel kernel, const Arguments&... arguments) {
  (check_argument(where, arguments), ...);
  const auto make = [&] {
    return [=]() __attribute__((no_sanitize("thread"))) { kernel(arguments...); };
  };
  using Call = decltype(make());
  alignas(Call) char bytes[sizeof(Call)] = {};  // zeros in the padding, so that a repeat has the same bytes
  launch(where, new (bytes) Call(make()), sizeof bytes, run_thread<Call>);
}

template <class... Arguments>
void launch_at(const Launch& where, const Arguments&... arguments) {
  launch_with(where, (void (*)(Arguments...))where.kernel, arguments...);
}

// For a kernel whose template arguments or overload follow from the arguments. `by_name` calls it.
template <class ByName>
struct DeducedLauncher {
  template <class... Arguments>
  auto operator()(Arguments... arguments) const -> decltype((*(ByName*)nullptr)(arguments...)) {
    launch_with(where, by_name, arguments...);
  }

  Launch where;
  ByName by_name;
};

// For a kernel whose parameters are known, so that the arguments are converted on the host as in any call.
template <class ByName, class... Parameters>
struct Launcher {
  void operator()(Parameters... arguments) const { launch_at(where, as_argument<Parameters>(arguments)...); }

  template <class... Arguments, class = std::enable_if_t<(sizeof...(Arguments) < sizeof...(Parameters))>>
  void operator()(Arguments... arguments) const {  // the rest have defaults
    DeducedLauncher<ByName>{where, by_name}(arguments...);
  }

  Launch where;
  ByName by_name;
};

struct AddressOf {
  template <class... Parameters>
  auto operator()(void (*kernel)(Parameters...)) const {
    return kernel;
  }
};

template <class ByName, class... Parameters>
Launcher<ByName, Parameters...> launcher_of(void (*kernel)(Parameters...), ByName by_name, Launch where) {
  where.kernel = reinterpret_cast<const void*>(kernel);
  return {where, by_name};
}

template <class PassKernel, class ByName>
auto launcher(PassKernel pass_kernel, ByName by_name, const Launch& where) {
  if constexpr (std::is_invocable_v<PassKernel, AddressOf>) {
    return launcher_of(pass_kernel(AddressOf{}), by_name, where);
  } else {
    return DeducedLauncher<ByName>{where, by_name};
  }
}

void enter_kernel(const char* name, unsigned most_threads = 1024, unsigned = 0, unsigned = 0);
void return_early();

void* shared_memory(const void* key, size_t bytes, const char* name);
void* dynamic_shared_memory();
void* device_variable(const void* initial, size_t bytes, const char* name, Space space);

template <class T>
T& device_variable(T& initial, const char* name, Space space) {
  return *static_cast<T*>(device_variable((const void*)&initial, sizeof(T), name, space));
}

void count_branch(bool taken);

#ifdef __CUDACC__
extern const __thread bool profiling asm("__emu_profiling");

__EMU_INLINE constexpr bool branch(bool taken) {
  if (!__builtin_is_constant_evaluated() && __builtin_expect(profiling, false)) count_branch(taken);
  return taken;
}

// A GPU shifts all of a number's bits out, where a CPU takes the count modulo the width. So 1 << n becomes
// 1 << Shift() << n.
struct Shift {};

template <class T>
struct Shifted {
  __EMU_INLINE constexpr T operator<<(uint64_t count) const {
    return count < 8 * sizeof(T) ? value << count : 0;
  }
  __EMU_INLINE constexpr T operator>>(uint64_t count) const {
    return count < 8 * sizeof(T) ? value >> count : value >> (8 * sizeof(T) - 1) >> 1;
  }
  T value;
};

template <class T>
__EMU_INLINE constexpr Shifted<T> operator<<(T value, Shift) {
  return {value};
}
template <class T>
__EMU_INLINE constexpr Shifted<T> operator>>(T value, Shift) {
  return {value};
}

// A use of these fails at compile time, unless it is in a function that is never called.
struct DeviceHeap {};
__attribute__((error("emucc cannot run inline PTX (asm)"))) void inline_ptx();
__attribute__((error("emucc cannot launch from a kernel (dynamic parallelism)"))) void launch_from_kernel();
__attribute__((error("emucc has no malloc in a kernel"))) void* device_malloc(size_t);
#endif

}  // namespace __emu

#ifdef __CUDACC__
__attribute__((error("emucc has no new in a kernel"))) void* operator new(size_t, __emu::DeviceHeap);
__attribute__((error("emucc has no new in a kernel"))) void* operator new[](size_t, __emu::DeviceHeap);
#endif
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
