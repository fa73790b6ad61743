// What a stored file means by a key that it lacks, because it was written before the key existed.
//
// A new key gets a row in old_values.cpp, or in its model's `old_settings`, with the value under which
// foregrad does what it did without the key. That need not be its default. A default may change, and a row
// never does.
#pragma once

#include "data/json.h"

namespace fg {

// `stored` with each key that it lacks. `kind` is the model of a config.json, or "extractor" for
// extractor.json.
Json with_old_values(const std::string& kind, Json stored);

}  // namespace fg
