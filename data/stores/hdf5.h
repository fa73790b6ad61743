// HDF5, through its library, which is opened at first use. So no build needs it.
#pragma once

#include "data/stores/store.h"

namespace fg {

bool has_hdf5();

// Its numeric data sets. Contiguous float32 ones are mapped, and the others converted once into the cache.
Store read_hdf5(const Path& path);

}  // namespace fg
