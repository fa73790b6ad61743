// Losses see a few numbers per sample, so the plain loops serve both CPU devices.
#include <numeric>

#include "engine/backend.h"
#include "engine/cpu/matrix.h"

namespace fg {
namespace {

using namespace cpu;

template <class T>
std::vector<T> log_softmax(int64_t n, const T* x) {
  T largest = -INFINITY, total = 0;
  for (int64_t i = 0; i < n; ++i) largest = std::max(largest, x[i]);
  for (int64_t i = 0; i < n; ++i) total += std::exp(x[i] - largest);
  std::vector<T> log_p(n);
  for (int64_t i = 0; i < n; ++i) log_p[i] = (x[i] - largest) - std::log(total);
  return log_p;
}

}  // namespace

template <Device D>
void BackendOf<D>::focal_loss(In logits, In targets, In exponents, Out loss) const {
  with_element_type(logits, [&]<class T>() {
    const auto z = read_matrix<T>(logits), y = read_matrix<T>(targets);
    const T* g = exponents.data<T>();
    T* out = loss.mutable_data<T>();
    for (int64_t r = 0; r < z.rows; ++r) {
      const std::vector<T> log_p = log_softmax(z.cols, z.row(r));
      out[r] = 0;
      for (int64_t j = 0; j < z.cols; ++j) out[r] += FocalTerm(log_p[j], y(r, j), g[j]).loss;
    }
  });
}

template <Device D>
void BackendOf<D>::focal_loss_backward(In logits, In targets, In exponents, In dloss, Out dlogits) const {
  with_element_type(logits, [&]<class T>() {
    const auto z = read_matrix<T>(logits), y = read_matrix<T>(targets);
    const auto dz = write_matrix<T>(dlogits);
    const T *g = exponents.data<T>(), *upstream = dloss.data<T>();
    for (int64_t r = 0; r < z.rows; ++r) {
      const std::vector<T> log_p = log_softmax(z.cols, z.row(r));
      const auto weight = [&](int64_t j) { return FocalTerm(log_p[j], y(r, j), g[j]).weight; };
      T total = 0;
      for (int64_t j = 0; j < z.cols; ++j) total += weight(j);
      for (int64_t j = 0; j < z.cols; ++j) dz(r, j) = upstream[r] * (std::exp(log_p[j]) * total - weight(j));
    }
  });
}

template <Device D>
void BackendOf<D>::focal_statistics(In dlogits, In targets, Out totals) const {
  with_element_type(totals, [&]<class T>() {
    const auto dz = read_matrix<T>(dlogits), y = read_matrix<T>(targets);
    const auto sums = write_matrix<T>(totals);
    for (int64_t j = 0; j < sums.cols; ++j) {
      T positive = 0, negative = 0;
      for (int64_t r = 0; r < dz.rows; ++r) {
        positive += std::abs(dz(r, j)) * y(r, j);
        negative += std::abs(dz(r, j)) * (1 - y(r, j));
      }
      sums(0, j) += positive;
      sums(1, j) += negative;
    }
  });
}

template <Device D>
void BackendOf<D>::focal_ratios(In totals, bool capped, Out ratios) const {
  with_element_type(totals, [&]<class T>() {
    const auto sums = read_matrix<T>(totals);
    std::vector<T> g(sums.cols);
    for (int64_t j = 0; j < sums.cols; ++j) g[j] = gradient_ratio(sums(0, j), sums(1, j), capped);
    const auto [low, high] = std::minmax_element(g.begin(), g.end());
    const T mean = std::accumulate(g.begin(), g.end(), T(0)) / T(sums.cols);
    T* out = ratios.mutable_data<T>();
    for (int64_t j = 0; j < sums.cols; ++j) out[j] = focal_ratio(g[j], *low, *high, mean, capped);
  });
}

template <Device D>
void BackendOf<D>::l1_loss(In input, In targets, In weights, Out loss) const {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input), y = read_matrix<T>(targets);
    const T* w = weights.data<T>();
    T* out = loss.mutable_data<T>();
    for (int64_t r = 0; r < x.rows; ++r) {
      out[r] = 0;
      for (int64_t j = 0; j < x.cols; ++j) out[r] += w[r] * std::abs(x(r, j) - y(r, j));
    }
  });
}

template <Device D>
void BackendOf<D>::l1_loss_backward(In input, In targets, In weights, In dloss, Out dinput) const {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input), y = read_matrix<T>(targets);
    const auto dx = write_matrix<T>(dinput);
    const T *w = weights.data<T>(), *upstream = dloss.data<T>();
    for (int64_t r = 0; r < x.rows; ++r) {
      for (int64_t j = 0; j < x.cols; ++j) {
        dx(r, j) = upstream[r] * w[r] * fn::Abs{}.slope(fn::LibraryMath{}, x(r, j) - y(r, j));
      }
    }
  });
}

template class BackendOf<Device::reference>;
template class BackendOf<Device::cpu>;

}  // namespace fg
