// Reading a file without loading it, and writing one so that it is never seen half-written.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string_view>

namespace fg {

using Path = std::filesystem::path;

// Read-only memory, and whatever keeps it alive.
struct Bytes {
  std::string_view view;
  std::shared_ptr<const void> owner;
};

// Throws InputError if the file is missing, unreadable or empty. A pipe is read to its end.
Bytes map_file(const Path& path);

// Writes beside `path`, flushes to the disk and renames. On failure the old file stays.
void replace_file(const Path& path, const std::function<bool(const Path& aside)>& write);
void write_file(const Path& path, const std::function<void(std::ostream&)>& write);

}  // namespace fg
