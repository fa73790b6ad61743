// The safetensors format: the length of a JSON header, the header, and the raw elements of each tensor.
#pragma once

#include "data/array.h"

namespace fg {

using Metadata = std::map<std::string, std::string>;

// Mapped, not loaded.
struct Safetensors {
  // On the CPU, as float64 or int64 if the file has that type, and otherwise as float32.
  // `group` takes those whose names start with `prefix`, and removes it from the names.
  Tensor tensor(const std::string& name) const;
  TensorMap group(const std::string& prefix = "") const;

  const std::string& note(const std::string& key) const;  // throws InputError if the metadata lack it

  Path path;
  std::map<std::string, Array> arrays;
  Metadata metadata;
};

Safetensors read_safetensors(const Path& path);
void write_safetensors(const Path& path, const TensorMap& tensors,
                       const Metadata& metadata = {});  // each in its own type

// Adds `tensors` to `all`, with `prefix` before each name.
void add_group(TensorMap& all, const std::string& prefix, const TensorMap& tensors);

}  // namespace fg
