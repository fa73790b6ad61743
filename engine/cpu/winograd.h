// A 3 x 3 convolution in a quarter of the multiplications. The arguments are those of the conv kernels.
#pragma once

#include "engine/patches.h"
#include "engine/tensor.h"

namespace fg::cpu {

bool suits_winograd(const Patches& patches, const Tensor& x, const Tensor& weight);

void winograd(const Patches& patches, const Tensor& x, const Tensor& weight, Tensor& y);
void winograd_input_gradient(const Patches& patches, const Tensor& weight, const Tensor& dy, Tensor& dx);
void winograd_weight_gradient(const Patches& patches, const Tensor& x, const Tensor& dy, Tensor& dweight);

// How many patches of `width` elements to make at a time: 2 MB of them, or enough to repay reading the
// filters.
inline int64_t rows_per_piece(int64_t width, int64_t filters) {
  return ceil_div(std::max((1 << 19) / width, 2 * filters), 48) * 48;
}

}  // namespace fg::cpu
