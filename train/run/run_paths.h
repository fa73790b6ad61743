// A run names its data by paths from its own folder. So it tells nothing of the folders above, and it still
// finds the data when both are moved together.
#pragma once

#include "data/json.h"

namespace fg {

// As a config holds a path in memory: absolute, and in one spelling.
std::string stored_path(const Path& path);

// The way from `folder` to `target`. It starts with "./" or "../", as no model's name on the Hub does.
std::string path_from(const Path& folder, const Path& target);
std::string absolute_path(const Path& folder, const std::string& way);

// The content of config.json as it is written into `folder`. Each path then starts with "./" or "../".
Json with_relative_paths(Json config, const Path& folder);

// The way back. Any other path, such as the absolute one of an older run, stays as it is.
Json with_absolute_paths(Json config, const Path& folder);

// What is left to compare between two runs, or two machines: no paths of data, and "a folder" for a model's.
Json without_places(Json config);

}  // namespace fg
