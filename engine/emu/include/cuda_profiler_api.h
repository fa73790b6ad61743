#pragma once

#include "cuda_runtime.h"

inline namespace __emu_api {
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }
}  // namespace __emu_api
