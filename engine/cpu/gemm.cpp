#include "engine/cpu/gemm.h"

#include <unistd.h>

#include <numeric>

#include "engine/backend.h"
#include "engine/cpu/packed_gemm.h"
#include "engine/cpu/parallel.h"

namespace fg {
namespace cpu {
namespace {

// How c is cut into tasks. Bands of columns come first, since each packs a different part of b. Rows are
// cut only as far as it takes to give every thread the same number of tasks.
struct Split {
  int64_t rows, cols;
};

template <class Gemm>
Split split_for(int64_t batch, int64_t m, int64_t n, int64_t k) {
  constexpr int64_t kLeastMultiplyAdds = 1 << 18;
  const int64_t threads = std::clamp<int64_t>(batch * m * n * k / kLeastMultiplyAdds, 1, num_threads());
  const int64_t panels = ceil_div(n, Gemm::kTileCols);
  const int64_t shares = threads / std::gcd(threads, batch);  // the tasks that one matrix should make
  // A band has 4 panels or more, or reading a costs too much. Any count divides many panels evenly enough.
  int64_t bands = panels >= 8 * shares ? shares : std::gcd(shares, panels);
  while (bands > 1 && (shares % bands != 0 || (panels < 4 * bands && m > n))) --bands;
  return {ceil_div(ceil_div(m, shares / bands), kTileRows) * kTileRows,
          ceil_div(panels, bands) * Gemm::kTileCols};
}

template <class T, class Set>
void threaded_gemm(const Tensor& a, const Tensor& b, const T* bias, Tensor& c) {
  const int64_t batch = c.size(0), m = c.size(1), n = c.size(2), k = a.size(2);
  const Split split = split_for<PackedGemm<T, Set>>(batch, m, n, k);
  const int64_t bands = ceil_div(n, split.cols), tasks = ceil_div(m, split.rows) * bands;
  const auto as = read_matrices<T>(a), bs = read_matrices<T>(b);
  const auto cs = write_matrices<T>(c);
  parallel_tasks(batch * tasks, [&](int64_t task) {
    const int64_t index = task / tasks, row = task % tasks / bands * split.rows,
                  col = task % bands * split.cols;
    const int64_t height = std::min(split.rows, m - row), width = std::min(split.cols, n - col);
    PackedGemm<T, Set>::multiply(as[index].block(row, 0, height, k), bs[index].block(0, col, k, width),
                                 bias ? bias + col : bias, cs[index].block(row, col, height, width));
  });
}

}  // namespace

int64_t packed_block_bytes() {
#ifdef _SC_LEVEL2_CACHE_SIZE
  static const int64_t bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE) / 2, 256 << 10, 1 << 20);
  return bytes;
#else
  return 512 << 10;
#endif
}

void* packing_buffer() {
  // A whole huge page, so that the block does not collide with itself in the cache.
  thread_local Tensor buffer({(2 << 20) / 4}, {});
  return buffer.mutable_address();
}

template <class T>
void multiply(ReadMatrix<T> a, ReadMatrix<T> b, const T* bias, WriteMatrix<T> c) {
  with_isa([&]<class Set>(Set) { PackedGemm<T, Set>::multiply(a, b, bias, c); });
}
template void multiply(ReadMatrix<float>, ReadMatrix<float>, const float*, WriteMatrix<float>);
template void multiply(ReadMatrix<double>, ReadMatrix<double>, const double*, WriteMatrix<double>);

}  // namespace cpu

template <>
void Reference::gemm(In a, In b, In bias, Out c) const {
  with_element_type(c, [&]<class T>() {
    for (int64_t i = 0; i < c.size(0); ++i) {
      cpu::multiply_plain<T>(cpu::read_matrices<T>(a)[i], cpu::read_matrices<T>(b)[i],
                             bias.defined() ? bias.data<T>() : nullptr, cpu::write_matrices<T>(c)[i]);
    }
  });
}

template <>
void Cpu::gemm(In a, In b, In bias, Out c) const {
  with_element_type(c, [&]<class T>() {
    const T* bias_data = bias.defined() ? bias.data<T>() : nullptr;
    cpu::with_isa([&]<class Set>(Set) { cpu::threaded_gemm<T, Set>(a, b, bias_data, c); });
  });
}

}  // namespace fg
