// Through cuDNN if the build found it. Otherwise, and with GpuGemm::own or a lower precision, as a GEMM.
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
#define FG_CUDNN(name, ...) check_cudnn(FG_CALL(text("libcudnn.so.", CUDNN_MAJOR), name)(__VA_ARGS__), #name)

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

// The implicit GEMM takes every shape and needs no workspace. FMA_MATH keeps it from rounding to TF32.
template <class T>
void convolve(const Tensor& images, const Tensor& weight, Tensor& y) {
  static const Cudnn on;
  const int n = images.size(0), channels = images.size(1), height = images.size(2), width = images.size(3);
  const int filters = weight.size(0), p = weight.size(2);
  const cudnnDataType_t type = std::is_same_v<T, float> ? CUDNN_DATA_FLOAT : CUDNN_DATA_DOUBLE;
  FG_CUDNN(cudnnSetTensor4dDescriptor, on.x, CUDNN_TENSOR_NCHW, type, n, channels, height, width);
  FG_CUDNN(cudnnSetTensor4dDescriptor, on.y, CUDNN_TENSOR_NCHW, type, n, filters, height / p, width / p);
  FG_CUDNN(cudnnSetFilter4dDescriptor, on.w, type, CUDNN_TENSOR_NCHW, filters, channels, p, p);
  FG_CUDNN(cudnnSetConvolution2dDescriptor, on.convolution, 0, 0, p, p, 1, 1, CUDNN_CROSS_CORRELATION, type);
  FG_CUDNN(cudnnSetConvolutionMathType, on.convolution, CUDNN_FMA_MATH);

  Tensor planes({n, filters, y.size(1)}, y.options());
  const T one = 1, zero = 0;
  FG_CUDNN(cudnnConvolutionForward, on.handle, &one, on.x, images.address(), on.w, weight.address(),
           on.convolution, CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, nullptr, 0, &zero, on.y,
           planes.mutable_address());
  kernels::copy_into(y, kernels::transpose(planes, 1, 2));
}

}  // namespace
#endif

void patch_conv_gpu(const Tensor& images, const Tensor& weight, Tensor& y) {
#ifdef CUDNN_MAJOR
  if (gpu_gemm() == GpuGemm::cublas && precision_of(y) == Precision::fp32 &&
      std::max(images.numel(), y.numel()) <= INT32_MAX) {
    return with_element_type(y, [&]<class T>() { convolve<T>(images, weight, y); });
  }
#endif
  kernels::patch_conv_by_gemm(images, weight, y);
}

}  // namespace fg::FG_GPU
