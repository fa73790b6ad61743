// The arithmetic that the stand-ins for cuBLAS and cuBLASLt share. Matrices are column-major.
#pragma once

#include <bit>
#include <vector>

#include "engine/emu/include/cublas_v2.h"
#include "engine/emu/streams.h"

namespace __emu {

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
auto scalar(bool on_device, const T* address) {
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
inline float operand_for(cublasComputeType_t arithmetic, float x) {
  if (arithmetic == CUBLAS_COMPUTE_32F_FAST_16F) return __half(x);
  if (arithmetic == CUBLAS_COMPUTE_32F_FAST_16BF) return __nv_bfloat16(x);
  return x != x ? x : std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1FFFU);
}

// Writes x[index], of rows by cols, from numbers with no gaps.
template <class T>
void pack(const std::vector<T>& values, int64_t rows, int64_t cols, const Matrices& x, int index) {
  const bool plain = x.op == CUBLAS_OP_N;
  const int64_t stored_rows = plain ? rows : cols, stored_cols = plain ? cols : rows;
  with_type(x.type, [&]<class Stored>(Stored) {
    for (int64_t j = 0; j < stored_cols; ++j) {
      Stored* out = matrix_at<Stored>(x, index) + j * x.ld;
      check_write(out, stored_rows * sizeof(Stored));
      for (int64_t i = 0; i < stored_rows; ++i) out[i] = values[plain ? i + j * rows : j + i * rows];
    }
  });
}

// alpha op(a) op(b) + beta c for the matrices of this index, m by n with no gaps.
template <class T>
std::vector<T> multiply(int64_t m, int64_t n, int64_t k, T alpha, const Matrices& a, const Matrices& b,
                        T beta, const Matrices& c, int index, cublasComputeType_t arithmetic) {
  if (alpha == 0) k = 0;  // then a and b are not read
  std::vector<T> left = unpack<T>(a, index, m, k), right = unpack<T>(b, index, k, n), result(m * n);
  const std::vector<T> old = unpack<T>(c, index, m, beta == 0 ? 0 : n);
  if (arithmetic >= CUBLAS_COMPUTE_32F_FAST_16F) {
    for (T& x : left) x = operand_for(arithmetic, x);
    for (T& x : right) x = operand_for(arithmetic, x);
  }
  for (int64_t j = 0; j < n; ++j) {
    T* sums = &result[j * m];
    for (int64_t p = 0; p < k; ++p) {
      const T *column = &left[p * m], factor = right[p + j * k];
#pragma omp simd
      for (int64_t i = 0; i < m; ++i) sums[i] += column[i] * factor;
    }
    for (int64_t i = 0; i < m; ++i) sums[i] = alpha * sums[i] + (beta == 0 ? 0 : beta * old[i + j * m]);
  }
  return result;
}

// The type of the sums, and of alpha and beta.
inline cudaDataType type_of_sums(cublasComputeType_t arithmetic) {
  if (arithmetic == CUBLAS_COMPUTE_64F) return CUDA_R_64F;
  return arithmetic == CUBLAS_COMPUTE_16F ? CUDA_R_16F : CUDA_R_32F;
}

// 32-bit sums also take 16-bit operands.
inline bool types_fit(cudaDataType sums, cudaDataType a, cudaDataType b, cudaDataType c) {
  const bool operands_fit = a == sums || (sums == CUDA_R_32F && a != CUDA_R_64F);
  return operands_fit && b == a && (c == a || c == sums);
}

// Gives run(a scalar of that type, a number of the type in which the stand-in sums).
template <class Run>
cublasStatus_t with_sums(cudaDataType sums, Run run) {
  return sums == CUDA_R_64F ? run(0.0, 0.0) : sums == CUDA_R_32F ? run(0.F, 0.F) : run(__half(), 0.F);
}

}  // namespace __emu
