// Golden files of pretrained models,
// as tests/oracle/pretrained.py writes them with Hugging Face's transformers.
#pragma once

#include "data/safetensors.h"

namespace fg {

// Their config names a "backbone" or an "encoder":
// a folder beside the file, or anything that those flags take.
TensorMap recompute_pretrained_golden(const Safetensors& golden, Device device);

}  // namespace fg
