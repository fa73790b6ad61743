// cuBLAS's products of a = [1 2 3; 4 5 6], which is stored by columns.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <initializer_list>

#include "check.h"

#define BLAS(call) EXPECT((call) == CUBLAS_STATUS_SUCCESS)

template <class T>
T* with(std::initializer_list<float> values) {
  T *block = managed<T>(values.size()), *next = block;
  for (float value : values) *next++ = value;
  return block;
}

template <class T>
bool holds(const T* block, std::initializer_list<float> values) {
  CHECK(cudaDeviceSynchronize());
  for (float value : values) {
    if (float(*block++) != value) return false;
  }
  return true;
}

int main() {
  const cublasOperation_t as_is = CUBLAS_OP_N, transposed = CUBLAS_OP_T;
  const float one = 1, zero = 0, two = 2;
  cublasHandle_t handle;
  cublasLtHandle_t light;
  BLAS(cublasCreate(&handle));
  BLAS(cublasLtCreate(&light));

  float *a = with<float>({1, 4, 2, 5, 3, 6}), *c = with<float>({NAN, NAN, NAN, NAN});
  BLAS(cublasSgemm(handle, as_is, transposed, 2, 2, 3, &one, a, 2, a, 2, &zero, c, 2));
  EXPECT(holds(c, {14, 32, 32, 77}));
  EXPECT(cublasSgemm(handle, as_is, as_is, 2, 2, 3, &one, a, 2, a, 2, &zero, c, 2) ==
         CUBLAS_STATUS_INVALID_VALUE);

  // Each column with itself, added to what c holds.
  BLAS(cublasSgemmStridedBatched(handle, transposed, as_is, 1, 1, 2, &two, a, 2, 2, a, 2, 2, &one, c, 1, 1,
                                 3));
  EXPECT(holds(c, {48, 90, 122, 77}));
  float** list = managed<float*>(4);
  list[0] = a, list[1] = a + 4, list[2] = c + 1, list[3] = c;
  BLAS(cublasSgemmBatched(handle, transposed, as_is, 1, 1, 2, &one, list, 2, list, 2, &zero, list + 2, 1, 2));
  EXPECT(holds(c, {45, 17}));

  half *h = with<half>({1, 4, 2, 5, 3, 6}), *hc = managed<half>(4), half_one = 1, half_zero = 0;
  BLAS(cublasHgemm(handle, as_is, transposed, 2, 2, 3, &half_one, h, 2, h, 2, &half_zero, hc, 2));
  EXPECT(holds(hc, {14, 32, 32, 77}));
  nv_bfloat16* b = with<nv_bfloat16>({1, 4, 2, 5, 3, 6});
  BLAS(cublasGemmEx(handle, as_is, transposed, 2, 2, 3, &two, b, CUDA_R_16BF, 2, b, CUDA_R_16BF, 2, &zero, c,
                    CUDA_R_32F, 2, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT));
  EXPECT(holds(c, {28, 64, 64, 154}));

  float *x = with<float>({1, 0, -1}), dot = 0, fetched[2];
  BLAS(cublasSgemv(handle, as_is, 2, 3, &one, a, 2, x, 1, &zero, c, 1));
  EXPECT(holds(c, {-2, -2}));
  BLAS(cublasSgemv(handle, transposed, 2, 3, &one, a, 2, x, 2, &zero, c, 1));
  BLAS(cublasSaxpy(handle, 3, &two, a, 2, c, 1));
  BLAS(cublasSscal(handle, 3, &two, c, 1));
  EXPECT(holds(c, {-2, 2, 6}));
  BLAS(cublasSdot(handle, 3, c, 1, x, -1, &dot));
  BLAS(cublasGetVector(2, sizeof(float), c, 2, fetched, 1));
  EXPECT(dot == 8 && fetched[0] == -2 && fetched[1] == 6);

  BLAS(cublasLtDestroy(light));
  BLAS(cublasDestroy(handle));
  return finish();
}
