// Files mapped into memory, and the three ways in which that fails although the file was sound.
#pragma once

#include "data/files.h"
#include "engine/error.h"

namespace fg {

// The first `size` bytes of the file. Throws Error at the system's limit on mapped files, or on memory.
Bytes map_bytes(const Path& path, size_t size);

// For a file of `size` bytes that the system would not map.
Error no_room_to_map(const Path& path, size_t size);

// Reading the lost part of a mapped file raises SIGBUS. From now on that ends the program with the file's
// name.
void name_files_that_are_cut();

}  // namespace fg
