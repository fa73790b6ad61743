// Several ops as one, for the layers. A GPU pays for each launch and each pass over memory, so there they are
// fused. Everywhere else they are the plain ops that the comments give, against which the fused are tested.
#pragma once

#include "autograd/tape.h"

namespace fg::detail {

// Whether ops on x are fused. FindNan needs to see each one.
bool fuses(const Tensor& x);

// layer_norm(x + dropout(branch, rate), weight, bias, epsilon)
Tensor add_norm(const Tensor& x, const Tensor& branch, double rate, const Tensor& weight, const Tensor& bias,
                double epsilon);

// dropout(gelu(x), rate)
Tensor gelu_dropout(const Tensor& x, double rate);

// linear() of each input, with its own number of the rows of `weight` and `bias`, taken in turn.
std::vector<Tensor> linears(const std::vector<Tensor>& inputs, const Tensor& weight, const Tensor& bias,
                            const std::vector<int64_t>& rows);

// The backward pass of linear() in two calls of cuBLAS. `rows` are those of its input, which came from
// `origin`.
bool fuses_linear_backward(const Tensor& rows, const Tensor& weight, const Tensor& bias);
Tensor linear_backward(const Tensor& rows, const Shape& shape, const Origin& origin, const Tensor& weight,
                       const Tensor& dy, Tensor dweight, Tensor dbias);

}  // namespace fg::detail
