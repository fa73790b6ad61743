// RULSTM's databases of features: the key <video>_frame_<10 digits, from 1>.jpg holds bare numbers.
#pragma once

#include "data/array.h"

namespace fg {

bool has_lmdb();  // whether the build found the library

struct FeatureDatabase {
  std::vector<std::string> videos;

  // Rows are read on demand. A missing one is replaced by one up to nine frames earlier, or else by zeros.
  std::function<Array(const std::string& video)> rows_of;
};

// Opens `folder`/data.mdb without a lock file.
FeatureDatabase open_lmdb(const Path& folder);

}  // namespace fg
