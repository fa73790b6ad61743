// The tuned versions take all the channels of a pixel at once, in vectors.
#include "engine/cpu/matrix.h"
#include "engine/cpu/parallel.h"
#include "engine/kernels.h"
#include "engine/pooling.h"

namespace fg::cpu {

void pool_reference(const Patches& patches, const Tensor& x, Tensor& winners, Tensor& y) {
  with_element_type(x, [&]<class T>() {
    T *won = winners.defined() ? winners.mutable_data<T>() : nullptr, *out = y.mutable_data<T>();
    for (int64_t at = 0; at < y.numel(); ++at) pool_element(patches, y.size(1), at, x.data<T>(), won, out);
  });
}

void pool_backward_reference(const Patches& patches, const Tensor& winners, const Tensor& dy, Tensor& dx) {
  with_element_type(dy, [&]<class T>() {
    const T* won = winners.defined() ? winners.data<T>() : nullptr;
    T* out = dx.mutable_data<T>();
    for (int64_t at = 0; at < dx.numel(); ++at) {
      out[at] = pool_gradient(patches, dx.size(1), at, won, dy.data<T>());
    }
  });
}

void pool_cpu(const Patches& patches, const Tensor& input, Tensor& winners, Tensor& output) {
  with_element_type(input, [&]<class T>() {
    const auto x = read_matrix<T>(input);
    const auto y = write_matrix<T>(output);
    T* won = winners.defined() ? winners.mutable_data<T>() : nullptr;
    parallel_rows(y.rows, y.cols * patches.taps(), [=](int64_t pixel) {
      T *out = y.row(pixel), *winner = won ? won + pixel * y.cols : nullptr;
      std::fill_n(out, y.cols, T(0));
      if (won) std::fill_n(winner, y.cols, T(-1));
      patches.each_tap(pixel, [&](int64_t tap, int64_t from) {
        const T* in = x.row(from);
        if (won) {  // NOLINT(bugprone-branch-clone): it does not look inside the pragmas
#pragma omp simd
          for (int64_t c = 0; c < y.cols; ++c) {
            const T value = in[c], largest = out[c], so_far = winner[c];
            const bool wins = so_far < 0 || value > largest || std::isnan(value);
            out[c] = wins ? value : largest;
            winner[c] = wins ? T(tap) : so_far;
          }
        } else {
#pragma omp simd
          for (int64_t c = 0; c < y.cols; ++c) out[c] += in[c];
        }
      });
      for (int64_t c = 0; !won && c < y.cols; ++c) out[c] /= T(patches.taps());
    });
  });
}

// Patches overlap only within an image, so a task is an image.
void pool_backward_cpu(const Patches& patches, const Tensor& winners, const Tensor& doutput, Tensor& dinput) {
  with_element_type(doutput, [&]<class T>() {
    const auto dy = read_matrix<T>(doutput);
    const auto dx = write_matrix<T>(dinput);
    const T* won = winners.defined() ? winners.data<T>() : nullptr;
    const T share = 1 / T(patches.taps());
    parallel_rows(dy.rows / patches.outputs(), patches.inputs() * dx.cols, [=](int64_t image) {
      std::fill_n(dx.row(image * patches.inputs()), patches.inputs() * dx.cols, T(0));
      for (int64_t pixel = image * patches.outputs(); pixel < (image + 1) * patches.outputs(); ++pixel) {
        patches.each_tap(pixel, [&](int64_t tap, int64_t to) {
#pragma omp simd
          for (int64_t c = 0; c < dx.cols; ++c) {
            const T g = dy.row(pixel)[c];
            dx.row(to)[c] += !won ? g * share : won[pixel * dx.cols + c] == T(tap) ? g : 0;
          }
        });
      }
    });
  });
}

}  // namespace fg::cpu
