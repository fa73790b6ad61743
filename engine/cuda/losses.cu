// The formulas are in engine/formulas.h, and derived in autograd/loss_ops.cpp.
#include "engine/cuda/common.cuh"

namespace fg {
namespace {

using namespace FG_GPU;

// ln softmax of one row, by one warp.
template <class T>
struct LogSoftmax {
  __device__ LogSoftmax(int64_t n, Span<const T> row) : logits(row) {
    largest = row_max<T>(n, [&](int64_t j) { return logits[j]; });
    log_total = std::log(row_sum<T>(n, [&](int64_t j) { return std::exp(logits[j] - largest); }));
  }
  __device__ T operator()(int64_t j) const { return (logits[j] - largest) - log_total; }

  Span<const T> logits;
  T largest, log_total;
};

template <class T>
__global__ void focal_loss_kernel(int64_t rows, int64_t n, Span<const T> logits, Span<const T> targets,
                                  Span<const T> exponents, Span<T> loss) {
  const int64_t row = warp_row(), at = row * n;
  if (row >= rows) return;
  const LogSoftmax<T> log_p(n, logits + at);
  const T total =
      row_sum<T>(n, [&](int64_t j) { return FocalTerm<T>(log_p(j), targets[at + j], exponents[j]).loss; });
  if (lane() == 0) loss[row] = total;
}

template <class T>
__global__ void focal_loss_backward_kernel(int64_t rows, int64_t n, Span<const T> logits,
                                           Span<const T> targets, Span<const T> exponents,
                                           Span<const T> dloss, Span<T> dlogits) {
  const int64_t row = warp_row(), at = row * n;
  if (row >= rows) return;
  const LogSoftmax<T> log_p(n, logits + at);
  const auto weight = [&](int64_t j) { return FocalTerm<T>(log_p(j), targets[at + j], exponents[j]).weight; };
  const T total = row_sum<T>(n, weight);
  for (int64_t j = lane(); j < n; j += kWarp) {
    dlogits[at + j] = dloss[row] * (std::exp(log_p(j)) * total - weight(j));
  }
}

template <class T>
__global__ void focal_statistics_kernel(int64_t rows, int64_t n, int64_t classes, Span<const T> dlogits,
                                        Span<const T> targets, Span<T> totals) {
  const Span<T> partial = SharedMemory().take<T>(kBlock);
  const int64_t j = int64_t{blockIdx.x} * kWarp + lane();
  const auto size = [&](int64_t row) { return std::abs(dlogits[row * n + j]); };
  const T positive =
      column_sum(rows, j < classes, partial, [&](int64_t row) { return size(row) * targets[row * n + j]; });
  const T negative = column_sum(rows, j < classes, partial,
                                [&](int64_t row) { return size(row) * (1 - targets[row * n + j]); });
  if (warp() != 0 || j >= classes) return;
  totals[j] += positive;
  totals[classes + j] += negative;
}

// One warp is enough for the classes of any data set.
template <class T>
__global__ void focal_ratios_kernel(int64_t classes, Span<const T> totals, bool capped, Span<T> ratios) {
  const auto g = [&](int64_t j) { return gradient_ratio<T>(totals[j], totals[classes + j], capped); };
  const T high = row_max<T>(classes, g);
  const T low = -row_max<T>(classes, [&](int64_t j) { return -g(j); });
  const T mean = row_sum<T>(classes, g) / T(classes);
  for (int64_t j = lane(); j < classes; j += kWarp) ratios[j] = focal_ratio(g(j), low, high, mean, capped);
}

// A thread for each row: HAT's rows hold two numbers.
template <class T>
__global__ void l1_loss_kernel(int64_t rows, int64_t n, Span<const T> x, Span<const T> targets,
                               Span<const T> weights, Span<T> loss) {
  for (int64_t row = first_element(); row < rows; row += element_stride()) {
    T total = 0;
    for (int64_t i = row * n; i < (row + 1) * n; ++i) total += weights[row] * std::abs(x[i] - targets[i]);
    loss[row] = total;
  }
}

template <class T>
__global__ void l1_loss_backward_kernel(int64_t rows, int64_t n, Span<const T> x, Span<const T> targets,
                                        Span<const T> weights, Span<const T> dloss, Span<T> dx) {
  for (int64_t i = first_element(); i < rows * n; i += element_stride()) {
    dx[i] = dloss[i / n] * weights[i / n] * fn::Abs{}.slope(fn::LibraryMath{}, x[i] - targets[i]);
  }
}

}  // namespace

template <>
void Gpu::focal_loss(In logits, In targets, In exponents, Out loss) const {
  const int64_t rows = logits.size(0), n = logits.size(1);
  with_element_type(logits, [&]<class T>() {
    launch_rows<focal_loss_kernel<T>>(rows, rows, n, read<T>(logits), read<T>(targets), read<T>(exponents),
                                      write<T>(loss));
  });
}

template <>
void Gpu::focal_loss_backward(In logits, In targets, In exponents, In dloss, Out dlogits) const {
  const int64_t rows = logits.size(0), n = logits.size(1);
  with_element_type(logits, [&]<class T>() {
    launch_rows<focal_loss_backward_kernel<T>>(rows, rows, n, read<T>(logits), read<T>(targets),
                                               read<T>(exponents), read<T>(dloss), write<T>(dlogits));
  });
}

template <>
void Gpu::focal_statistics(In dlogits, In targets, Out totals) const {
  const int64_t classes = totals.size(1);
  with_element_type(totals, [&]<class T>() {
    launch_blocks<focal_statistics_kernel<T>>(ceil_div(classes, kWarp), kBlock * sizeof(T), dlogits.size(0),
                                              dlogits.size(1), classes, read<T>(dlogits), read<T>(targets),
                                              write<T>(totals));
  });
}

template <>
void Gpu::focal_ratios(In totals, bool capped, Out ratios) const {
  with_element_type(totals, [&]<class T>() {
    launch<focal_ratios_kernel<T>>(1, kWarp, 0, totals.size(1), read<T>(totals), capped, write<T>(ratios));
  });
}

template <>
void Gpu::l1_loss(In x, In targets, In weights, Out loss) const {
  with_element_type(x, [&]<class T>() {
    launch_elements<l1_loss_kernel<T>>(x.size(0), x.size(0), x.size(1), read<T>(x), read<T>(targets),
                                       read<T>(weights), write<T>(loss));
  });
}

template <>
void Gpu::l1_loss_backward(In x, In targets, In weights, In dloss, Out dx) const {
  with_element_type(x, [&]<class T>() {
    launch_elements<l1_loss_backward_kernel<T>>(x.numel(), x.size(0), x.size(1), read<T>(x), read<T>(targets),
                                                read<T>(weights), read<T>(dloss), write<T>(dx));
  });
}

}  // namespace fg
