#include "engine/cuda/common.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

// A kernel cannot throw. It leaves the first bad index in device memory, for the host's next wait.
struct IndexFault {
  const char* op;  // null until there is one
  int64_t index, count;
};
thread_local Tensor index_fault;  // holds one
thread_local bool fault_is_unread = false;

// One warp. Each lane finds its first bad index, and the earliest of those is kept.
__global__ void check_indices_kernel(IndexFault report, int64_t least, int64_t n,
                                     const int64_t* __restrict__ indices, IndexFault* __restrict__ fault) {
  int64_t first = lane();
  while (first < n && indices[first] >= least && indices[first] < report.count) first += kWarp;
  const auto earlier = [](int64_t a, int64_t b) { return a < b ? a : b; };
  first = warp_reduce(first, earlier);
  if (lane() != 0 || first >= n) return;
  const IndexFault known = fault[0];
  report.index = indices[first];
  if (known.op == nullptr) fault[0] = report;
}

template <class T>
__global__ void take_along_kernel(int64_t count, ReadMatrices<T> x, ReadMatrices<int64_t> indices,
                                  T* __restrict__ out) {
  const int64_t rows = indices.first.rows, cols = indices.first.cols;
  for (int64_t at = first_element(); at < count; at += element_stride()) {
    const int64_t outer = at / cols / rows, i = at / cols % rows, j = at % cols;
    const int64_t row = indices[outer](i, j);
    out[at] = row >= 0 && row < x.first.rows ? x[outer](row, j) : T(0);
  }
}

// A thread takes one column through all its indices. Atomics would add in another order on each run.
template <class T>
__global__ void scatter_add_kernel(int64_t columns, ReadMatrices<T> values, ReadMatrices<int64_t> indices,
                                   WriteMatrices<T> x) {
  for (int64_t column = first_element(); column < columns; column += element_stride()) {
    const int64_t outer = column / x.first.cols, j = column % x.first.cols;
    for (int64_t i = 0; i < indices.first.rows; ++i) {
      const int64_t row = indices[outer](i, j);
      if (row >= 0 && row < x.first.rows) x[outer](row, j) += values[outer](i, j);
    }
  }
}

// A warp for each row. Pass p finds the best element that ranks after the winner of pass p - 1.
template <class T>
__global__ void top_k_kernel(Order order, int64_t rows, int64_t n, int64_t k, const T* __restrict__ x,
                             int64_t* __restrict__ indices) {
  const int64_t row = warp_row();
  if (row >= rows) return;
  constexpr int64_t kNone = -1;
  const auto before = [&](int64_t i, int64_t j) {
    return order.before<T>(x[row * n + i], i, x[row * n + j], j);
  };
  const auto better = [&](int64_t i, int64_t j) {
    return j == kNone || (i != kNone && before(i, j)) ? i : j;
  };
  int64_t previous = kNone;
  for (int64_t pass = 0; pass < k; ++pass) {
    int64_t best = kNone;
    for (int64_t i = lane(); i < n; i += kWarp) {
      if (previous == kNone || before(previous, i)) best = better(best, i);
    }
    previous = warp_reduce(best, better);
    if (lane() == 0) indices[row * k + pass] = previous;
  }
}

}  // namespace

void report_bad_index() {
  if (!std::exchange(fault_is_unread, false)) return;
  IndexFault fault;
  backend(index_fault).download(&fault, index_fault.address(), sizeof fault);
  if (fault.op == nullptr) return;
  kernels::fill(index_fault, 0);
  throw bad_index(fault.op, fault.index, fault.count);
}

void suspect_bad_index() { fault_is_unread = index_fault.defined(); }

void check_indices_gpu(const char* op, int64_t least, int64_t count, const Tensor& indices) {
  if (!index_fault.defined()) index_fault = zeros({sizeof(IndexFault) / sizeof(int64_t)}, indices.options());
  fault_is_unread = true;
  check_indices_kernel<<<1, kWarp, 0, current_stream()>>>(
      {op, 0, count}, least, indices.numel(), read<int64_t>(indices),
      reinterpret_cast<IndexFault*>(write<int64_t>(index_fault)));
  check_launch("check_indices_kernel");
}

void take_along_gpu(const Tensor& x, const Tensor& indices, Tensor& out) {
  with_any_type(x, [&]<class T>() {
    take_along_kernel<T><<<grid_for_elements(out.numel()), kBlock, 0, current_stream()>>>(
        out.numel(), Matrices(read_strided<T>(x), x), Matrices(read_strided<int64_t>(indices), indices),
        write<T>(out));
    check_launch("take_along_kernel");
  });
}

void scatter_add_gpu(const Tensor& values, const Tensor& indices, Tensor& x) {
  const int64_t columns = x.size(0) * x.size(2);
  with_element_type(x, [&]<class T>() {
    scatter_add_kernel<T><<<grid_for_elements(columns), kBlock, 0, current_stream()>>>(
        columns, Matrices(read_strided<T>(values), values), Matrices(read_strided<int64_t>(indices), indices),
        Matrices(write<T>(x), x));
    check_launch("scatter_add_kernel");
  });
}

void top_k_gpu(Order order, const Tensor& x, Tensor& indices) {
  with_any_type(x, [&]<class T>() {
    top_k_kernel<T><<<grid_for_rows(x.size(0)), kBlock, 0, current_stream()>>>(
        order, x.size(0), x.size(1), indices.size(1), read<T>(x), write<int64_t>(indices));
    check_launch("top_k_kernel");
  });
}

}  // namespace fg::FG_GPU
