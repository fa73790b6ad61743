#include "engine/emu/cudnn.h"

#include <algorithm>

namespace fg::emu {
namespace {

template <class T>
T* planes_on_host(const void* data, const Planes& shape) {
  return static_cast<T*>(host_address("cuDNN", data, shape.n * shape.c * shape.h * shape.w * sizeof(T)));
}

template <class T>
void correlate(T alpha, const Planes& xs, const T* x, const Planes& ws, const T* w, const Convolution& by,
               T beta, const Planes& ys, T* y) {
  for (int64_t at = 0; at < ys.n * ys.c * ys.h * ys.w; ++at) {
    const int64_t col = at % ys.w, row = at / ys.w % ys.h, filter = at / (ys.w * ys.h) % ys.c,
                  image = at / (ys.w * ys.h * ys.c);
    const int64_t taps = ws.c * ws.h * ws.w;
    T total = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t i = row * by.stride_h - by.pad_h + tap / ws.w % ws.h * by.dilation_h;
      const int64_t j = col * by.stride_w - by.pad_w + tap % ws.w * by.dilation_w;
      if (i < 0 || i >= xs.h || j < 0 || j >= xs.w) continue;
      total += x[((image * xs.c + tap / (ws.w * ws.h)) * xs.h + i) * xs.w + j] * w[filter * taps + tap];
    }
    y[at] = alpha * total + (beta == 0 ? 0 : beta * y[at]);
  }
}

}  // namespace

cudnnStatus_t cudnnSetTensor4dDescriptor(Planes* tensor, cudnnTensorFormat_t, cudnnDataType_t type, int n,
                                         int c, int h, int w) {
  *tensor = {type, n, c, h, w};
  return std::min({n, c, h, w}) > 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(Planes* filter, cudnnDataType_t type, cudnnTensorFormat_t format,
                                         int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(filter, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(Convolution* convolution, int pad_h, int pad_w, int stride_h,
                                              int stride_w, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t, cudnnDataType_t) {
  *convolution = {pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w};
  return std::min({pad_h + 1, pad_w + 1, stride_h, stride_w, dilation_h, dilation_w}) > 0
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t, const void* alpha, const Planes* x_shape, const void* x,
                                      const Planes* w_shape, const void* w, const Convolution* convolution,
                                      cudnnConvolutionFwdAlgo_t, void*, size_t, const void* beta,
                                      const Planes* y_shape, void* y) {
  const Planes &xs = *x_shape, &ws = *w_shape, &ys = *y_shape;
  const Convolution& by = *convolution;
  if (xs.type != ws.type || xs.type != ys.type || xs.c != ws.c || ys.n != xs.n || ys.c != ws.n ||
      ys.h != 1 + (xs.h + 2 * by.pad_h - (ws.h - 1) * by.dilation_h - 1) / by.stride_h ||
      ys.w != 1 + (xs.w + 2 * by.pad_w - (ws.w - 1) * by.dilation_w - 1) / by.stride_w) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  const auto run = [&]<class T>(T) {
    enqueue([=, a = *static_cast<const T*>(alpha), b = *static_cast<const T*>(beta)] {
      correlate(a, xs, planes_on_host<T>(x, xs), ws, planes_on_host<T>(w, ws), by, b, ys,
                planes_on_host<T>(y, ys));
    });
  };
  xs.type == CUDNN_DATA_FLOAT ? run(0.F) : run(0.0);
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace fg::emu
