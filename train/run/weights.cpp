#include "train/run/run_folder.h"

#include <cmath>

#include "layers/module.h"

namespace fg {

void load_state(const Safetensors& file, const std::string& prefix, const TensorMap& state) {
  load_state(file.group(prefix), state, file.path);
}

void load_state(const TensorMap& values, const TensorMap& state, const Path& file) {
  with_place(file, [&] {
    for (const auto& [name, x] : values) {
      const Tensor rounded = x.to(Options{});  // a float64 may be too large for float32
      const auto* first = rounded.data<float>();
      if (!std::all_of(first, first + x.numel(), [](float value) { return std::isfinite(value); })) {
        throw InputError(name, " holds a value that is not finite");
      }
    }
    copy_state(values, state);
  });
}

Standardizer load_standardizer(const RunFolder& run, int64_t width) {
  if (!fs::exists(run.inputs())) return {};
  const Safetensors file = read_safetensors(run.inputs());
  if (!file.arrays.contains("feature_mean")) return {};
  Standardizer standardizer{zeros({width}), zeros({width})};
  if (file.arrays.contains("feature_low")) {
    standardizer.low = zeros({width});
    standardizer.high = zeros({width});
  }
  for (const auto& [name, x] : standardizer.tensors()) {
    load_state({{name, file.tensor(name)}}, {{name, x}}, file.path);
  }
  return standardizer;
}

}  // namespace fg
