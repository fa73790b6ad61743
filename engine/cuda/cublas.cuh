#pragma once

#include "engine/cuda/platform.cuh"
#include "engine/tensor.h"

namespace fg::FG_GPU {

// Backend::gemm through cuBLAS.
void cublas_gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c);

}  // namespace fg::FG_GPU
