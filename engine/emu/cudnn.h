// Stand-ins for the cuDNN calls that we make, so that the real call site runs on the emulator.
#pragma once

#include <cstdint>

#include "engine/emu/include/emu/runtime.h"

#define CUDNN_MAJOR 9

namespace fg::emu {

enum cudnnStatus_t { CUDNN_STATUS_SUCCESS = 0, CUDNN_STATUS_BAD_PARAM = 2000 };
enum cudnnDataType_t { CUDNN_DATA_FLOAT, CUDNN_DATA_DOUBLE };
enum cudnnTensorFormat_t { CUDNN_TENSOR_NCHW, CUDNN_TENSOR_NHWC };
enum cudnnConvolutionMode_t { CUDNN_CROSS_CORRELATION = 1 };
enum cudnnMathType_t { CUDNN_DEFAULT_MATH = 0, CUDNN_FMA_MATH = 3 };
enum cudnnConvolutionFwdAlgo_t { CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM };

struct Planes {
  cudnnDataType_t type;
  cudnnTensorFormat_t format;
  int64_t n, c, h, w;

  int64_t at(int64_t image, int64_t channel, int64_t row, int64_t col) const {
    return format == CUDNN_TENSOR_NCHW ? ((image * c + channel) * h + row) * w + col
                                       : ((image * h + row) * w + col) * c + channel;
  }
};
struct Convolution {
  int pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w;
  int groups = 1;
};
using cudnnHandle_t = cudaStream_t*;
using cudnnTensorDescriptor_t = Planes*;
using cudnnFilterDescriptor_t = Planes*;
using cudnnConvolutionDescriptor_t = Convolution*;

template <class Descriptor>
cudnnStatus_t create_descriptor(Descriptor** made) {
  *made = new Descriptor{};
  return CUDNN_STATUS_SUCCESS;
}
inline constexpr auto& cudnnCreateTensorDescriptor = create_descriptor<Planes>;
inline constexpr auto& cudnnCreateFilterDescriptor = create_descriptor<Planes>;
inline constexpr auto& cudnnCreateConvolutionDescriptor = create_descriptor<Convolution>;

inline cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  static cudaStream_t stream = nullptr;
  *handle = &stream;
  return CUDNN_STATUS_SUCCESS;
}
inline cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  *handle = stream;
  return CUDNN_STATUS_SUCCESS;
}
inline cudnnStatus_t cudnnSetConvolutionGroupCount(Convolution* convolution, int groups) {
  convolution->groups = groups;
  return groups > 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}
inline cudnnStatus_t cudnnSetConvolutionMathType(Convolution*, cudnnMathType_t) {
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnSetTensor4dDescriptor(Planes* tensor, cudnnTensorFormat_t format, cudnnDataType_t type,
                                         int n, int c, int h, int w);
cudnnStatus_t cudnnSetFilter4dDescriptor(Planes* filter, cudnnDataType_t type, cudnnTensorFormat_t format,
                                         int k, int c, int h, int w);
cudnnStatus_t cudnnSetConvolution2dDescriptor(Convolution* convolution, int pad_h, int pad_w, int stride_h,
                                              int stride_w, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t mode, cudnnDataType_t type);

inline cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t, const Planes*, const Planes*,
                                                             const Convolution*, const Planes*,
                                                             cudnnConvolutionFwdAlgo_t, size_t* bytes) {
  *bytes = 0;
  return CUDNN_STATUS_SUCCESS;
}

// y = alpha (x correlated with w) + beta y. alpha and beta have the type of the elements.
cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, const Planes* x_shape,
                                      const void* x, const Planes* w_shape, const void* w,
                                      const Convolution* convolution, cudnnConvolutionFwdAlgo_t algorithm,
                                      void* workspace, size_t workspace_bytes, const void* beta,
                                      const Planes* y_shape, void* y);

}  // namespace fg::emu
