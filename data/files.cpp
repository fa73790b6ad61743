#include "data/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>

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

  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* address = file < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const int cause = errno;
  if (file >= 0) close(file);
  if (address == MAP_FAILED) throw InputError(path.string(), ": ", std::strerror(cause));
  return {{static_cast<const char*>(address), size},
          {address, [size](void* mapped) { munmap(mapped, size); }}};
}

}  // namespace fg
