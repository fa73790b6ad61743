// Tensor cores: the 32 lanes of a warp hold three small matrices between them, and compute D = A B + C.
// NVIDIA does not say which lane holds which element. Here x[t] of a lane is element 32 t + lane, counted
// along the rows. That is not a GPU's order, so a kernel that relies on one gets a wrong result.
#pragma once

#include "cuda_bf16.h"

namespace nvcuda::wmma {

struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
namespace precision {
struct tf32;
}
enum layout_t { mem_row_major, mem_col_major };

// 10 bits of the fraction stay. Ties go away from 0.
__EMU_INLINE float __float_to_tf32(float x) {
  return x != x ? x : __builtin_bit_cast(float, (__builtin_bit_cast(unsigned, x) + 0x1000) & ~0x1FFFU);
}

template <class Use, int m, int n, int k, class T, class Layout = void>
class fragment {
  static constexpr bool kIsSum = std::is_same_v<Use, accumulator>, kIsHalf = std::is_same_v<T, half>,
                        kIsTf32 = std::is_same_v<T, precision::tf32>;
  static constexpr bool kUsualShape = k == 16 && m * n == 256 && m >= 8 && n >= 8,
                        kTf32Shape = k == 8 && m == 16 && n == 16;
  static_assert(kIsSum == std::is_void_v<Layout>, "a fragment has a layout unless it is an accumulator");
  static_assert(
      kIsSum && std::is_same_v<T, float> ? kUsualShape || kTf32Shape
      : kIsTf32                          ? kTf32Shape && !kIsSum
                : kUsualShape && (kIsHalf || (std::is_same_v<T, nv_bfloat16> && !kIsSum)),
      "emucc's wmma has half and nv_bfloat16 in 16x16x16, 32x8x16 and 8x32x16, and tf32 in 16x16x8");

 public:
  static constexpr int __rows = std::is_same_v<Use, matrix_b> ? k : m;
  static constexpr int __cols = std::is_same_v<Use, matrix_a> ? k : n;
  static constexpr int __own = __rows * __cols / warpSize;

  // As on a GPU, an operand in half has 16 elements, of which some may be repeats.
  enum { num_elements = kIsHalf && !kIsSum ? 16 : __own, num_storage_elements = num_elements };
  using element_type = T;
  using storage_element_type = std::conditional_t<kIsTf32, float, T>;
  storage_element_type x[num_elements];

  // Where x[t] lies in memory.
  __EMU_INLINE static size_t __offset(int t, int lane, size_t ldm, layout_t layout) {
    const int element = t % __own * warpSize + lane, row = element / __cols, col = element % __cols;
    return layout == mem_row_major ? row * ldm + col : col * ldm + row;
  }

  // A tensor core ignores the last 13 bits of a float.
  __EMU_INLINE void __copy_to(float* values) const {
    for (int t = 0; t < __own; ++t) {
      const unsigned bits = __builtin_bit_cast(unsigned, static_cast<float>(x[t]));
      values[t] = __builtin_bit_cast(float, kIsTf32 ? bits & ~0x1FFFU : bits);
    }
  }
};

template <class Fragment>
__EMU_INLINE void fill_fragment(Fragment& f, const typename Fragment::storage_element_type& value) {
  for (auto& element : f.x) element = value;
}

template <class Fragment>
__EMU_INLINE void __load(Fragment& f, const typename Fragment::storage_element_type* first, unsigned ldm,
                         layout_t layout, int line) {
  const int lane = __emu::begin_matrix_access(first, ldm * sizeof *first, layout, line);
  for (int t = 0; t < Fragment::num_elements; ++t) f.x[t] = first[Fragment::__offset(t, lane, ldm, layout)];
}

template <class Use, int m, int n, int k, class T, class Layout>
__EMU_INLINE void load_matrix_sync(fragment<Use, m, n, k, T, Layout>& f,
                                   const std::decay_t<decltype(*f.x)>* first, unsigned ldm,
                                   __emu::Line line = {}) {
  static_assert(!std::is_void_v<Layout>, "loading an accumulator takes mem_row_major or mem_col_major");
  __load(f, first, ldm, std::is_same_v<Layout, row_major> ? mem_row_major : mem_col_major, line.number);
}

template <int m, int n, int k, class T>
__EMU_INLINE void load_matrix_sync(fragment<accumulator, m, n, k, T>& f, const T* first, unsigned ldm,
                                   layout_t layout, __emu::Line line = {}) {
  __load(f, first, ldm, layout, line.number);
}

template <int m, int n, int k, class T>
__EMU_INLINE void store_matrix_sync(T* first, const fragment<accumulator, m, n, k, T>& f, unsigned ldm,
                                    layout_t layout, __emu::Line line = {}) {
  const int lane = __emu::begin_matrix_access(first, ldm * sizeof(T), layout, line.number);
  for (int t = 0; t < f.num_elements; ++t) first[f.__offset(t, lane, ldm, layout)] = f.x[t];
}

template <int m, int n, int k, class Out, class T, class LayoutA, class LayoutB, class In>
__EMU_INLINE void mma_sync(fragment<accumulator, m, n, k, Out>& d,
                           const fragment<matrix_a, m, n, k, T, LayoutA>& a,
                           const fragment<matrix_b, m, n, k, T, LayoutB>& b,
                           const fragment<accumulator, m, n, k, In>& c, __emu::Line line = {}) {
  static_assert(std::is_same_v<T, half> || (std::is_same_v<In, float> && std::is_same_v<Out, float>),
                "only half operands may have half accumulators");
  __emu::Fragments own;
  a.__copy_to(own.a);
  b.__copy_to(own.b);
  c.__copy_to(own.sums);
  __emu::multiply_fragments(own, n, k, line.number);
  for (int t = 0; t < d.num_elements; ++t) d.x[t] = own.sums[t];
}

}  // namespace nvcuda::wmma
