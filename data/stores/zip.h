// ZIP archives, through minizip. NumPy's .npz and PyTorch's .pt files are such archives.
#pragma once

#include <map>

#include "data/files.h"

namespace fg {

// Each member by name. A stored one is mapped where it lies, a compressed one unpacked once into the cache.
std::map<std::string, Bytes> read_zip(const Path& path);

// Each file is under 4 GiB.
void write_zip(const Path& path, const std::map<std::string, std::string>& files);

}  // namespace fg
