// A golden file holds a small model's weights and a batch, with what PyTorch computed from them in float64.
// The scripts in tests/oracle write them, and docs/testing.md lists their tensors.
#pragma once

#include "data/safetensors.h"

namespace fg {

struct GoldenKind {
  std::string key;  // one that only the config of such a file has

  // Our value for every output/, loss/, grad/ and trace/ tensor that the file should have.
  TensorMap (*recompute)(const Safetensors& golden, Device device);

  double tolerance;  // of each tensor's largest element

  // More, in absolute terms, for a gradient of one element: it is a sum that can nearly cancel.
  double scalar_slack = 0;
};

}  // namespace fg
