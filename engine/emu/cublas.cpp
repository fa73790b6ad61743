// Stand-ins for cuBLAS, written from its documentation. They run on the handle's stream, like kernels.
#include <algorithm>
#include <cstdlib>

#include "engine/emu/matrices.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool tf32 = false;
  bool scalars_on_device = false;
};

namespace __emu {
namespace {

// Element i of a vector of n, checked for reading. A negative step starts from the far end.
template <class T>
T& element(T* x, int64_t i, int64_t n, int step) {
  T* address = x + (step < 0 ? i - (n - 1) : i) * step;
  check_read(address, sizeof(T));
  return *address;
}

template <class T>
void store(T& place, T value) {
  check_write(&place, sizeof(T));
  place = value;
}

cublasStatus_t start(cublasHandle_t handle, const char* name, std::function<void()> work) {
  const cudaError_t error = fg::emu::enqueue(handle->stream, name, std::move(work));
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

template <class T>
cublasStatus_t set(cublasHandle_t handle, T cublasContext::*setting, T value) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  handle->*setting = value;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t copy_matrix(int rows, int cols, size_t bytes, const void* from, int from_ld, void* to,
                           int to_ld, cudaMemcpyKind kind) {
  if (rows < 0 || cols < 0 || from_ld < 1 || to_ld < 1) return CUBLAS_STATUS_INVALID_VALUE;
  const cudaError_t error = cudaMemcpy2D(to, to_ld * bytes, from, from_ld * bytes, rows * bytes, cols, kind);
  return error == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_MAPPING_ERROR;
}

}  // namespace

cublasStatus_t gemm(cublasHandle_t handle, int m, int n, int k, const void* alpha, Matrices a, Matrices b,
                    const void* beta, Matrices c, int batch, cublasComputeType_t arithmetic) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  if (std::min({m, n, k, batch}) < 0 || a.ld < std::max(1, a.op == CUBLAS_OP_N ? m : k) ||
      b.ld < std::max(1, b.op == CUBLAS_OP_N ? k : n) || c.ld < std::max(1, m)) {
    return CUBLAS_STATUS_INVALID_VALUE;
  }
  const cudaDataType sums = type_of_sums(arithmetic);
  if (!types_fit(sums, a.type, b.type, c.type)) return CUBLAS_STATUS_NOT_SUPPORTED;
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  if (handle->tf32 && arithmetic == CUBLAS_COMPUTE_32F && a.type == CUDA_R_32F) {
    arithmetic = CUBLAS_COMPUTE_32F_FAST_TF32;
  }

  const auto run = [&]<class Scalar, class T>(Scalar, T) {
    const auto scale = scalar(handle->scalars_on_device, static_cast<const Scalar*>(alpha));
    const auto kept = scalar(handle->scalars_on_device, static_cast<const Scalar*>(beta));
    return start(handle, "cuBLAS's product", [=] {
      for (int index = 0; index < batch; ++index) {
        pack(multiply<T>(m, n, k, scale(), a, b, kept(), c, index, arithmetic), m, n, c, index);
      }
    });
  };
  return with_sums(sums, run);
}

template <class T>
cublasStatus_t axpy(cublasHandle_t handle, int n, const T* alpha, const T* x, int x_step, T* y, int y_step) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  return start(handle, "cuBLAS's axpy", [=, scale = scalar(handle->scalars_on_device, alpha)] {
    for (int i = 0; i < n; ++i) {
      T& out = element(y, i, n, y_step);
      store(out, scale() * element(x, i, n, x_step) + out);
    }
  });
}

template <class T>
cublasStatus_t scal(cublasHandle_t handle, int n, const T* alpha, T* x, int step) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  return start(handle, "cuBLAS's scal", [=, scale = scalar(handle->scalars_on_device, alpha)] {
    for (int i = 0; i < n && step > 0; ++i) {
      T& out = element(x, i, n, step);
      store(out, scale() * out);
    }
  });
}

template <class T>
cublasStatus_t dot(cublasHandle_t handle, int n, const T* x, int x_step, const T* y, int y_step, T* result) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  const cublasStatus_t status = start(handle, "cuBLAS's dot", [=, on_device = handle->scalars_on_device] {
    double total = 0;  // as exact as the GPU's tree of sums
    for (int i = 0; i < n; ++i) total += element(x, i, n, x_step) * element(y, i, n, y_step);
    if (on_device) check_write(result, sizeof(T));
    *result = total;
  });
  if (!handle->scalars_on_device) cudaStreamSynchronize(handle->stream);
  return status;
}

template decltype(axpy<float>) axpy;
template decltype(axpy<double>) axpy;
template decltype(scal<float>) scal;
template decltype(scal<double>) scal;
template decltype(dot<float>) dot;
template decltype(dot<double>) dot;

}  // namespace __emu

inline namespace __emu_api {

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  *handle = new cublasContext;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  delete handle;
  cudaDeviceSynchronize();
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  return __emu::set(handle, &cublasContext::stream, stream);
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  return reinterpret_cast<uintptr_t>(workspace) % 256 == 0 ? CUBLAS_STATUS_SUCCESS
                                                           : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  return __emu::set(handle, &cublasContext::tf32, mode == CUBLAS_TF32_TENSOR_OP_MATH);
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  return __emu::set(handle, &cublasContext::scalars_on_device, mode == CUBLAS_POINTER_MODE_DEVICE);
}

const char* cublasGetStatusName(cublasStatus_t status) {
#define FG_NAME(name, code) \
  if (status == (code)) return "CUBLAS_STATUS_" #name;
  __EMU_STATUSES(FG_NAME)
#undef FG_NAME
  return "<unknown>";
}

cublasStatus_t cublasSetMatrix(int rows, int cols, size_t bytes, const void* from, int from_ld, void* to,
                               int to_ld) {
  return __emu::copy_matrix(rows, cols, bytes, from, from_ld, to, to_ld, cudaMemcpyHostToDevice);
}

cublasStatus_t cublasGetMatrix(int rows, int cols, size_t bytes, const void* from, int from_ld, void* to,
                               int to_ld) {
  return __emu::copy_matrix(rows, cols, bytes, from, from_ld, to, to_ld, cudaMemcpyDeviceToHost);
}

}  // namespace __emu_api
