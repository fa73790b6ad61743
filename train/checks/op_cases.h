// One line for each op, layer and loss buys its gradient check and its comparison across devices.
// `foregrad selftest` and the test suite both run this table.
#pragma once

#include "autograd/gradcheck.h"

namespace fg {

struct OpCase {
  std::string name;
  std::vector<Tensor> inputs;
  TensorFunction function;
};

std::vector<OpCase> op_cases(uint64_t seed);

}  // namespace fg
