// The cache of downloads and converted files.
#include <sys/stat.h>
#include <unistd.h>

#include "data/files.h"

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

// The cache's own folder is closed only if we make it: FOREGRAD_CACHE may name a shared one, like /tmp.
Path private_cache_folder(const Path& within) {
  Path folder = cache_folder();
  std::error_code error;
  if (fs::create_directories(folder, error)) fs::permissions(folder, fs::perms::owner_all, error);
  for (const Path& part : within) {
    folder /= part;
    mkdir(folder.c_str(), 0700);
    fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove, error);
    if (error || access(folder.c_str(), W_OK) != 0) {
      throw InputError("cannot write in ", folder,
                       ", or it is another user's. Set FOREGRAD_CACHE to a folder of your own.");
    }
  }
  return folder;
}

Path cached_file(const Path& source, const std::string& purpose,
                 const std::function<void(const Path&)>& make) {
  std::string key = purpose;
  for (const Path& part : fs::is_directory(source) ? files_in(source) : std::vector{source}) {
    require_not_output(part);
    struct stat facts {};
    stat(part.c_str(), &facts);
#ifdef __APPLE__
    const timespec changed = facts.st_ctimespec;
#else
    const timespec changed = facts.st_ctim;  // unlike the time of the last write, no program can set it back
#endif
    key += text('|', fs::absolute(part).lexically_normal(), '|', facts.st_size, '|', facts.st_ino, '|',
                changed.tv_sec, '.', changed.tv_nsec, '|',
                static_cast<int64_t>(fs::last_write_time(part).time_since_epoch().count()));
  }
  Path file = private_cache_folder("converted") / text(std::hex, std::hash<std::string>()(key));
  if (fs::exists(file)) return file;
  replace_file(file, [&](const Path& aside) {
    make(aside);
    return chmod(aside.c_str(), 0600) == 0;
  });
  return file;
}

}  // namespace fg
