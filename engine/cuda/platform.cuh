// Every .cu file is compiled twice: by nvcc into fg::cuda, and by the host compiler into fg::emu.
// This is the only place where the two differ.
//
// A kernel reaches memory through Span<T>, takes its shared arrays from a SharedMemory, and is started by
// launch<kernel>(grid, block, shared_bytes, arguments...) on the current stream.
#pragma once

#include "engine/error.h"

#ifdef __CUDACC__
#include <cuda_runtime.h>
#define FG_GPU cuda
#else
#include "engine/emu/cuda.h"
#define FG_GPU emu
#endif

namespace fg::FG_GPU {

cudaStream_t current_stream();

inline void check(cudaError_t status, const char* call) {
  if (status != cudaSuccess) throw KernelError(call, ": ", cudaGetErrorString(status));
}

#ifdef __CUDACC__

template <class T>
class Span {
 public:
  Span() = default;
  __host__ __device__ Span(T* data, int64_t /*size*/) : data_(data) {}

  __host__ __device__ explicit operator bool() const { return data_ != nullptr; }
  __host__ __device__ T& operator[](int64_t index) const { return data_[index]; }
  __host__ __device__ Span operator+(int64_t offset) const { return {data_ + offset, 0}; }
  template <class U>
  __host__ __device__ Span<U> as() const {
    return {reinterpret_cast<U*>(data_), 0};
  }

 private:
  T* data_ = nullptr;
};

class SharedMemory {
 public:
  template <class T>
  __device__ Span<T> take(int64_t count) {
    extern __shared__ __align__(16) char shared_bytes[];
    T* array = reinterpret_cast<T*>(shared_bytes + used_);
    used_ += (count * sizeof(T) + 15) / 16 * 16;
    return {array, count};
  }

 private:
  size_t used_ = 0;
};

template <auto Kernel>
void allow_shared_bytes(size_t bytes) {
  check(cudaFuncSetAttribute(Kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(bytes)),
        "cudaFuncSetAttribute");
}

template <auto Kernel, class... Args>
void launch(dim3 grid, dim3 block, size_t shared_bytes, const Args&... args) {
  Kernel<<<grid, block, shared_bytes, current_stream()>>>(args...);
  check(cudaGetLastError(), __PRETTY_FUNCTION__);
}

#endif

}  // namespace fg::FG_GPU
