// Matrix products through NVIDIA's libraries. cuBLAS does the plain product. cuBLASLt can also add a bias, or
// sum an operand, in the same kernel, which it calls an epilogue.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <numeric>

#include "engine/cuda/library.cuh"
#include "engine/cuda/rounded.cuh"
#include "engine/kernels.h"
#include "engine/storage.h"

#define FG_CUBLAS_LIBRARY text("libcublas.so.", CUBLAS_VER_MAJOR)
#define FG_CUBLAS(name, ...) check_cublas(FG_CALL(FG_CUBLAS_LIBRARY, name)(__VA_ARGS__), #name)
#define FG_LT_FUNCTION(name) FG_CALL(text("libcublasLt.so.", CUBLAS_VER_MAJOR), name)
#define FG_LT(name, ...) check_cublas(FG_LT_FUNCTION(name)(__VA_ARGS__), #name)

namespace fg::FG_GPU {
namespace {

void check_cublas(cublasStatus_t status, const char* call) {
  if (status != CUBLAS_STATUS_SUCCESS) {
    throw KernelError(call, " failed with cuBLAS status ", static_cast<int>(status));
  }
}

struct Cublas {
  static constexpr size_t kWorkspaceBytes = 32 << 20;  // without one, it would allocate within a graph

  static const Cublas& shared() {
    static const auto* const one = new Cublas;  // never destroyed, like the cache of blocks
    return *one;
  }

  Cublas() {
    FG_CUBLAS(cublasCreate_v2, &handle);
    FG_CUBLAS(cublasSetStream_v2, handle, current_stream());
    FG_CUBLAS(cublasSetWorkspace_v2, handle, workspace.address(), kWorkspaceBytes);
    FG_LT(cublasLtCreate, &lt);
  }

  Storage workspace{Device::FG_GPU, kWorkspaceBytes};
  cublasHandle_t handle;
  cublasLtHandle_t lt;
};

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
    data = precision_of(x) == Precision::bf16 ? read_rounded(matrices) : matrices.address();
  }

  Tensor matrices;
  const void* data;
  cublasOperation_t op = CUBLAS_OP_N;
  int ld;
};

// c = a b, which cuBLAS sees as c^T = b^T a^T. All three are [batch, rows, cols].
struct Product {
  Product(const Tensor& left, const Tensor& right, const Tensor& out)
      : a(left), b(right), c(out), m(as_int(c.size(1))), n(as_int(c.size(2))), k(as_int(left.size(2))) {
    if (c.dtype() == DType::float64) {
      result = operands = CUDA_R_64F;
      arithmetic = CUBLAS_COMPUTE_64F;
    }
    if (precision_of(c) == Precision::bf16) operands = CUDA_R_16BF;
    if (precision_of(c) == Precision::tf32) arithmetic = CUBLAS_COMPUTE_32F_FAST_TF32;
  }

  Operand a, b;
  Tensor c;
  int m, n, k;
  cudaDataType result = CUDA_R_32F, operands = CUDA_R_32F;
  cublasComputeType_t arithmetic = CUBLAS_COMPUTE_32F;
};

// cuBLAS's header overloads the name. This is the function that the library exports.
using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                                  const void*, const void*, cudaDataType, int, long long, const void*,
                                  cudaDataType, int, long long, const void*, void*, cudaDataType, int,
                                  long long, int, cublasComputeType_t, cublasGemmAlgo_t);

void multiply(Product p, bool adds_to_c) {
  with_element_type(p.c, [&]<class T>() {
    const T alpha = 1, beta = adds_to_c ? 1 : 0;
    const auto gemm = FG_CALL_AS(GemmEx, FG_CUBLAS_LIBRARY, cublasGemmStridedBatchedEx);
    check_cublas(gemm(Cublas::shared().handle, p.b.op, p.a.op, p.n, p.m, p.k, &alpha,  //
                      p.b.data, p.operands, p.b.ld, p.b.matrices.stride(0),            //
                      p.a.data, p.operands, p.a.ld, p.a.matrices.stride(0),            //
                      &beta, p.c.mutable_address(), p.result, p.n, p.c.stride(0), as_int(p.c.size(0)),
                      p.arithmetic, CUBLAS_GEMM_DEFAULT),
                 "cublasGemmStridedBatchedEx");
  });
}

// ---- cuBLASLt takes each setting in a descriptor.

template <class Pointer>
using Owned = std::unique_ptr<std::remove_pointer_t<Pointer>, cublasStatus_t (*)(Pointer)>;

// For a matrix that is rows by cols after `op`.
Owned<cublasLtMatrixLayout_t> layout_of(cudaDataType type, cublasOperation_t op, int rows, int cols, int ld) {
  if (op == CUBLAS_OP_T) std::swap(rows, cols);
  cublasLtMatrixLayout_t layout = nullptr;
  FG_LT(cublasLtMatrixLayoutCreate, &layout, type, rows, cols, ld);
  return {layout, FG_LT_FUNCTION(cublasLtMatrixLayoutDestroy)};
}

