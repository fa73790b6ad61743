// Stand-ins for the cuBLAS calls that we make, so that the real call sites run on the emulator.
// As in cuBLAS, matrices are column-major: element (i, j) is at i + j * ld.
#pragma once

#include "engine/emu/cuda.h"

// NOLINTBEGIN(readability-identifier-naming): these are cuBLAS's names
namespace fg::emu {

enum cublasStatus_t { CUBLAS_STATUS_SUCCESS = 0, CUBLAS_STATUS_INVALID_VALUE = 7 };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
using cublasHandle_t = struct CublasContext*;

inline cublasStatus_t cublasCreate_v2(cublasHandle_t*) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetStream_v2(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }

// C[i] = alpha op(A[i]) op(B[i]) + beta C[i], where op(A) is m by k and op(B) is k by n.
// With beta = 0, C is not read.
template <class T>
cublasStatus_t gemm_strided_batched(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                                    int m, int n, int k, const T* alpha, const T* a, int lda,
                                    long long stride_a, const T* b, int ldb, long long stride_b,
                                    const T* beta, T* c, int ldc, long long stride_c, int batch);

inline constexpr auto& cublasSgemmStridedBatched = gemm_strided_batched<float>;
inline constexpr auto& cublasDgemmStridedBatched = gemm_strided_batched<double>;

}  // namespace fg::emu
// NOLINTEND(readability-identifier-naming)
