// Reading a file without loading it, and writing one so that it is never seen half-written.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

namespace fg {

using Path = std::filesystem::path;

// Read-only memory, and whatever keeps it alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

// Throws InputError if the file is missing, unreadable, empty or too large. A pipe is read to its end.
Bytes map_file(const Path& path, uint64_t max_bytes = UINT64_MAX);

inline constexpr const char* kVideoExtensions =
    "mp4 m4v mov avi mkv webm mpg mpeg mts m2ts ts wmv flv ogv 3gp gif y4m mxf";
bool has_extension(const Path& path,
                   const std::string& extensions);  // in any letter case; the list has spaces

// Those with one of the extensions, if any are given, in the order of their names. Hidden files are left out.
std::vector<Path> files_in(const Path& folder, const std::string& extensions = "");

// Writes beside `path`, flushes to the disk and renames. On failure the old file stays.
void replace_file(const Path& path, const std::function<bool(const Path& aside)>& write);
void write_file(const Path& path, const std::function<void(std::ostream&)>& write);

}  // namespace fg
