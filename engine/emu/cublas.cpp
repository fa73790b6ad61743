// Stand-ins for cuBLAS, written from its documentation. They run on the handle's stream, like kernels.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "engine/emu/include/cublas_v2.h"
#include "engine/emu/streams.h"

struct cublasContext {
  cudaStream_t stream = nullptr;
  bool tf32 = false;
  bool scalars_on_device = false;
};

namespace __emu {
namespace {

using fg::emu::check_read;
using fg::emu::check_write;

// Calls visit(T()) with the C++ type of `type`.
template <class Visit>
void with_type(cudaDataType type, Visit visit) {
  if (type == CUDA_R_16F) return visit(__half());
  if (type == CUDA_R_16BF) return visit(__nv_bfloat16());
  type == CUDA_R_32F ? visit(0.F) : visit(0.0);
}

// alpha or beta. One on the host is read at the call, and one on the device when the work runs.
template <class T>
auto scalar(cublasHandle_t handle, const T* address) {
  const bool on_device = handle->scalars_on_device;
  if (!on_device && space_of(address) == Space::device) {
    fg::emu::report(fg::emu::CallSite::here().line() +
                    ": device pointer on the host: cuBLAS reads alpha and beta on the host, unless "
                    "cublasSetPointerMode says otherwise");
  }
  return [=, value = on_device ? T() : *address] {
    if (on_device) check_read(address, sizeof(T));
    return on_device ? *address : value;
  };
}

template <class Stored>
Stored* matrix_at(const Matrices& x, int index) {
  if (!x.listed) return static_cast<Stored*>(const_cast<void*>(x.data)) + index * x.stride;
  const auto* entry = static_cast<Stored* const*>(x.data) + index;
  check_read(entry, sizeof(void*));
  return *entry;
}

// op(x[index]), of rows by cols, as numbers of type T with no gaps.
template <class T>
std::vector<T> unpack(const Matrices& x, int index, int64_t rows, int64_t cols) {
  std::vector<T> values(rows * cols);
  const bool plain = x.op == CUBLAS_OP_N;
  const int64_t stored_rows = plain ? rows : cols, stored_cols = plain ? cols : rows;
  with_type(x.type, [&]<class Stored>(Stored) {
    const Stored* matrix = matrix_at<Stored>(x, index);
    for (int64_t j = 0; j < stored_cols && stored_rows > 0; ++j) {
      check_read(matrix + j * x.ld, stored_rows * sizeof(Stored));
      for (int64_t i = 0; i < stored_rows; ++i) {
        values[plain ? i + j * rows : j + i * rows] = matrix[i + j * x.ld];
      }
    }
  });
  return values;
}

// The FAST kinds of arithmetic round their operands. TF32 keeps 10 bits of the fraction.
float operand_for(cublasComputeType_t arithmetic, float x) {
  if (arithmetic == CUBLAS_COMPUTE_32F_FAST_16F) return __half(x);
  if (arithmetic == CUBLAS_COMPUTE_32F_FAST_16BF) return __nv_bfloat16(x);
  return x != x ? x : std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1FFFU);
}

template <class T>
void multiply(int64_t m, int64_t n, int64_t k, T alpha, const Matrices& a, const Matrices& b, T beta,
              const Matrices& c, int index, cublasComputeType_t arithmetic) {
  if (alpha == 0) k = 0;  // then a and b are not read
  std::vector<T> left = unpack<T>(a, index, m, k), right = unpack<T>(b, index, k, n);
  const std::vector<T> old = unpack<T>(c, index, m, beta == 0 ? 0 : n);
  if (arithmetic >= CUBLAS_COMPUTE_32F_FAST_16F) {
    for (T& x : left) x = operand_for(arithmetic, x);
    for (T& x : right) x = operand_for(arithmetic, x);
  }
  for (int64_t j = 0; j < n; ++j) {
    std::vector<T> sums(m);
    for (int64_t p = 0; p < k; ++p) {
      const T *column = &left[p * m], factor = right[p + j * k];
#pragma omp simd
      for (int64_t i = 0; i < m; ++i) sums[i] += column[i] * factor;
    }
    with_type(c.type, [&]<class Stored>(Stored) {
      Stored* out = matrix_at<Stored>(c, index) + j * c.ld;
      check_write(out, m * sizeof(Stored));
      for (int64_t i = 0; i < m; ++i) out[i] = alpha * sums[i] + (beta == 0 ? 0 : beta * old[i + j * m]);
    });
  }
}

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
  // The sums, alpha and beta have this type. 32-bit sums also take 16-bit operands.
  const cudaDataType sums = arithmetic == CUBLAS_COMPUTE_64F   ? CUDA_R_64F
                            : arithmetic == CUBLAS_COMPUTE_16F ? CUDA_R_16F
                                                               : CUDA_R_32F;
  const bool operands_fit = a.type == sums || (sums == CUDA_R_32F && a.type != CUDA_R_64F);
  if (!operands_fit || b.type != a.type || (c.type != a.type && c.type != sums)) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  if (m == 0 || n == 0) return CUBLAS_STATUS_SUCCESS;
  if (handle->tf32 && arithmetic == CUBLAS_COMPUTE_32F && a.type == CUDA_R_32F) {
    arithmetic = CUBLAS_COMPUTE_32F_FAST_TF32;
  }

  const auto run = [&]<class Scalar, class T>(Scalar, T) {
    const auto scale = scalar(handle, static_cast<const Scalar*>(alpha));
    const auto kept = scalar(handle, static_cast<const Scalar*>(beta));
    return start(handle, "cuBLAS's product", [=] {
      for (int index = 0; index < batch; ++index) {
        multiply<T>(m, n, k, scale(), a, b, kept(), c, index, arithmetic);
      }
    });
  };
  return sums == CUDA_R_64F ? run(0.0, 0.0) : sums == CUDA_R_32F ? run(0.F, 0.F) : run(__half(), 0.F);
}

template <class T>
cublasStatus_t axpy(cublasHandle_t handle, int n, const T* alpha, const T* x, int x_step, T* y, int y_step) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  return start(handle, "cuBLAS's axpy", [=, scale = scalar(handle, alpha)] {
    for (int i = 0; i < n; ++i) {
      T& out = element(y, i, n, y_step);
      store(out, scale() * element(x, i, n, x_step) + out);
    }
  });
}

template <class T>
cublasStatus_t scal(cublasHandle_t handle, int n, const T* alpha, T* x, int step) {
  if (handle == nullptr) return CUBLAS_STATUS_NOT_INITIALIZED;
  return start(handle, "cuBLAS's scal", [=, scale = scalar(handle, alpha)] {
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
