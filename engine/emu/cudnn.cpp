#include "engine/emu/cudnn.h"

#include <algorithm>

#include "engine/emu/streams.h"

namespace fg::emu {
namespace {

size_t count_of(const Planes& shape) { return shape.n * shape.c * shape.h * shape.w; }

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
      const int64_t channel = tap / (ws.w * ws.h), first = filter / (ws.n / by.groups) * ws.c;
      total +=
          x[xs.at(image, first + channel, i, j)] * w[ws.at(filter, channel, tap / ws.w % ws.h, tap % ws.w)];
    }
    T& out = y[ys.at(image, filter, row, col)];
    out = alpha * total + (beta == 0 ? 0 : beta * out);
  }
}

}  // namespace

cudnnStatus_t cudnnSetTensor4dDescriptor(Planes* tensor, cudnnTensorFormat_t format, cudnnDataType_t type,
                                         int n, int c, int h, int w) {
  *tensor = {type, format, n, c, h, w};
  return std::min({n, c, h, w}) > 0 ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnSetFilter4dDescriptor(Planes* filter, cudnnDataType_t type, cudnnTensorFormat_t format,
                                         int k, int c, int h, int w) {
  return cudnnSetTensor4dDescriptor(filter, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(Convolution* convolution, int pad_h, int pad_w, int stride_h,
                                              int stride_w, int dilation_h, int dilation_w,
                                              cudnnConvolutionMode_t, cudnnDataType_t) {
  *convolution = {pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w, convolution->groups};
  return std::min({pad_h + 1, pad_w + 1, stride_h, stride_w, dilation_h, dilation_w}) > 0
             ? CUDNN_STATUS_SUCCESS
             : CUDNN_STATUS_BAD_PARAM;
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, const Planes* x_shape,
                                      const void* x, const Planes* w_shape, const void* w,
                                      const Convolution* convolution, cudnnConvolutionFwdAlgo_t, void*,
                                      size_t, const void* beta, const Planes* y_shape, void* y) {
  const Planes &xs = *x_shape, &ws = *w_shape, &ys = *y_shape;
  const Convolution& by = *convolution;
  if (xs.type != ws.type || xs.type != ys.type || xs.c != ws.c * by.groups || ws.n % by.groups != 0 ||
      ys.n != xs.n || ys.c != ws.n ||
      ys.h != 1 + (xs.h + 2 * by.pad_h - (ws.h - 1) * by.dilation_h - 1) / by.stride_h ||
      ys.w != 1 + (xs.w + 2 * by.pad_w - (ws.w - 1) * by.dilation_w - 1) / by.stride_w) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  const auto run = [&]<class T>(T) {
    enqueue(*handle, "cudnnConvolutionForward",
            [=, a = *static_cast<const T*>(alpha), b = *static_cast<const T*>(beta)] {
              check_read(x, count_of(xs) * sizeof(T));
              check_read(w, count_of(ws) * sizeof(T));
              check_write(y, count_of(ys) * sizeof(T));
              correlate(a, xs, static_cast<const T*>(x), ws, static_cast<const T*>(w), by, b, ys,
                        static_cast<T*>(y));
            });
  };
  xs.type == CUDNN_DATA_FLOAT ? run(0.F) : run(0.0);
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace fg::emu
