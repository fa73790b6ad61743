// The order of a folder's frames, from the numbers in their names.
#pragma once

#include <string>
#include <vector>

namespace fg {

// Some part of the names must rise evenly: a count (img_9, img_10), a time (33, 67, 100 or 0.5, 0.75), or a
// time of day (12-00-59, 12-01-00). Names with no digits stay in their order. Throws InputError, naming
// `folder`, if a frame is missing or there twice, since every later one would then be read at a wrong time.
std::vector<std::string> in_order_of_time(const std::vector<std::string>& names, const std::string& folder);

}  // namespace fg
