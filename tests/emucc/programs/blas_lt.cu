// cuBLASLt's product and its epilogues, on a = [1 2 3; 4 5 6].
#include <cublasLt.h>
#include <math.h>

#include <initializer_list>

#include "check.h"

#define BLAS(call) EXPECT((call) == CUBLAS_STATUS_SUCCESS)

float* with(std::initializer_list<float> values) {
  float *block = managed<float>(values.size()), *next = block;
  for (float value : values) *next++ = value;
  return block;
}

bool holds(const float* block, std::initializer_list<float> values) {
  CHECK(cudaDeviceSynchronize());
  for (float value : values) {
    if (!(fabsf(*block++ - value) < 1e-3f)) return false;
  }
  return true;
}

int main() {
  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t product;
  cublasLtMatrixLayout_t wide, square;
  BLAS(cublasLtCreate(&handle));
  BLAS(cublasLtMatmulDescCreate(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  BLAS(cublasLtMatrixLayoutCreate(&wide, CUDA_R_32F, 2, 3, 2));
  BLAS(cublasLtMatrixLayoutCreate(&square, CUDA_R_32F, 2, 2, 2));
  const auto set = [&](cublasLtMatmulDescAttributes_t name, auto value) {
    return cublasLtMatmulDescSetAttribute(product, name, &value, sizeof value);
  };

  // d = a a^T + beta c, which is [14 32; 32 77] + beta c.
  float *a = with({1, 4, 2, 5, 3, 6}), *c = with({1, 2, 3, 4}), *d = managed<float>(4),
        *bias = with({-15, -31});
  const auto run = [&](float beta, cublasLtEpilogue_t epilogue) {
    const float one = 1;
    BLAS(set(CUBLASLT_MATMUL_DESC_EPILOGUE, epilogue));
    return cublasLtMatmul(handle, product, &one, a, wide, a, wide, &beta, c, square, d, square, nullptr,
                          nullptr, 0, 0);
  };
  EXPECT(run(0, CUBLASLT_EPILOGUE_DEFAULT) == CUBLAS_STATUS_INVALID_VALUE);  // 2 x 3 times 2 x 3
  EXPECT(set(CUBLASLT_MATMUL_DESC_TRANSB, char{1}) == CUBLAS_STATUS_INVALID_VALUE);
  BLAS(set(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_T));
  BLAS(run(2, CUBLASLT_EPILOGUE_DEFAULT));
  EXPECT(holds(d, {16, 36, 38, 85}) && holds(c, {1, 2, 3, 4}));

  BLAS(set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias));
  BLAS(run(0, CUBLASLT_EPILOGUE_RELU_BIAS));
  EXPECT(holds(d, {0, 1, 17, 46}));

  // GELU keeps its input, and its backward pass reads that.
  float* kept = managed<float>(16);
  BLAS(set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, kept));
  BLAS(set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, int64_t{8}));
  BLAS(run(0, CUBLASLT_EPILOGUE_GELU_AUX_BIAS));
  EXPECT(holds(d, {-0.1588f, 0.8412f, 17, 46}) && holds(kept, {-1, 1}) && holds(kept + 8, {17, 46}));
  BLAS(run(0, CUBLASLT_EPILOGUE_DGELU_BGRAD));
  EXPECT(holds(d, {-1.1615f, 34.6549f, 32, 77}) && holds(bias, {30.8385f, 111.6549f}));
  BLAS(run(0, CUBLASLT_EPILOGUE_BGRADB));
  EXPECT(holds(d, {14, 32, 32, 77}) && holds(bias, {6, 15}));

  // Read by rows, the same memory is [1 4 2; 5 3 6].
  const cublasLtOrder_t by_rows = CUBLASLT_ORDER_ROW;
  const int64_t ld = 3;
  BLAS(cublasLtMatrixLayoutSetAttribute(wide, CUBLASLT_MATRIX_LAYOUT_ORDER, &by_rows, sizeof by_rows));
  BLAS(cublasLtMatrixLayoutSetAttribute(wide, CUBLASLT_MATRIX_LAYOUT_LD, &ld, sizeof ld));
  BLAS(run(0, CUBLASLT_EPILOGUE_DEFAULT));
  EXPECT(holds(d, {21, 29, 29, 70}));

  BLAS(cublasLtMatrixLayoutDestroy(wide));
  BLAS(cublasLtMatrixLayoutDestroy(square));
  BLAS(cublasLtMatmulDescDestroy(product));
  BLAS(cublasLtDestroy(handle));
  return finish();
}
