// Before a product, a weight is packed or converted. When it does not change, doing so once is enough.
#pragma once

#include <functional>
#include <typeindex>

#include "engine/tensor.h"

namespace fg {

// Under NoGrad, this thread's products keep the prepared form of their second operand with its storage, until
// that is written or freed. It takes as much memory again as the weights, so training does without.
inline thread_local bool keeping_prepared = false;
bool keeps_prepared(const Tensor& x);

// prepare(), or what it gave before for this view of x and this `form`. It must not share x's storage.
Tensor prepared(const Tensor& x, std::type_index form, const std::function<Tensor()>& prepare);

}  // namespace fg
