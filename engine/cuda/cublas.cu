#include <cublas_v2.h>

#include "engine/bfloat16.h"
#include "engine/cuda/common.cuh"
#include "engine/cuda/library.cuh"
#include "engine/kernels.h"
#include "engine/storage.h"

#define FG_CUBLAS_LIBRARY text("libcublas.so.", CUBLAS_VER_MAJOR)
#define FG_CUBLAS(name) FG_CALL(FG_CUBLAS_LIBRARY, name)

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
    throw ShapeError("matmul: cuBLAS takes sizes below 2^31, not ", size);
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

__global__ void bfloat16_kernel(int64_t count, const float* __restrict__ x, uint16_t* __restrict__ out) {
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    out[i] = static_cast<uint16_t>(bfloat16_bits(x[i]));
  }
}

// All the memory that x spans, so that its strides still hold. Two elements fill one of the result's.
Tensor in_bfloat16(const Tensor& x) {
  Tensor halves({ceil_div(x.extent(), 2)}, x.options());
  bfloat16_kernel<<<grid_for_elements(x.extent()), kBlock, 0, current_stream()>>>(
      x.extent(), read_strided<float>(x), reinterpret_cast<uint16_t*>(write<float>(halves)));
  check_launch("bfloat16_kernel");
  return halves;
}

// cuBLAS's header overloads the name. This is the function that the library exports.
using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                  const void*, const void*, cudaDataType, int, long long, const void*,
                                  cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                  long long, int, cublasComputeType_t, cublasGemmAlgo_t);

// c^T = b^T a^T + beta c^T
template <class T>
void multiply(const Operand& a, const Operand& b, T beta, Tensor& c) {
  const bool wide = c.dtype() == DType::float64, halved = precision_of(c) == Precision::bf16;
  const cudaDataType result = wide ? CUDA_R_64F : CUDA_R_32F, operands = halved ? CUDA_R_16BF : result;
  const cublasComputeType_t arithmetic = wide                                 ? CUBLAS_COMPUTE_64F
                                         : precision_of(c) == Precision::tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                                              : CUBLAS_COMPUTE_32F;
  const Tensor left = halved ? in_bfloat16(a.matrices) : a.matrices;
  const Tensor right =
      halved ? prepared(b.matrices, typeid(Operand), [&] { return in_bfloat16(b.matrices); }) : b.matrices;

  const T alpha = 1;
  const int m = as_int(c.size(1)), n = as_int(c.size(2)), k = as_int(a.matrices.size(2));
  const auto gemm = FG_CALL_AS(GemmEx, FG_CUBLAS_LIBRARY, cublasGemmStridedBatchedEx);
  check_cublas(gemm(handle(), b.op, a.op, n, m, k, &alpha,                  //
                    right.address(), operands, b.ld, b.matrices.stride(0),  //
                    left.address(), operands, a.ld, a.matrices.stride(0),   //
                    &beta, c.mutable_address(), result, n, c.stride(0), as_int(c.size(0)), arithmetic,
                    CUBLAS_GEMM_DEFAULT),
               "cublasGemmStridedBatchedEx");
}

}  // namespace

void cublas_gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  if (bias.defined()) kernels::copy_into(c, bias);
  with_element_type(c, [&]<class T>() { multiply<T>(Operand(a), Operand(b), bias.defined() ? 1 : 0, c); });
}

}  // namespace fg::FG_GPU
