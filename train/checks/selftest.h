// The checks that prove a build on a machine. `foregrad selftest` and the test suite both run them.
#pragma once

#include "autograd/gradcheck.h"

namespace fg {

// One line for each op, layer and loss buys its gradient check and its comparison across devices.
struct OpCase {
  std::string name;
  std::vector<Tensor> inputs;
  TensorFunction function;
};

std::vector<OpCase> op_cases(uint64_t seed);

struct Check {
  std::string group, name;
  std::function<CheckResult()> run;
};

// For a GPU or emu (gpu_checks.cpp): the other precisions, and graphs.
std::vector<Check> precision_checks(Device device, const std::vector<OpCase>& cases, uint64_t seed);
std::vector<Check> replay_checks(Device device, uint64_t seed);

// Every op case against finite differences. Then the op cases and the optimisers against the reference,
// on each of `devices` with each of its instruction sets or GEMMs, and on a GPU the checks above.
std::vector<Check> selftest_checks(const std::vector<Device>& devices, uint64_t seed);

}  // namespace fg
