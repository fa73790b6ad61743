// The maths is derived beside conv2d in autograd/conv_ops.cpp.
#include <utility>

#include "engine/cpu/matrix.h"
#include "engine/cpu/parallel.h"
#include "engine/cpu/winograd.h"
#include "engine/kernels.h"

namespace fg::cpu {
namespace {

using kernels::as_operand;
using kernels::reshape;
using kernels::slice;
using kernels::transpose;

// ---- Plain

// Calls body(at_x, at_weight, at_y) with the places of the three elements in each product of a convolution.
template <class Body>
void each_product(const Patches& patches, const Tensor& x, const Tensor& weight, const Tensor& y,
                  const Body& body) {
  const int64_t channels = x.size(1), filters = y.size(1), group_channels = weight.size(2);
  const int64_t group_filters = filters / (channels / group_channels);
  // <lab 11 each_product>
  for (int64_t output = 0; output < y.size(0); ++output) {
    for (int64_t tap = 0; tap < patches.taps(); ++tap) {
      const int64_t input = patches.input_of(output, tap);
      if (input < 0) continue;
      for (int64_t f = 0; f < filters; ++f) {
        const int64_t at_x = input * channels + f / group_filters * group_channels;
        const int64_t at_weight = (f * patches.taps() + tap) * group_channels;
        for (int64_t c = 0; c < group_channels; ++c) body(at_x + c, at_weight + c, output * filters + f);
      }
    }
  }
  // </lab>
}

// ---- As matrix products. The patches are copied out as rows, a piece at a time, and used while in the
// cache.

// Calls body(first, count) for pieces of the output pixels.
template <class Body>
void each_piece(const Patches& patches, const Tensor& x, const Tensor& y, const Body& body) {
  const int64_t step = rows_per_piece(patches.taps() * x.size(1), y.size(1));
  for (int64_t first = 0; first < y.size(0); first += step) body(first, std::min(step, y.size(0) - first));
}

// Some rows of x [rows, G n] as a view [G, count, n].
Tensor by_group(const Tensor& x, int64_t first, int64_t count, int64_t groups) {
  return transpose(reshape(slice(x, 0, first, count), {count, groups, -1}), 0, 1);
}

// Each patch is one pixel, so x is its own matrix of patches.
bool is_pointwise(const Patches& patches) {
  return patches.taps() == 1 && patches.across.stride == 1 && patches.across.padding == 0;
}

// The patches of `count` output pixels, as [G, count, taps C / G].
Tensor unfold(const Patches& patches, const Tensor& x, int64_t first, int64_t count, int64_t groups) {
  if (is_pointwise(patches)) return by_group(x, first, count, groups);
  const int64_t width = x.size(1) / groups;
  Tensor unfolded({groups, count, patches.taps() * width}, x.options());
  with_element_type(x, [&]<class T>() {
    const auto from = read_matrix<T>(x);
    const auto to = write_matrices<T>(unfolded);
    parallel_rows(groups * count, unfolded.size(2), [=](int64_t index) {
      const int64_t group = index / count, row = index % count;
      // Where the taps of a line lie side by side in memory, they are copied as one wide tap.
      const bool joins = groups == 1 && patches.across.is_unbroken((first + row) % patches.across.outputs);
      const int64_t length = joins ? patches.across.size * width : width;
      Patches runs = patches;
      if (joins) runs.across.size = 1;

      T* out = to[group].row(row);
      std::fill_n(out, patches.taps() * width, T(0));
      runs.each_tap(first + row, [&](int64_t run, int64_t input) {
        std::copy_n(from.row(input) + group * width, length, out + run * length);
      });
    });
  });
  return unfolded;
}

// The reverse: adds each element to the one of x that it came from. Within one tap, no two meet.
void fold(const Patches& patches, const Tensor& unfolded, int64_t first, Tensor& x) {
  const int64_t groups = unfolded.size(0), width = x.size(1) / groups;
  with_element_type(x, [&]<class T>() {
    const auto from = read_matrices<T>(unfolded);
    const auto to = write_matrix<T>(x);
    for (int64_t tap = 0; tap < patches.taps(); ++tap) {
      parallel_rows(unfolded.size(1), x.size(1), [=](int64_t row) {
        const int64_t input = patches.input_of(first + row, tap);
        for (int64_t group = 0; input >= 0 && group < groups; ++group) {
          const T* in = from[group].row(row) + tap * width;
#pragma omp simd
          for (int64_t c = 0; c < width; ++c) to.row(input)[group * width + c] += in[c];
        }
      });
    }
  });
}

// ---- Depthwise. With one channel to a group the products would be too small, so vectors run along channels.

bool is_depthwise(const Tensor& x, const Tensor& weight) {
  return weight.size(2) == 1 && weight.size(0) == x.size(1) && x.size(1) > 1;
}

// [C, taps, 1] as [taps, C].
Tensor by_tap(const Tensor& weight) {
  return kernels::contiguous(transpose(reshape(weight, weight.shape().first(2)), 0, 1));
}

// out[i] += a[j] * b[k] for the rows {i, j, k} = rows(output, tap, input) of every tap. A task is an image.
template <class Rows>
void add_depthwise(const Patches& patches, int64_t images, const Tensor& a, const Tensor& b, Tensor& out,
                   const Rows& rows) {
  kernels::fill(out, 0);
  const Tensor a_operand = as_operand(a), b_operand = as_operand(b);
  with_element_type(out, [&]<class T>() {
    const auto left = read_matrix<T>(a_operand), right = read_matrix<T>(b_operand);
    const auto sums = write_matrix<T>(out);
    parallel_rows(images, patches.outputs() * sums.cols, [=](int64_t image) {
      for (int64_t output = image * patches.outputs(); output < (image + 1) * patches.outputs(); ++output) {
        patches.each_tap(output, [&](int64_t tap, int64_t input) {
          const std::array<int64_t, 3> at = rows(output, tap, input);
#pragma omp simd
          for (int64_t c = 0; c < sums.cols; ++c) {
            sums.row(at[0])[c] += left.row(at[1])[c] * right.row(at[2])[c];
          }
        });
      }
    });
  });
}

}  // namespace

void conv_reference(const Patches& patches, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    Tensor& y) {
  kernels::copy_into(y, bias.defined() ? bias : zeros({}, y.options()));
  const Tensor pixels = as_operand(x), filters = as_operand(weight);
  with_element_type(x, [&]<class T>() {
    const T *in = pixels.data<T>(), *w = filters.data<T>();
    T* out = y.mutable_data<T>();
    each_product(patches, x, weight, y, [&](int64_t i, int64_t j, int64_t k) { out[k] += in[i] * w[j]; });
  });
}

void conv_input_gradient_reference(const Patches& patches, const Tensor& weight, const Tensor& dy,
                                   Tensor& dx) {
  kernels::fill(dx, 0);
  const Tensor filters = as_operand(weight), gradient = as_operand(dy);
  with_element_type(dy, [&]<class T>() {
    const T *w = filters.data<T>(), *g = gradient.data<T>();
    T* out = dx.mutable_data<T>();
    // <lab 11 input_gradient>
    each_product(patches, dx, weight, dy, [&](int64_t i, int64_t j, int64_t k) { out[i] += g[k] * w[j]; });
    // </lab>
  });
}

void conv_weight_gradient_reference(const Patches& patches, const Tensor& x, const Tensor& dy,
                                    Tensor& dweight) {
  kernels::fill(dweight, 0);
  const Tensor pixels = as_operand(x), gradient = as_operand(dy);
  with_element_type(dy, [&]<class T>() {
    const T *in = pixels.data<T>(), *g = gradient.data<T>();
    T* out = dweight.mutable_data<T>();
    // <lab 11 weight_gradient>
    each_product(patches, x, dweight, dy, [&](int64_t i, int64_t j, int64_t k) { out[j] += g[k] * in[i]; });
    // </lab>
  });
}

void conv_cpu(const Patches& patches, const Tensor& x, const Tensor& weight, const Tensor& bias, Tensor& y) {
  const int64_t groups = x.size(1) / weight.size(2);
  Tensor missing_bias = bias;
  if (suits_winograd(patches, x, weight)) {
    winograd(patches, x, weight, y);
  } else if (is_depthwise(x, weight)) {
    add_depthwise(patches, x.size(0) / patches.inputs(), x, by_tap(weight), y,
                  [](int64_t output, int64_t tap, int64_t input) {
                    return std::array{output, input, tap};
                  });
  } else {
    const Tensor w = transpose(reshape(weight, {groups, weight.size(0) / groups, -1}), 1, 2);
    const Tensor gemm_bias = groups == 1 ? std::exchange(missing_bias, {}) : Tensor();
    each_piece(patches, x, y, [&](int64_t first, int64_t count) {
      Tensor piece = by_group(y, first, count, groups);
      kernels::gemm(unfold(patches, x, first, count, groups), w, gemm_bias, piece);
    });
  }
  if (missing_bias.defined()) kernels::map_into(y, fn::Add{}, y, bias);
}

void conv_input_gradient_cpu(const Patches& patches, const Tensor& weight, const Tensor& dy, Tensor& dx) {
  if (suits_winograd(patches, dx, weight)) return winograd_input_gradient(patches, weight, dy, dx);
  if (is_depthwise(dx, weight)) {
    return add_depthwise(patches, dy.size(0) / patches.outputs(), dy, by_tap(weight), dx,
                         [](int64_t output, int64_t tap, int64_t input) {
                           return std::array{input, output, tap};
                         });
  }
  const int64_t groups = dx.size(1) / weight.size(2);
  const Tensor w = reshape(weight, {groups, weight.size(0) / groups, -1});
  kernels::fill(dx, 0);
  each_piece(patches, dx, dy, [&](int64_t first, int64_t count) {
    fold(patches, kernels::matmul(by_group(dy, first, count, groups), w), first, dx);
  });
}

void conv_weight_gradient_cpu(const Patches& patches, const Tensor& x, const Tensor& dy, Tensor& dweight) {
  if (suits_winograd(patches, x, dweight)) return winograd_weight_gradient(patches, x, dy, dweight);
  if (is_depthwise(x, dweight)) {
    const int64_t images = x.size(0) / patches.inputs(), taps = patches.taps(), channels = x.size(1);
    Tensor of_images({images * taps, channels}, x.options());
    add_depthwise(patches, images, x, dy, of_images, [=](int64_t output, int64_t tap, int64_t input) {
      return std::array{output / patches.outputs() * taps + tap, input, output};
    });
    const Tensor total = kernels::sum_to(reshape(of_images, {images, taps, channels}), {1, taps, channels});
    return kernels::copy_into(dweight, transpose(total, 0, 2));
  }
  const int64_t groups = x.size(1) / dweight.size(2);
  const Tensor total = reshape(dweight, {groups, dweight.size(0) / groups, -1});
  kernels::fill(total, 0);
  each_piece(patches, x, dy, [&](int64_t first, int64_t count) {
    const Tensor dy_transposed = transpose(by_group(dy, first, count, groups), 1, 2);
    const Tensor part = kernels::matmul(dy_transposed, unfold(patches, x, first, count, groups));
    kernels::map_into(total, fn::Add{}, total, part);
  });
}

}  // namespace fg::cpu
