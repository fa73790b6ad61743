// The lists of EPIC-Kitchens and of RULSTM, which also has EGTEA's: a folder of CSV files as published.
// docs/data.md names the files.
#pragma once

#include "data/annotations.h"

namespace fg {

// Such a folder, any CSV file in it, or else ActivityNet's JSON. Every segment gets an id.
Annotations read_action_lists(const Path& path);

}  // namespace fg
