// cuBLAS's matrix products, and the few vector calls that courses start with.
// Matrices are column-major: element (i, j) is at i + j * ld.
#pragma once

#include <stdint.h>

#include "cuda_bf16.h"

#define CUBLAS_API_H_
#define CUBLAS_VER_MAJOR 12

// clang-format off
#define __EMU_STATUSES(X) \
  X(SUCCESS, 0) X(NOT_INITIALIZED, 1) X(ALLOC_FAILED, 3) X(INVALID_VALUE, 7) X(ARCH_MISMATCH, 8) \
  X(MAPPING_ERROR, 11) X(EXECUTION_FAILED, 13) X(INTERNAL_ERROR, 14) X(NOT_SUPPORTED, 15) X(LICENSE_ERROR, 16)
// clang-format on
#define __EMU_ENUMERATOR(name, code) CUBLAS_STATUS_##name = (code),
enum cublasStatus_t { __EMU_STATUSES(__EMU_ENUMERATOR) };
#undef __EMU_ENUMERATOR

enum cudaDataType_t { CUDA_R_32F, CUDA_R_64F, CUDA_R_16F, CUDA_R_16BF = 14 };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C };
enum cublasGemmAlgo_t {
  CUBLAS_GEMM_DEFAULT = -1,
  CUBLAS_GEMM_DFALT = -1,
  CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99
};
enum cublasMath_t {
  CUBLAS_DEFAULT_MATH,
  CUBLAS_TENSOR_OP_MATH,
  CUBLAS_PEDANTIC_MATH,
  CUBLAS_TF32_TENSOR_OP_MATH
};
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasComputeType_t {
  CUBLAS_COMPUTE_16F = 64,
  CUBLAS_COMPUTE_32F = 68,
  CUBLAS_COMPUTE_32F_PEDANTIC,
  CUBLAS_COMPUTE_64F,
  CUBLAS_COMPUTE_32F_FAST_16F = 74,
  CUBLAS_COMPUTE_32F_FAST_16BF,
  CUBLAS_COMPUTE_32F_FAST_TF32 = 77
};
using cudaDataType = cudaDataType_t;
using cublasDataType_t = cudaDataType_t;
using cublasHandle_t = struct cublasContext*;

#define cublasCreate cublasCreate_v2
#define cublasSetStream cublasSetStream_v2
#define cublasSetWorkspace cublasSetWorkspace_v2

namespace __emu {

// Before version 11, a data type named the arithmetic.
inline cublasComputeType_t arithmetic_of(cublasComputeType_t type) { return type; }
inline cublasComputeType_t arithmetic_of(cudaDataType type) {
  return type == CUDA_R_64F   ? CUBLAS_COMPUTE_64F
         : type == CUDA_R_16F ? CUBLAS_COMPUTE_16F
                              : CUBLAS_COMPUTE_32F;
}

// A batch of matrices, `stride` elements apart. If they are `listed`, `data` is a device array of pointers.
struct Matrices {
  const void* data;
  cudaDataType type;
  int ld;
  long long stride = 0;
  cublasOperation_t op = CUBLAS_OP_N;
  bool listed = false;
};

// c = alpha op(a) op(b) + beta c, where op(a) is m by k and op(b) is k by n. With beta = 0, c is not read.
cublasStatus_t gemm(cublasHandle_t handle, int m, int n, int k, const void* alpha, Matrices a, Matrices b,
                    const void* beta, Matrices c, int batch, cublasComputeType_t arithmetic);

// These exist for float and double.
template <class T>
cublasStatus_t axpy(cublasHandle_t handle, int n, const T* alpha, const T* x, int x_step, T* y, int y_step);
template <class T>
cublasStatus_t scal(cublasHandle_t handle, int n, const T* alpha, T* x, int step);
template <class T>
cublasStatus_t dot(cublasHandle_t handle, int n, const T* x, int x_step, const T* y, int y_step, T* result);

}  // namespace __emu

inline namespace __emu_api {

cublasStatus_t cublasCreate(cublasHandle_t* handle);
cublasStatus_t cublasDestroy(cublasHandle_t handle);
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream);
cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes);
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode);
cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode);
const char* cublasGetStatusName(cublasStatus_t status);
inline const char* cublasGetStatusString(cublasStatus_t status) { return cublasGetStatusName(status); }

cublasStatus_t cublasSetMatrix(int rows, int cols, size_t bytes, const void* from, int from_ld, void* to,
                               int to_ld);
cublasStatus_t cublasGetMatrix(int rows, int cols, size_t bytes, const void* from, int from_ld, void* to,
                               int to_ld);
inline cublasStatus_t cublasSetVector(int n, size_t bytes, const void* from, int from_step, void* to,
                                      int to_step) {
  return cublasSetMatrix(1, n, bytes, from, from_step, to, to_step);
}
inline cublasStatus_t cublasGetVector(int n, size_t bytes, const void* from, int from_step, void* to,
                                      int to_step) {
  return cublasGetMatrix(1, n, bytes, from, from_step, to, to_step);
}

