// cuBLASLt's handle, which programs create beside that of cuBLAS. Its products are missing.
#pragma once

#include "cublas_v2.h"

using cublasLtHandle_t = struct cublasLtContext*;

inline namespace __emu_api {
inline cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  return cublasCreate(reinterpret_cast<cublasHandle_t*>(handle));
}
inline cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
  return cublasDestroy(reinterpret_cast<cublasHandle_t>(handle));
}
}  // namespace __emu_api
