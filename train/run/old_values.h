// What a stored file means by a key that it lacks, because it was written before the key existed.
#pragma once

#include "data/json.h"

namespace fg {

// `stored` with each missing key of the table in old_values.cpp.
// `kind` is "hat" or "sgear" for a run's config.json, and "extractor" for extractor.json.
Json with_old_values(const std::string& kind, Json stored);

}  // namespace fg
