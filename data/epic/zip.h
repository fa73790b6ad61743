#pragma once

#include <map>

#include "data/files.h"

namespace fg {

// A ZIP archive of these files, by name, through minizip. Each is under 4 GiB.
void write_zip(const Path& path, const std::map<std::string, std::string>& files);

}  // namespace fg
