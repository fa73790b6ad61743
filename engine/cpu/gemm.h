// c = a b + bias on one thread. a and b have any strides; the rows of c are contiguous; bias may be null.
#pragma once

#include "engine/cpu/matrix.h"

namespace fg::cpu {

template <class T>
void multiply_plain(ReadMatrix<T> a, ReadMatrix<T> b, const T* bias, WriteMatrix<T> c);

// The packed GEMM of the current instruction set. a has at least one column.
void multiply(const ReadMatrix<float>& a, const ReadMatrix<float>& b, const float* bias,
              const WriteMatrix<float>& c);
void multiply(const ReadMatrix<double>& a, const ReadMatrix<double>& b, const double* bias,
              const WriteMatrix<double>& c);

}  // namespace fg::cpu
