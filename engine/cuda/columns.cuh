// Column sums over the whole GPU. A block for every 32 columns would leave most of it idle, so the rows are
// cut into parts too. Each block sums one part of one band of columns, and the last block of a band to finish
// adds up the parts. The cuts follow from the shape alone and the parts are added in order, so every run
// gives the same bits.
#pragma once

#include "engine/cuda/common.cuh"

namespace fg::FG_GPU {

inline constexpr int64_t kColumnBlocks = 1024;  // enough to fill a large GPU

// kColumnBlocks counters, which are 0 between launches. In reduce.cu.
unsigned* arrival_counters();

// What a kernel is given, to sum the columns of several matrices of one shape.
template <class T>
struct ColumnSums {
  // Which of them this block works on.
  __device__ int64_t matrix() const { return band() / ceil_div(cols, kWarp); }

  // out[col] = sum_row term(row, col), for that matrix. The whole block calls it, once.
  template <class Term>
  __device__ void add_up(T* out, Term term) const {
    __shared__ T partial[kBlock];
    const int64_t col = band() % ceil_div(cols, kWarp) * kWarp + lane();
    const int64_t part = blockIdx.x % parts, first = part * part_rows;
    const int64_t count = rows - first < part_rows ? rows - first : part_rows;
    T total = column_sum(count, col < cols, partial, [&](int64_t i) { return term(first + i, col); });

    if (parts > 1) {
      T* totals = part_totals + band() * parts * kWarp + lane();
      if (warp() == 0) totals[part * kWarp] = total;
      if (!is_last_of_band()) return;
      // __ldcg passes over this multiprocessor's cache, which does not see the writes of the others.
      total = column_sum(parts, true, partial, [&](int64_t i) { return __ldcg(totals + i * kWarp); });
    }
    if (warp() == 0 && col < cols) out[col] = total;
  }

  __device__ int64_t band() const { return blockIdx.x / parts; }

  __device__ bool is_last_of_band() const {
    const auto others = static_cast<unsigned>(parts - 1);
    __threadfence();  // whoever sees this block counted must also see its totals
    __syncthreads();
    // The last block's atomicInc sets the counter back to 0.
    const bool is_last = threadIdx.x == 0 && atomicInc(arrived + band(), others) == others;
    __threadfence();
    return __syncthreads_or(is_last) != 0;
  }

  int64_t rows, cols, part_rows, parts;
  T* part_totals;     // [bands, parts, 32]
  unsigned* arrived;  // [bands]
};

// The host's side. It must live until the launch is made.
template <class T>
struct ColumnLaunch {
  ColumnLaunch(int64_t matrices, int64_t rows, int64_t cols) {
    constexpr int64_t kShortestPart = 128;
    const int64_t bands = matrices * ceil_div(cols, kWarp), wanted = ceil_div(kColumnBlocks, bands);
    const int64_t part_rows = std::max<int64_t>(ceil_div(rows, wanted * kShortestPart), 1) * kShortestPart;
    const int64_t parts = std::max<int64_t>(ceil_div(rows, part_rows), 1);
    blocks = grid_of(bands * parts);
    sums = {rows, cols, part_rows, parts, nullptr, nullptr};
    if (parts == 1) return;
    part_totals = Tensor({bands, parts, kWarp}, {detail::dtype_of<T>(), Device::FG_GPU});
    sums.part_totals = write<T>(part_totals);
    sums.arrived = arrival_counters();
  }

  unsigned blocks;
  ColumnSums<T> sums;
  Tensor part_totals;
};

}  // namespace fg::FG_GPU
