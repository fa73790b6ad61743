// NumPy's .npy format: a magic word, a version, a header in Python's syntax, and the raw elements.
#pragma once

#include "data/array.h"

namespace fg {

Array read_npy(const Path& path);
void write_npy(const Path& path, const Tensor& x);  // as float32

}  // namespace fg
