// RULSTM's databases of features: the key <video>_frame_<10 digits, from 1>.jpg holds bare float32s.
#pragma once

#include "data/array.h"

namespace fg {

bool has_lmdb();  // whether the build found the library

// Opens `folder`/data.mdb without a lock file, and returns a way to get a video's rows, or nothing if it has
// none. Rows are read on demand.
// A missing one is replaced by one up to nine frames earlier, or else by zeros.
std::function<std::optional<Array>(const std::string& video)> open_lmdb(const Path& folder);

}  // namespace fg
