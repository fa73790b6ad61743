// D = A B + C / 2 by one warp, in each type, shape and layout of wmma.
#include <mma.h>

#include <type_traits>

#include "check.h"

using namespace nvcuda;

constexpr int LD = 40;  // the leading dimension of every matrix

template <int M, int N, int K, class Operand, class LayoutA, class LayoutB, class In, class Out>
__global__ void product(const In* a, const In* b, const Out* c, Out* d) {
  wmma::fragment<wmma::matrix_a, M, N, K, Operand, LayoutA> a_frag;
  wmma::fragment<wmma::matrix_b, M, N, K, Operand, LayoutB> b_frag;
  wmma::fragment<wmma::accumulator, M, N, K, Out> sums;
  wmma::load_matrix_sync(a_frag, a, LD);
  wmma::load_matrix_sync(b_frag, b, LD);
  wmma::load_matrix_sync(sums, c, LD, wmma::mem_col_major);
  for (int t = 0; t < sums.num_elements; ++t) sums.x[t] = float(sums.x[t]) / 2;
  wmma::mma_sync(sums, a_frag, b_frag, sums);
  wmma::store_matrix_sync(d, sums, LD, wmma::mem_row_major);
}

template <class Layout, class T>
float at(const T* matrix, int row, int col) {
  return matrix[std::is_same_v<Layout, wmma::row_major> ? row * LD + col : col * LD + row];
}

// Small whole numbers are exact in every type.
template <class T>
T* random_matrix() {
  T* matrix = managed<T>(LD * LD);
  for (int i = 0; i < LD * LD; ++i) matrix[i] = float(rand() % 9 - 4);
  return matrix;
}

template <int M, int N, int K, class Operand, class LayoutA, class LayoutB, class In = Operand,
          class Out = float>
void check_product() {
  const In *a = random_matrix<In>(), *b = random_matrix<In>();
  Out *c = random_matrix<Out>(), *d = random_matrix<Out>();
  product<M, N, K, Operand, LayoutA, LayoutB><<<1, 32>>>(a, b, c, d);
  CHECK(cudaDeviceSynchronize());
  for (int i = 0; i < M; ++i) {
    for (int j = 0; j < N; ++j) {
      float expected = at<wmma::col_major>(c, i, j) / 2;
      for (int k = 0; k < K; ++k) expected += at<LayoutA>(a, i, k) * at<LayoutB>(b, k, j);
      EXPECT(at<wmma::row_major>(d, i, j) == expected);
    }
  }
}

__global__ void round_to_tf32(float* x) { x[threadIdx.x] = wmma::__float_to_tf32(x[threadIdx.x]); }

int main() {
  using Rows = wmma::row_major;
  using Cols = wmma::col_major;
  check_product<16, 16, 16, half, Rows, Cols>();
  check_product<8, 32, 16, half, Cols, Rows, half, half>();
  check_product<32, 8, 16, nv_bfloat16, Cols, Cols>();
  check_product<16, 16, 8, wmma::precision::tf32, Rows, Rows, float>();

  float* x = managed<float>(2);
  x[0] = 1 + 0x1p-12F;
  x[1] = -1 - 0x1p-11F;  // a tie
  round_to_tf32<<<1, 2>>>(x);
  CHECK(cudaDeviceSynchronize());
  EXPECT(x[0] == 1 && x[1] == -1 - 0x1p-10F);
  return finish();
}
