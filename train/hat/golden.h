// Golden files: a small model's weights and a batch, with what PyTorch computed from them in float64.
// tests/oracle/hat.py writes them, and docs/testing.md lists their tensors.
#pragma once

#include "data/safetensors.h"

namespace fg::hat {

// Our value for every output/, loss/, grad/ and trace/ tensor that a golden file of this model should have.
TensorMap recompute_golden(const Safetensors& golden, Device device);

}  // namespace fg::hat
