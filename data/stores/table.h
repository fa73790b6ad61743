// A matrix of features in a CSV file.
#pragma once

#include "data/array.h"

namespace fg {

// A title and headings are skipped, and so is a column of text under a heading. Under an empty heading, or
// one such as "frame" or "time", a first column counts the rows and is no feature. It is converted once into
// the cache.
Array read_table(const Path& path);

}  // namespace fg
