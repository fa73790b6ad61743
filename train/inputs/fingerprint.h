// Digests of the data that a run reads. They do not depend on where the files are, nor on their format.
#pragma once

#include "data/array.h"
#include "train/inputs/subsets.h"

namespace fg {

// {"subsets", "segments", "features"}. `features` are those of subsets.all(), unless `places` has videos.
// For features, "first_features" adds a digest for each of the first few training videos.
Json fingerprint_of(const Subsets& subsets, const DataPlaces& places, const std::vector<Array>& features);

// Notes the fingerprint in `places`. Throws InputError if they have another from the start of `run`.
void keep_fingerprint(const Json& fingerprint, DataPlaces& places, const Path& run);

// Throws InputError if the run's own place now has other features for all of those first videos.
void require_own_features(const DataPlaces& places, int64_t width);

}  // namespace fg
