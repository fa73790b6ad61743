// A quad is four neighbours in a row. In float32 they move in one load or store of 16 bytes.
#pragma once

#include "engine/cuda/common.cuh"

namespace fg::FG_GPU {

template <class T>
struct alignas(4 * sizeof(T) < 16 ? 4 * sizeof(T) : 16) Quad {
  T value[4];
};

inline bool starts_a_quad(const Tensor& x) { return reinterpret_cast<uintptr_t>(x.address()) % 16 == 0; }

template <class T>
__device__ Quad<T>& quad_at(T* first) {
  return *reinterpret_cast<Quad<T>*>(first);
}
template <class T>
__device__ const Quad<T>& quad_at(const T* first) {
  return *reinterpret_cast<const Quad<T>*>(first);
}

template <class T>
__device__ Quad<T> load_quad(const T* x, int64_t quad) {
  return reinterpret_cast<const Quad<T>*>(x)[quad];
}

}  // namespace fg::FG_GPU
