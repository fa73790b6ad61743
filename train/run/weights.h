#pragma once

#include "data/stores/standardizer.h"
#include "train/run/run_folder.h"

namespace fg {

// Copies the file's tensors whose names start with `prefix` into `state`. Throws InputError, naming the file,
// unless they are finite and their names and shapes are exactly those of `state`.
void load_state(const Safetensors& file, const std::string& prefix, const TensorMap& state);
void load_state(const TensorMap& values, const TensorMap& state, const Path& file);

// From a run's inputs.safetensors, with the same checks. It is undefined if the run has none.
Standardizer load_standardizer(const RunFolder& run, int64_t width);

}  // namespace fg
