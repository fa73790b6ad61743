// Files that hold named arrays: .npy, .npz, .pt and .pth, pickles, HDF5, safetensors and CSV.
#pragma once

#include "data/array.h"

namespace fg {

// Nested names are joined by slashes, as in "video1/rgb". An array that is the whole file has the empty name.
using Store = std::map<std::string, Array>;

inline constexpr const char* kStoreExtensions = "npy npz pt pth tar pkl pickle h5 hdf5 safetensors csv tsv";

// The content decides the format. Nothing is loaded: what cannot be mapped is converted once into the cache.
Store read_store(const Path& path);

}  // namespace fg
