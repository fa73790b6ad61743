// Reading a file without loading it, and writing one so that it is never seen half-written.
#pragma once

#include "data/array.h"

namespace fg {

namespace fs = std::filesystem;
using detail::Bytes, detail::ElementType;

// By NumPy's name, such as "<f4", or that of safetensors, such as "F32". Null if there is none.
const ElementType* element_type(std::string_view name);

// Throws InputError if the file is missing, unreadable, empty or too large. A pipe is read to its end.
Bytes map_file(const Path& path, uint64_t max_bytes = UINT64_MAX);

// The first `size` bytes of the file. Throws Error at the system's limit on mapped files, or on memory.
Bytes map_bytes(const Path& path, size_t size);
Error no_room_to_map(const Path& path, size_t size);

// Reading the lost part of a mapped file raises SIGBUS. From now on that ends the program, naming the file.
void name_files_that_are_cut();

inline constexpr const char* kVideoExtensions =
    "mp4 m4v mov avi mkv webm mpg mpeg mts m2ts ts wmv flv ogv 3gp gif y4m mxf";
bool has_extension(const Path& path, const std::string& extensions);  // in any case; the list has spaces

// Those with one of the extensions, if any are given, in the order of their names. Hidden files are left out.
std::vector<Path> files_in(const Path& folder, const std::string& extensions = "");

// Writes beside `path`, flushes to the disk and renames. On failure the old file stays.
void replace_file(const Path& path, const std::function<bool(const Path& aside)>& write);
void write_file(const Path& path, const std::function<void(std::ostream&)>& write);

}  // namespace fg
