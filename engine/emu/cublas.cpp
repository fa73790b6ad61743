#include "engine/emu/cublas.h"

#include <algorithm>

#include "engine/strided.h"

namespace fg::emu {
namespace {

// op(X) as a matrix of rows by cols, once its memory is known to be on the device.
template <class T>
Matrix<T*> operand(cublasOperation_t op, T* data, int64_t rows, int64_t cols, int64_t ld) {
  if (op == CUBLAS_OP_T) {
    return operand(CUBLAS_OP_N, data, cols, rows, ld).transposed();  // NOLINT: swapped on purpose
  }
  const int64_t extent = rows * cols == 0 ? 0 : rows + (cols - 1) * ld;
  return {static_cast<T*>(host_address("cuBLAS", data, extent * sizeof(T))), rows, cols, 1, ld};
}

}  // namespace

template <class T>
cublasStatus_t gemm_strided_batched(cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                    int n, int k, const T* alpha, const T* a, int lda, long long stride_a,
                                    const T* b, int ldb, long long stride_b, const T* beta, T* c, int ldc,
                                    long long stride_c, int batch) {
  if (std::min({m, n, k, batch}) < 0 || lda < std::max(1, op_a == CUBLAS_OP_N ? m : k) ||
      ldb < std::max(1, op_b == CUBLAS_OP_N ? k : n) || ldc < std::max(1, m)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  for (int index = 0; index < batch; ++index) {
    const auto left = operand(op_a, a + index * stride_a, m, k, lda);
    const auto right = operand(op_b, b + index * stride_b, k, n, ldb);
    const auto out = operand(CUBLAS_OP_N, c + index * stride_c, m, n, ldc);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < m; ++i) {
        T total = 0;
        for (int p = 0; p < k; ++p) total += left(i, p) * right(p, j);
        out(i, j) = *alpha * total + (*beta == 0 ? 0 : *beta * out(i, j));
      }
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

template decltype(gemm_strided_batched<float>) gemm_strided_batched<float>;
template decltype(gemm_strided_batched<double>) gemm_strided_batched<double>;

}  // namespace fg::emu
