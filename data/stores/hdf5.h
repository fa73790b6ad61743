// The data sets of an HDF5 file.
#pragma once

#include "data/stores/store.h"

namespace fg {

bool has_hdf5();  // whether the library is installed

// Contiguous float32 data sets are mapped, and other numeric ones converted once into the cache. The library
// gives zeros for what was never written, so such a data set comes back unreadable, as does a broken link.
Store read_hdf5(const Path& path);

}  // namespace fg
