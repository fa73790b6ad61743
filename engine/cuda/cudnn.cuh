#pragma once

#include "engine/cuda/platform.cuh"
#include "engine/patches.h"
#include "engine/tensor.h"

namespace fg::FG_GPU {

// Returns false if cuDNN does not take this convolution.
bool cudnn_conv(const Patches& patches, const Tensor& x, const Tensor& weight, Tensor& y);

}  // namespace fg::FG_GPU
