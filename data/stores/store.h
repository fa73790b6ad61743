// Files that hold named arrays: .npy, .npz, .pt and .pth, pickles, HDF5, safetensors and CSV.
#pragma once

#include "data/array.h"
#include "data/files.h"

namespace fg {

// Nested names are joined by slashes, as in "video1/rgb". An array that is the whole file has the empty name.
using Store = std::map<std::string, Array>;

inline constexpr const char* kStoreExtensions = "npy npz pt pth tar pkl pickle h5 hdf5 safetensors csv tsv";

// The content decides the format. Nothing is loaded: what cannot be mapped is converted once into the cache.
Store read_store(const Path& path);

// Contiguous float32 data sets are mapped, and other numeric ones converted once into the cache. The library
// gives zeros for what was never written, so such a data set comes back unreadable, as does a broken link.
Store read_hdf5(const Path& path);
bool has_hdf5();  // whether the library is installed

// RULSTM's databases, in `folder`/data.mdb: the key <video>_frame_<10 digits, from 1>.jpg holds bare numbers.
// Rows are read on demand. A missing one is replaced by one up to nine frames earlier, or else by zeros.
Store read_lmdb(const Path& folder);
bool has_lmdb();  // whether the build found the library

// `storage` gives the bytes of a PyTorch storage by its id. Dictionaries nest the names, and values that are
// no arrays are passed over.
Store parse_pickle(const Bytes& file, const std::function<Bytes(const std::string&)>& storage);

// float32, unless the `rows`, which are all of one size, can only be float16, bfloat16 or float64.
// Throws InputError if they fit both types of 16 bits.
const ElementType& number_type_of(const std::vector<std::string_view>& rows);

}  // namespace fg
