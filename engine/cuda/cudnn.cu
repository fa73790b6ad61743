// The forward pass of a convolution through cuDNN, if the build found its header and the machine has it.
#include "engine/cuda/cudnn.cuh"

#include "engine/cuda/common.cuh"
#include "engine/cuda/library.cuh"
#include "engine/kernels.h"

#ifdef __EMUCC__
#include "engine/emu/cudnn.h"
#elif __has_include(<cudnn.h>)
#include <cudnn.h>
#endif

namespace fg::FG_GPU {

#ifdef CUDNN_MAJOR
#define FG_CUDNN_LIBRARY text("libcudnn.so.", CUDNN_MAJOR)
#define FG_CUDNN(name, ...) check_cudnn(FG_CALL(FG_CUDNN_LIBRARY, name)(__VA_ARGS__), #name)

namespace {

void check_cudnn(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  throw KernelError(call, " failed with cuDNN status ", static_cast<int>(status));
}

// Made once, and described anew for each call.
struct Cudnn {
  Cudnn() {
    FG_CUDNN(cudnnCreate, &handle);
    FG_CUDNN(cudnnSetStream, handle, current_stream());
    FG_CUDNN(cudnnCreateTensorDescriptor, &x);
    FG_CUDNN(cudnnCreateTensorDescriptor, &y);
    FG_CUDNN(cudnnCreateFilterDescriptor, &w);
    FG_CUDNN(cudnnCreateConvolutionDescriptor, &convolution);
  }

  cudnnHandle_t handle;
  cudnnTensorDescriptor_t x, y;
  cudnnFilterDescriptor_t w;
  cudnnConvolutionDescriptor_t convolution;
};

}  // namespace

// The implicit GEMM takes every shape. With the channels last it has no float64.
bool cudnn_conv(const Patches& patches, const Tensor& x, const Tensor& weight, Tensor& y) {
  const bool fits =
      x.dtype() == DType::float32 && std::max({x.numel(), weight.numel(), y.numel()}) <= INT32_MAX;
  if (gpu_gemm() != GpuGemm::cublas || !fits) return false;

  static const bool installed = can_load(FG_CUDNN_LIBRARY);
  if (!installed) return false;
  static const Cudnn on;
  const Slide &down = patches.down, &across = patches.across;
  const int64_t images = x.size(0) / patches.inputs();
  const auto layout = CUDNN_TENSOR_NHWC;
  const auto type = CUDNN_DATA_FLOAT;
  FG_CUDNN(cudnnSetTensor4dDescriptor, on.x, layout, type, images, x.size(1), down.inputs, across.inputs);
  FG_CUDNN(cudnnSetTensor4dDescriptor, on.y, layout, type, images, y.size(1), down.outputs, across.outputs);
  FG_CUDNN(cudnnSetFilter4dDescriptor, on.w, type, layout, y.size(1), weight.size(2), down.size, across.size);
  FG_CUDNN(cudnnSetConvolution2dDescriptor, on.convolution, down.padding, across.padding, down.stride,
           across.stride, down.dilation, across.dilation, CUDNN_CROSS_CORRELATION, type);
  FG_CUDNN(cudnnSetConvolutionGroupCount, on.convolution, x.size(1) / weight.size(2));
  const bool allows_tf32 = precision() != Precision::fp32;
  FG_CUDNN(cudnnSetConvolutionMathType, on.convolution, allows_tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);

  const auto algorithm = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM;
  size_t bytes = 0;
  FG_CUDNN(cudnnGetConvolutionForwardWorkspaceSize, on.handle, on.x, on.w, on.convolution, on.y, algorithm,
           &bytes);
  Tensor workspace({ceil_div(static_cast<int64_t>(bytes), 4)}, x.options());
  const float one = 1, zero = 0;
  FG_CUDNN(cudnnConvolutionForward, on.handle, &one, on.x, x.address(), on.w, weight.address(),
           on.convolution, algorithm, workspace.mutable_address(), bytes, &zero, on.y, y.mutable_address());
  return true;
}
#else
bool cudnn_conv(const Patches&, const Tensor&, const Tensor&, Tensor&) { return false; }
#endif

}  // namespace fg::FG_GPU