// Every product begins with these parameters.
#define __EMU_GEMM(name) \
  __EMU_INLINE cublasStatus_t name(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,

// clang-format off
template <class Arithmetic>
__EMU_GEMM(cublasGemmStridedBatchedEx) const void* alpha, const void* a, cudaDataType a_type, int lda,
    long long a_stride, const void* b, cudaDataType b_type, int ldb, long long b_stride, const void* beta, void* c,
    cudaDataType c_type, int ldc, long long c_stride, int batch, Arithmetic type, cublasGemmAlgo_t) {
  return __emu::gemm(handle, m, n, k, alpha, {a, a_type, lda, a_stride, op_a}, {b, b_type, ldb, b_stride, op_b},
                     beta, {c, c_type, ldc, c_stride}, batch, __emu::arithmetic_of(type));
}

template <class Arithmetic>
__EMU_GEMM(cublasGemmBatchedEx) const void* alpha, const void* const a[], cudaDataType a_type, int lda,
    const void* const b[], cudaDataType b_type, int ldb, const void* beta, void* const c[], cudaDataType c_type,
    int ldc, int batch, Arithmetic type, cublasGemmAlgo_t) {
  return __emu::gemm(handle, m, n, k, alpha, {a, a_type, lda, 0, op_a, true}, {b, b_type, ldb, 0, op_b, true},
                     beta, {c, c_type, ldc, 0, CUBLAS_OP_N, true}, batch, __emu::arithmetic_of(type));
}

template <class Arithmetic>
__EMU_GEMM(cublasGemmEx) const void* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
    cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type, int ldc, Arithmetic type,
    cublasGemmAlgo_t algorithm) {
  return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0,
                                    beta, c, c_type, ldc, 0, 1, type, algorithm);
}

__EMU_GEMM(cublasSgemmEx) const float* alpha, const void* a, cudaDataType a_type, int lda, const void* b,
    cudaDataType b_type, int ldb, const float* beta, void* c, cudaDataType c_type, int ldc) {
  return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                      CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}

// NOLINTBEGIN(bugprone-macro-parentheses): T is a type
#define __EMU_TYPED_GEMMS(name, T, type)                                                                       \
  __EMU_GEMM(name) const T* alpha, const T* a, int lda, const T* b, int ldb, const T* beta, T* c, int ldc) {   \
    return cublasGemmEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, b, type, ldb, beta, c, type, ldc,    \
                        type, CUBLAS_GEMM_DEFAULT);                                                            \
  }                                                                                                            \
  __EMU_GEMM(name##StridedBatched) const T* alpha, const T* a, int lda, long long a_stride, const T* b,        \
      int ldb, long long b_stride, const T* beta, T* c, int ldc, long long c_stride, int batch) {              \
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type, lda, a_stride, b, type,     \
                                      ldb, b_stride, beta, c, type, ldc, c_stride, batch, type,                \
                                      CUBLAS_GEMM_DEFAULT);                                                    \
  }                                                                                                            \
  __EMU_GEMM(name##Batched) const T* alpha, const T* const a[], int lda, const T* const b[], int ldb,          \
      const T* beta, T* const c[], int ldc, int batch) {                                                       \
    return cublasGemmBatchedEx(handle, op_a, op_b, m, n, k, alpha, (const void* const*)a, type, lda,           \
                               (const void* const*)b, type, ldb, beta, (void* const*)c, type, ldc, batch,      \
                               type, CUBLAS_GEMM_DEFAULT);                                                     \
  }
__EMU_TYPED_GEMMS(cublasHgemm, __half, CUDA_R_16F)
__EMU_TYPED_GEMMS(cublasSgemm, float, CUDA_R_32F)
__EMU_TYPED_GEMMS(cublasDgemm, double, CUDA_R_64F)

// A vector is a matrix of one row, whose ld is its step: y^T = alpha x^T op(a)^T + beta y^T.
#define __EMU_VECTOR_CALLS(prefix, T)                                                                          \
  __EMU_INLINE cublasStatus_t prefix##gemv(cublasHandle_t handle, cublasOperation_t op, int m, int n,          \
      const T* alpha, const T* a, int lda, const T* x, int x_step, const T* beta, T* y, int y_step) {          \
    const bool plain = op == CUBLAS_OP_N;                                                                      \
    return prefix##gemm(handle, CUBLAS_OP_N, plain ? CUBLAS_OP_T : CUBLAS_OP_N, 1, plain ? m : n,              \
                        plain ? n : m, alpha, x, x_step, a, lda, beta, y, y_step);                             \
  }                                                                                                            \
  inline constexpr auto& prefix##axpy = __emu::axpy<T>;                                                        \
  inline constexpr auto& prefix##scal = __emu::scal<T>;                                                        \
  inline constexpr auto& prefix##dot = __emu::dot<T>;
__EMU_VECTOR_CALLS(cublasS, float)
__EMU_VECTOR_CALLS(cublasD, double)
// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

}  // namespace __emu_api
