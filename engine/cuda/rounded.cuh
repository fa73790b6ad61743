// In bfloat16, cuBLAS multiplies rounded copies of its operands. A copy stays with the tensor's storage until
// that is written, so one cast serves the forward product and both backward ones. And a kernel whose result
// is bound for a product writes the copy as it goes, which needs no cast at all.
#pragma once

#include "engine/bfloat16.h"
#include "engine/cuda/quad.cuh"

namespace fg::FG_GPU {

// The copy of x, which has x's strides. It is cast first if it is out of date.
const uint16_t* read_rounded(const Tensor& x);

// For a kernel that is about to write x, and will write the copy too. Null if products need none, or if x
// does not start its storage.
uint16_t* write_rounded(Tensor& x);

template <class T>
__device__ void store_rounded(uint16_t* rounded, int64_t quad, const Quad<T>& four) {
  Quad<uint16_t> bits;
  for (int j = 0; j < 4; ++j) {
    bits.value[j] = static_cast<uint16_t>(bfloat16_bits(static_cast<float>(four.value[j])));
  }
  reinterpret_cast<Quad<uint16_t>*>(rounded)[quad] = bits;
}

// Where a kernel writes a contiguous result, and perhaps its copy.
template <class T>
struct Result {
  Result(Tensor& x, bool for_product)
      : values(write<T>(x)), rounded(for_product ? write_rounded(x) : nullptr) {}

  __device__ void store(int64_t i, T value) const {
    values[i] = value;
    if (rounded != nullptr) rounded[i] = static_cast<uint16_t>(bfloat16_bits(static_cast<float>(value)));
  }
  __device__ void store_quad(int64_t quad, const Quad<T>& four) const {
    reinterpret_cast<Quad<T>*>(values)[quad] = four;
    if (rounded != nullptr) store_rounded(rounded, quad, four);
  }

  T* values;
  uint16_t* rounded;
};

}  // namespace fg::FG_GPU
