// The lists of EPIC-Kitchens and of RULSTM, which also has EGTEA's: a folder of CSV files as published.
// docs/data.md names the files.
#pragma once

#include "data/labels/labels.h"

namespace fg {

// `path` is such a folder, or any list in it.
bool is_epic_list(const Path& path);
Annotations read_epic_lists(const Path& path, const LabelOptions& options, Faults& faults);

}  // namespace fg
