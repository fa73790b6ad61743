#include "engine/cuda/cublas.cuh"
#include "engine/cuda/library.cuh"
#include "engine/kernels.h"

#ifdef __CUDACC__
#include <cublas_v2.h>
#else
#include "engine/emu/cublas.h"
#endif

#define FG_CUBLAS(name) FG_CALL(text("libcublas.so.", CUBLAS_VER_MAJOR), name)

namespace fg::FG_GPU {
namespace {

void check_cublas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw KernelError(call, " failed with cuBLAS status ", static_cast<int>(status));
  }
}

cublasHandle_t handle() {
  static cublasHandle_t shared = [] {
    cublasHandle_t created = nullptr;
    check_cublas(FG_CUBLAS(cublasCreate_v2)(&created), "cublasCreate");
    check_cublas(FG_CUBLAS(cublasSetStream_v2)(created, current_stream()), "cublasSetStream");
    return created;
  }();
  return shared;
}

int as_int(int64_t size) {
  if (size > INT32_MAX) {
    throw ShapeError("matmul: cuBLAS takes sizes below 2^31, not ", size, ". Use --gemm own.");
  }
  return static_cast<int>(size);
}

// cuBLAS is column-major, so it reads a row-major matrix as its transpose. An Operand makes it see x^T.
struct Operand {
  explicit Operand(const Tensor& x) : matrices(x) {
    const int64_t rows = x.size(1), cols = x.size(2);
    if (x.stride(2) == 1 && x.stride(1) >= cols) {
      ld = as_int(x.stride(1));
    } else if (x.stride(1) == 1 && x.stride(2) >= rows) {
      op = CUBLAS_OP_T;
      ld = as_int(x.stride(2));
    } else {
      matrices = kernels::clone(x);
      ld = as_int(cols);
    }
  }

  Tensor matrices;
  cublasOperation_t op = CUBLAS_OP_N;
  int ld;
};

// c^T = b^T a^T + beta c^T
template <class T, class Gemm>
void call(Gemm gemm, const Operand& a, const Operand& b, T beta, Tensor& c) {
  const T alpha = 1;
  const int m = as_int(c.size(1)), n = as_int(c.size(2)), k = as_int(a.matrices.size(2));
  check_cublas(gemm(handle(), b.op, a.op, n, m, k, &alpha,                                    //
                    static_cast<const T*>(b.matrices.address()), b.ld, b.matrices.stride(0),  //
                    static_cast<const T*>(a.matrices.address()), a.ld, a.matrices.stride(0),  //
                    &beta, static_cast<T*>(c.mutable_address()), n, c.stride(0), as_int(c.size(0))),
               "cublasGemmStridedBatched");
}

}  // namespace

void cublas_gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  const auto sgemm = FG_CUBLAS(cublasSgemmStridedBatched);
  const auto dgemm = FG_CUBLAS(cublasDgemmStridedBatched);
  if (bias.defined()) kernels::copy_into(c, bias);
  if (c.dtype() == DType::float32) {
    return call<float>(sgemm, Operand(a), Operand(b), bias.defined() ? 1 : 0, c);
  }
  call<double>(dgemm, Operand(a), Operand(b), bias.defined() ? 1 : 0, c);
}

}  // namespace fg::FG_GPU
