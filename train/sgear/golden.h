// Golden files, as tests/oracle/sgear.py writes them. docs/testing.md lists their tensors.
#pragma once

#include "data/safetensors.h"

namespace fg::sgear {

// Our value for every output/, loss/, grad/ and trace/ tensor that a golden file of this model should have.
TensorMap recompute_golden(const Safetensors& golden, Device device);

}  // namespace fg::sgear