Owned<cublasLtMatmulDesc_t> description_of(const Product& p, cublasLtEpilogue_t epilogue,
                                           const void* vector) {
  cublasLtMatmulDesc_t product = nullptr;
  FG_LT(cublasLtMatmulDescCreate, &product, p.arithmetic, p.result);
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    FG_LT(cublasLtMatmulDescSetAttribute, product, name, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, p.b.op);
  set(CUBLASLT_MATMUL_DESC_TRANSB, p.a.op);
  set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue);
  set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, vector);
  return {product, FG_LT_FUNCTION(cublasLtMatmulDescDestroy)};
}

// Unless it is told otherwise, cuBLASLt chooses a kernel for matrices that start at multiples of 256 bytes.
Owned<cublasLtMatmulPreference_t> preference_of(const Product& p) {
  cublasLtMatmulPreference_t preference = nullptr;
  FG_LT(cublasLtMatmulPreferenceCreate, &preference);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t name, auto value) {
    FG_LT(cublasLtMatmulPreferenceSetAttribute, preference, name, &value, sizeof value);
  };
  const auto alignment = [](const void* data) {
    return static_cast<uint32_t>(std::gcd(reinterpret_cast<uintptr_t>(data), 256));
  };
  set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{Cublas::kWorkspaceBytes});
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment(p.b.data));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment(p.a.data));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment(p.c.address()));
  set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment(p.c.address()));
  return {preference, FG_LT_FUNCTION(cublasLtMatmulPreferenceDestroy)};
}

// The epilogue reads or writes `vector`. Returns false if cuBLASLt has no kernel for this product.
bool multiply_with(cublasLtEpilogue_t epilogue, const Tensor& vector, Product p) {
  if (p.result != CUDA_R_32F || p.c.size(0) != 1 || !starts_a_quad(vector)) return false;
  const Cublas& on = Cublas::shared();
  const auto product = description_of(p, epilogue, vector.address());
  const auto first = layout_of(p.operands, p.b.op, p.n, p.k, p.b.ld);
  const auto second = layout_of(p.operands, p.a.op, p.k, p.m, p.a.ld);
  const auto out = layout_of(p.result, CUBLAS_OP_N, p.n, p.m, p.n);

  cublasLtMatmulHeuristicResult_t best{};
  int found = 0;
  const cublasStatus_t status = FG_LT_FUNCTION(cublasLtMatmulAlgoGetHeuristic)(
      on.lt, product.get(), first.get(), second.get(), out.get(), out.get(), preference_of(p).get(), 1, &best,
      &found);
  if (status != CUBLAS_STATUS_SUCCESS || found == 0) return false;

  const float alpha = 1, beta = 0;
  void* c = p.c.mutable_address();
  const cublasStatus_t run = FG_LT_FUNCTION(cublasLtMatmul)(
      on.lt, product.get(), &alpha, p.b.data, first.get(), p.a.data, second.get(), &beta, c, out.get(), c,
      out.get(), &best.algo, on.workspace.address(), Cublas::kWorkspaceBytes, current_stream());
  if (run != CUBLAS_STATUS_NOT_SUPPORTED) check_cublas(run, "cublasLtMatmul");
  return run == CUBLAS_STATUS_SUCCESS;
}

Tensor batch_of_one(const Tensor& x) { return kernels::expand(x, {1, x.size(0), x.size(1)}); }

}  // namespace

void cublas_gemm(const Tensor& a, const Tensor& b, const Tensor& bias, Tensor& c) {
  const Product product(a, b, c);
  if (bias.defined() && multiply_with(CUBLASLT_EPILOGUE_BIAS, bias, product)) return;
  if (bias.defined()) kernels::copy_into(c, bias);
  multiply(product, /*adds_to_c=*/bias.defined());
}

void gemm_add_gpu(const Tensor& a, const Tensor& b, Tensor& c) {
  multiply({batch_of_one(a), batch_of_one(b), batch_of_one(c)}, /*adds_to_c=*/true);
}

// dy is the first operand of dweight = dy^T x, and so cuBLAS's second. Of dweight^T = x^T dy it is the other.
void weight_gradient_gpu(const Tensor& x, const Tensor& dy, Tensor& dbias, Tensor& dweight) {
  const auto transposed = [](const Tensor& matrix) { return batch_of_one(kernels::transpose(matrix, 0, 1)); };
  const bool by_rows = dweight.is_contiguous();
  const Product product = by_rows ? Product(transposed(dy), batch_of_one(x), batch_of_one(dweight))
                                  : Product(transposed(x), batch_of_one(dy), transposed(dweight));
  dbias.storage()->mark_written();
  if (multiply_with(by_rows ? CUBLASLT_EPILOGUE_BGRADB : CUBLASLT_EPILOGUE_BGRADA, dbias, product)) return;
  multiply(product, /*adds_to_c=*/false);
  kernels::copy_into(dbias, kernels::sum_to(dy, dbias.shape()));
}

}  // namespace fg::FG_GPU
