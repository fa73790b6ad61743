#pragma once

#include <cstdint>

// Marks a function that both CPU loops and CUDA kernels call. It is always inlined, so that on the CPU it
// takes on the instruction set of the loop around it.
#ifdef __CUDACC__
#define FG_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define FG_HOST_DEVICE inline __attribute__((always_inline))
#endif

namespace fg {

FG_HOST_DEVICE constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Unlike std::isnan, this takes integers in a CUDA kernel too.
template <class T>
FG_HOST_DEVICE constexpr bool is_nan(T x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

}  // namespace fg
