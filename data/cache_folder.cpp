#include "data/cache_folder.h"

#include <sys/stat.h>
#include <unistd.h>
#include <random>

#include "engine/error.h"

namespace fg {

std::string environment_variable(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

Path cache_folder() {
  return environment_variable(
      "FOREGRAD_CACHE",
      environment_variable("XDG_CACHE_HOME", environment_variable("HOME", ".") + "/.cache") + "/foregrad");
}

Path cached_file(const Path& source, const std::string& purpose,
                 const std::function<void(const Path&)>& make) {
  std::string key = purpose;
  for (const Path& part : std::filesystem::is_directory(source) ? files_in(source) : std::vector{source}) {
    struct stat facts {};
    stat(part.c_str(), &facts);
    key += text('|', std::filesystem::absolute(part).lexically_normal().string(), '|', facts.st_size, '|',
                facts.st_ino, '|', facts.st_ctime, '|',
                static_cast<int64_t>(std::filesystem::last_write_time(part).time_since_epoch().count()));
  }
  const Path folder = cache_folder() / "converted",
             file = folder / text(std::hex, std::hash<std::string>()(key));
  if (std::filesystem::exists(file)) return file;

  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (access(folder.c_str(), W_OK) != 0) {
    throw InputError("cannot write in ", folder.string(), ". Set FOREGRAD_CACHE to another folder.");
  }
  const Path own = text(file.string(), '.',
                        std::random_device()());  // another process, on any machine, may be making the same
  try {
    make(own);
    std::filesystem::rename(own, file);
  } catch (...) {
    std::filesystem::remove(own, error);
    throw;
  }
  return file;
}

}  // namespace fg
