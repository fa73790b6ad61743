// A tensor core lets a warp multiply two small matrices in one step. Its operands are rounded, and its sums
// are float32. Each matrix is a fragment, spread over the registers of the 32 lanes. NVIDIA does not say
// which lane holds which element, so whatever needs an element's row or column goes through shared memory.
#pragma once

#include <mma.h>

#include "engine/cuda/panel.cuh"

// bfloat16 and TF32 came with sm_80. For older GPUs the kernels are compiled empty, and never launched.
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
#define FG_TENSOR_CORES
#endif

namespace fg::FG_GPU {

namespace wmma = nvcuda::wmma;

// Whether the GPU runs a version of the kernel that was compiled for sm_80 or later.
template <class Function>
bool has_tensor_cores(Function* kernel) {
  cudaFuncAttributes attributes;
  check(cudaFuncGetAttributes(&attributes, kernel), "cudaFuncGetAttributes");
  return attributes.ptxVersion >= 80;
}

inline constexpr int kFragment = 16;  // a fragment of sums is 16 x 16, and one step adds kDepth terms to each

struct Bf16 {
  using Element = __nv_bfloat16;
  using Operand = __nv_bfloat16;
  static constexpr int kDepth = 16, kPadding = 8;
  __device__ static Element round(float x) { return __float2bfloat16(x); }
};

struct Tf32 {
  using Element = float;
  static constexpr int kDepth = 8, kPadding = 4;
#ifdef FG_TENSOR_CORES
  using Operand = wmma::precision::tf32;
  __device__ static Element round(float x) { return wmma::__float_to_tf32(x); }
#endif
};

// A matrix in a panel, as wmma reads it. Layout is wmma::row_major or wmma::col_major.
template <class Element, class Layout>
struct View {
  static constexpr bool kByRows = std::is_same_v<Layout, wmma::row_major>;

  __device__ View from(int row, int col) const {
    return {first + (kByRows ? row * pitch + col : col * pitch + row), pitch};
  }

  const Element* first;
  int pitch;
};

// The matrix in a panel, or its transpose.
template <bool Transposed = false, class Format, int Rows, int Cols>
__device__ auto view(const Panel<Format, Rows, Cols>& panel) {
  using Layout = std::conditional_t<Transposed, wmma::col_major, wmma::row_major>;
  return View<typename Format::Element, Layout>{panel.value, Panel<Format, Rows, Cols>::kPitch};
}

// Rows x Cols sums, in the registers of one warp. The whole warp calls each function.
template <class Format, int Rows, int Cols>
struct WarpTile {
  using Element = typename Format::Element;
  template <class Use, class T, class Layout = void>
  using Fragment = wmma::fragment<Use, kFragment, kFragment, Format::kDepth, T, Layout>;
  static constexpr int kDown = Rows / kFragment, kAcross = Cols / kFragment;

  __device__ WarpTile() {
    each([&](int i, int j) { wmma::fill_fragment(sums[i][j], 0.F); });
  }

  // sums += a b, where a is Rows x Depth and b is Depth x Cols.
  template <int Depth, class LayoutA, class LayoutB>
  __device__ void add_product(View<Element, LayoutA> a, View<Element, LayoutB> b) {
#pragma unroll 2  // more would load so many fragments ahead that registers spill
    for (int k = 0; k < Depth; k += Format::kDepth) {
      Fragment<wmma::matrix_a, typename Format::Operand, LayoutA> of_a[kDown];
      Fragment<wmma::matrix_b, typename Format::Operand, LayoutB> of_b;
      each([&](int i, int j) {
        if (j == 0) wmma::load_matrix_sync(of_a[i], a.from(i * kFragment, k).first, a.pitch);
        if (i == 0) wmma::load_matrix_sync(of_b, b.from(k, j * kFragment).first, b.pitch);
        wmma::mma_sync(sums[i][j], of_a[i], of_b, sums[i][j]);
      });
    }
  }

  // Multiplies every fragment, element by element, by the 16 x 16 numbers at the left of `factors`.
  template <class Patch>
  __device__ void scale(const Patch& factors) {
    Fragment<wmma::accumulator, float> by;
    wmma::load_matrix_sync(by, factors.value, Patch::kPitch, wmma::mem_row_major);
    each([&](int i, int j) {
      for (int t = 0; t < by.num_elements; ++t) sums[i][j].x[t] *= by.x[t];
    });
  }

  // To shared memory, where every lane may then read it.
  __device__ void store(Panel<Fp32, Rows, Cols>& patch) const {
    __syncwarp();
    each([&](int i, int j) {
      wmma::store_matrix_sync(patch.at(i * kFragment, j * kFragment), sums[i][j], patch.kPitch,
                              wmma::mem_row_major);
    });
    __syncwarp();
  }

  // out(row, col) = finish(sum, col), as far as out reaches. It goes through the warp's own `patch`,
  // and lanes 2 r and 2 r + 1 finish row r of each fragment.
  template <class Patch, class Finish>
  __device__ void write(const WriteMatrix<float>& out, Patch& patch, Finish finish) const {
    each([&](int i, int j) {
      const int top = i * kFragment, left = j * kFragment;
      if (top >= out.rows || left >= out.cols) return;
      __syncwarp();
      wmma::store_matrix_sync(patch.value, sums[i][j], Patch::kPitch, wmma::mem_row_major);
      __syncwarp();
#pragma unroll 1
      for (int col = lane() % 2 * 4; col < kFragment; col += 8) {
        Quad<float> four = quad_at(patch.at(lane() / 2, col));
        for (int t = 0; t < 4; ++t) four.value[t] = finish(four.value[t], left + col + t);
        store_quad(out, top + lane() / 2, left + col, four);
      }
    });
  }

 private:
  // Unrolled, since registers cannot be indexed at run time.
  template <class Body>
  __device__ static void each(Body body) {
#pragma unroll
    for (int j = 0; j < kAcross; ++j) {
#pragma unroll
      for (int i = 0; i < kDown; ++i) body(i, j);
    }
  }

  Fragment<wmma::accumulator, float> sums[kDown][kAcross];
};

}  // namespace fg::FG_GPU
