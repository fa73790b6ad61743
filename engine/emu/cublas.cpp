#include "engine/emu/cublas.h"

#include <algorithm>

#include "engine/bfloat16.h"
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

// TF32 keeps 10 bits of the fraction.
float rounded_to_tf32(float x) {
  return x != x ? x : from_bits((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1FFFU);
}

}  // namespace

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t, cublasOperation_t op_a, cublasOperation_t op_b,
                                          int m, int n, int k, const void* alpha, const void* a,
                                          cudaDataType a_type, int lda, long long stride_a, const void* b,
                                          cudaDataType b_type, int ldb, long long stride_b, const void* beta,
                                          void* c, cudaDataType c_type, int ldc, long long stride_c,
                                          int batch, cublasComputeType_t arithmetic, cublasGemmAlgo_t) {
  if (std::min({m, n, k, batch}) < 0 || lda < std::max(1, op_a == CUBLAS_OP_N ? m : k) ||
      ldb < std::max(1, op_b == CUBLAS_OP_N ? k : n) || ldc < std::max(1, m)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  // `value` turns a stored element of A or B into a number.
  const auto run = [&]<class Stored, class T>(T (*value)(Stored)) {
    enqueue([=, scale = *static_cast<const T*>(alpha), kept = *static_cast<const T*>(beta)] {
      for (int index = 0; index < batch; ++index) {
        const auto left = operand(op_a, static_cast<const Stored*>(a) + index * stride_a, m, k, lda);
        const auto right = operand(op_b, static_cast<const Stored*>(b) + index * stride_b, k, n, ldb);
        const auto out = operand(CUBLAS_OP_N, static_cast<T*>(c) + index * stride_c, m, n, ldc);
        for (int j = 0; j < n; ++j) {
          for (int i = 0; i < m; ++i) {
            T total = 0;
            for (int p = 0; p < k; ++p) total += value(left(i, p)) * value(right(p, j));
            out(i, j) = scale * total + (kept == 0 ? 0 : kept * out(i, j));
          }
        }
      }
    });
    return CUBLAS_STATUS_SUCCESS;
  };
  const auto is = [&](cudaDataType operands, cudaDataType result, cublasComputeType_t sums) {
    return a_type == operands && b_type == operands && c_type == result && arithmetic == sums;
  };
  if (is(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F)) return run(+[](double x) { return x; });
  if (is(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F)) return run(+[](float x) { return x; });
  if (is(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32)) return run(rounded_to_tf32);
  if (is(CUDA_R_16BF, CUDA_R_32F, CUBLAS_COMPUTE_32F)) {
    return run(+[](uint16_t x) { return from_bits(uint32_t{x} << 16); });
  }
  return CUBLAS_STATUS_NOT_SUPPORTED;
}

}  // namespace fg::emu
