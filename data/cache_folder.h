// Where downloads and converted files are kept: $FOREGRAD_CACHE, $XDG_CACHE_HOME/foregrad or
// ~/.cache/foregrad. Anything in it may be deleted.
#pragma once

#include "data/files.h"

namespace fg {

inline constexpr uint64_t kMaxUnpackedBytes = uint64_t{16} << 30;  // of one array

std::string environment_variable(const char* name, const std::string& otherwise);
Path cache_folder();

// Makes this folder within the cache. Only its owner may enter, since it holds copies of users' data.
Path private_cache_folder(const Path& within);

// The file that `make` wrote for this `source` and `purpose`.
// It is made again when the source's size or time changes.
Path cached_file(const Path& source, const std::string& purpose,
                 const std::function<void(const Path& target)>& make);

}  // namespace fg
