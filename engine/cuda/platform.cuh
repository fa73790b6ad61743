// Every .cu file is compiled twice: by nvcc into fg::cuda, and by emucc into fg::emu.
#pragma once

#include <cuda_runtime.h>

#include "engine/error.h"

#ifndef __CUDACC__
#error "kernels need a CUDA compiler: build this file with emucc or nvcc, as a .cu file or with -x cu"
#endif

#ifdef __EMUCC__
#define FG_GPU emu
#else
#define FG_GPU cuda
#endif

namespace fg::FG_GPU {

// The stream of all our kernels. It takes turns with CUDA's default stream, so a launch may also name none,
// except in a step that is recorded as a graph.
cudaStream_t current_stream();

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw KernelError(call, ": ", cudaGetErrorString(status));
}

// A launch returns nothing, so this asks whether the GPU took it.
inline void check_launch(const char* kernel) { check(cudaGetLastError(), kernel); }

}  // namespace fg::FG_GPU
