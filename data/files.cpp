#include "data/files.h"

#include <algorithm>
#include <fstream>

#include "data/mapping.h"
#include "data/outputs.h"
#include "data/parse.h"
#include "engine/error.h"

namespace fg {

namespace fs = std::filesystem;

bool has_extension(const Path& path, const std::string& extensions) {
  return path.has_extension() &&
         text(' ', extensions, ' ').find(text(' ', folded(path.extension()).substr(1), ' ')) !=
             std::string::npos;
}

std::vector<Path> files_in(const Path& folder, const std::string& extensions) {
  std::vector<Path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && !entry.is_directory() && (extensions.empty() || has_extension(entry, extensions))) {
      files.push_back(entry);
    }
  }
  std::sort(files.begin(), files.end());
  return files;
}

Bytes map_file(const Path& path, uint64_t max_bytes) {
  require_not_output(path);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw InputError(path.string(), ": ", error.message());
  if (fs::is_fifo(status)) {
    const auto content = std::make_shared<std::string>(text(std::ifstream(path).rdbuf()));
    return {*content, content};
  }
  if (!fs::is_regular_file(status)) {
    throw InputError(path.string(), " is ", fs::is_directory(status) ? "a folder" : "a device",
                     ", not a file");
  }
  const size_t size = fs::file_size(path);
  if (size == 0) throw InputError(path.string(), " is empty");
  if (size > max_bytes) {
    throw InputError(path.string(), " is larger than the limit, ", max_bytes >> 20, " MiB");
  }
  return map_bytes(path, size);
}

}  // namespace fg
