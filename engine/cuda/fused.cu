// Dropout within its neighbours' kernels. The ops are in autograd/gpu_ops.cpp, and the plain kernels in
// random.cu, map.cu and layer_norm.cu. A thread takes four elements at a time: one load, and one Philox call.
#include "engine/cuda/columns.cuh"
#include "engine/cuda/rounded.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

// `quad` counts from the start of the tensor.
template <class T>
__device__ Quad<T> dropped(const DropMask& mask, int64_t quad, Quad<T> four) {
  if (!mask.drop.acts()) return four;
  const int64_t quads = mask.sample_size / 4;
  const RandomWords random = mask.key.words(quad / quads, quad % quads);
  for (int j = 0; j < 4; ++j) four.value[j] = mask.drop(four.value[j], random.word[j]);
  return four;
}

template <class T>
__global__ void gelu_dropout_kernel(DropMask mask, int64_t quads, const T* __restrict__ x,
                                    const T* __restrict__ dy, Result<T> out) {
  const fn::Gelu gelu;
  for (int64_t quad = first_element(); quad < quads; quad += element_stride()) {
    Quad<T> four = load_quad(x, quad);
    if (dy == nullptr) {
      for (T& value : four.value) value = gelu.value(fn::LibraryMath{}, value);
    } else {
      const Quad<T> gradient = load_quad(dy, quad);
      for (int j = 0; j < 4; ++j) {
        four.value[j] = gradient.value[j] * gelu.slope(fn::LibraryMath{}, four.value[j]);
      }
    }
    out.store_quad(quad, dropped(mask, quad, four));
  }
}

// A warp for each row. A lane reads back from `total` only what it wrote there itself.
template <class T>
__global__ void add_norm_kernel(DropMask mask, int64_t rows, int64_t n, const T* __restrict__ x,
                                const T* __restrict__ branch, const T* __restrict__ weight,
                                const T* __restrict__ bias, T epsilon, Result<T> total, T* __restrict__ stats,
                                Result<T> y) {
  const int64_t row = warp_row(), quads = n / 4, first = row * quads;
  if (row >= rows) return;
  T mean = 0;
  for (int64_t i = lane(); i < quads; i += kWarp) {
    Quad<T> four = load_quad(x, first + i);
    const Quad<T> added = dropped(mask, first + i, load_quad(branch, first + i));
    for (int j = 0; j < 4; ++j) four.value[j] += added.value[j];
    for (const T value : four.value) mean += value;
    total.store_quad(first + i, four);
  }
  mean = warp_sum(mean) / T(n);

  T variance = 0;
  for (int64_t i = lane(); i < quads; i += kWarp) {
    const Quad<T> four = load_quad(total.values, first + i);
    for (const T value : four.value) variance += (value - mean) * (value - mean);
  }
  const T rstd = 1 / std::sqrt(warp_sum(variance) / T(n) + epsilon);

  for (int64_t i = lane(); i < quads; i += kWarp) {
    Quad<T> four = load_quad(total.values, first + i);
    const Quad<T> gain = load_quad(weight, i), shift = load_quad(bias, i);
    for (int j = 0; j < 4; ++j) {
      four.value[j] = (four.value[j] - mean) * rstd * gain.value[j] + shift.value[j];
    }
    y.store_quad(first + i, four);
  }
  if (lane() < 2) stats[2 * row + lane()] = lane() == 0 ? mean : rstd;
}

// The two halves of the backward pass. They read the same tensors, and neither needs the other's result.
template <class T>
struct AddNormBackward {
  // By one warp.
  __device__ void of_row(int64_t row, const Result<T>& dx, const Result<T>& dbranch) const {
    const int64_t quads = n / 4, first = row * quads;
    const T mean = stats[2 * row], rstd = stats[2 * row + 1];
    Quad<T> xhat, g;
    const auto load = [&](int64_t i) {
      xhat = load_quad(total, first + i);
      g = load_quad(dy, first + i);
      const Quad<T> gain = load_quad(weight, i);
      for (T& value : xhat.value) value = (value - mean) * rstd;
      for (int j = 0; j < 4; ++j) g.value[j] *= gain.value[j];
    };

    T mean_g = 0, mean_g_xhat = 0;
    for (int64_t i = lane(); i < quads; i += kWarp) {
      load(i);
      for (const T value : g.value) mean_g += value;
      for (int j = 0; j < 4; ++j) mean_g_xhat += g.value[j] * xhat.value[j];
    }
    mean_g = warp_sum(mean_g) / T(n);
    mean_g_xhat = warp_sum(mean_g_xhat) / T(n);

    for (int64_t i = lane(); i < quads; i += kWarp) {
      load(i);
      for (int j = 0; j < 4; ++j) g.value[j] = rstd * (g.value[j] - mean_g - xhat.value[j] * mean_g_xhat);
      dx.store_quad(first + i, g);
      dbranch.store_quad(first + i, dropped(mask, first + i, g));
    }
  }

