// Stand-ins for the cuBLAS calls that we make, so that the real call sites run on the emulator.
// As in cuBLAS, matrices are column-major: element (i, j) is at i + j * ld.
#pragma once

#include "engine/emu/cuda.h"

// NOLINTBEGIN(readability-identifier-naming): these are cuBLAS's names
namespace fg::emu {

enum cublasStatus_t {
  CUBLAS_STATUS_SUCCESS = 0,
  CUBLAS_STATUS_INVALID_VALUE = 7,
  CUBLAS_STATUS_NOT_SUPPORTED = 15
};
enum cudaDataType { CUDA_R_32F, CUDA_R_64F, CUDA_R_16BF };
enum cublasComputeType_t { CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_32F_FAST_TF32, CUBLAS_COMPUTE_64F };
enum cublasGemmAlgo_t { CUBLAS_GEMM_DEFAULT };
enum cublasOperation_t { CUBLAS_OP_N, CUBLAS_OP_T };
using cublasHandle_t = struct CublasContext*;

inline cublasStatus_t cublasCreate_v2(cublasHandle_t*) { return CUBLAS_STATUS_SUCCESS; }
inline cublasStatus_t cublasSetStream_v2(cublasHandle_t, cudaStream_t) { return CUBLAS_STATUS_SUCCESS; }

// C[i] = alpha op(A[i]) op(B[i]) + beta C[i], where op(A) is m by k and op(B) is k by n.
// With beta = 0, C is not read.
cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a,
                                          cublasOperation_t op_b, int m, int n, int k, const void* alpha,
                                          const void* a, cudaDataType a_type, int lda, long long stride_a,
                                          const void* b, cudaDataType b_type, int ldb, long long stride_b,
                                          const void* beta, void* c, cudaDataType c_type, int ldc,
                                          long long stride_c, int batch, cublasComputeType_t arithmetic,
                                          cublasGemmAlgo_t algorithm);

}  // namespace fg::emu
// NOLINTEND(readability-identifier-naming)