  // By one block.
  __device__ void of_columns(const ColumnSums<T>& sums, T* dweight, T* dbias) const {
    if (sums.matrix() == 0) {
      sums.add_up(dweight, [&](int64_t row, int64_t col) {
        return dy[row * n + col] * (total[row * n + col] - stats[2 * row]) * stats[2 * row + 1];
      });
    } else {
      sums.add_up(dbias, [&](int64_t row, int64_t col) { return dy[row * n + col]; });
    }
  }

  DropMask mask;
  int64_t rows, n;
  const T *total, *weight, *stats, *dy;
};

// The first blocks take the columns, and the others the rows.
template <class T>
__global__ void add_norm_backward_kernel(AddNormBackward<T> gradient, ColumnSums<T> sums,
                                         int64_t column_blocks, Result<T> dx, Result<T> dbranch, T* dweight,
                                         T* dbias) {
  const int64_t row = warp_row() - column_blocks * kWarpsPerBlock;
  if (blockIdx.x < column_blocks) {
    gradient.of_columns(sums, dweight, dbias);
  } else if (row < gradient.rows) {
    gradient.of_row(row, dx, dbranch);
  }
}

}  // namespace

void gelu_dropout_gpu(const DropMask& mask, const Tensor& x, const Tensor& dy, Tensor& out) {
  const int64_t quads = x.numel() / 4;
  with_element_type(x, [&]<class T>() {
    gelu_dropout_kernel<T><<<grid_for_elements(x.numel()), kBlock, 0, current_stream()>>>(
        mask, quads, read<T>(x), read<T>(dy), Result<T>(out, /*for_product=*/true));
    check_launch("gelu_dropout_kernel");
  });
}

void add_norm_gpu(const DropMask& mask, const Tensor& x, const Tensor& branch, const Tensor& weight,
                  const Tensor& bias, double epsilon, Tensor& total, Tensor& stats, Tensor& y) {
  const int64_t rows = x.size(0), n = x.size(1);
  with_element_type(x, [&]<class T>() {
    add_norm_kernel<T><<<grid_for_rows(rows), kBlock, 0, current_stream()>>>(
        mask, rows, n, read<T>(x), read<T>(branch), read<T>(weight), read<T>(bias), T(epsilon),
        Result<T>(total, /*for_product=*/false), write<T>(stats), Result<T>(y, /*for_product=*/true));
    check_launch("add_norm_kernel");
  });
}

void add_norm_backward_gpu(const DropMask& mask, const Tensor& total, const Tensor& weight,
                           const Tensor& stats, const Tensor& dy, Tensor& dx, Tensor& dbranch,
                           Tensor& dweight, Tensor& dbias) {
  const int64_t rows = total.size(0), n = total.size(1);
  with_element_type(total, [&]<class T>() {
    const AddNormBackward<T> gradient{mask,           rows,       n, read<T>(total), read<T>(weight),
                                      read<T>(stats), read<T>(dy)};
    const ColumnLaunch<T> columns(/*matrices=*/2, rows, n);
    add_norm_backward_kernel<T><<<columns.blocks + grid_for_rows(rows), kBlock, 0, current_stream()>>>(
        gradient, columns.sums, columns.blocks, Result<T>(dx, /*for_product=*/false),
        Result<T>(dbranch, /*for_product=*/true), write<T>(dweight), write<T>(dbias));
    check_launch("add_norm_backward_kernel");
  });
}

}  // namespace fg::FG_GPU
