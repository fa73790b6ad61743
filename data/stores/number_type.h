// Which type of number some bare bytes hold. A database of features does not say.
#pragma once

#include "data/array.h"

namespace fg {

// float32, unless the `rows`, which are all of one size, can only be float16, bfloat16 or float64.
// Throws InputError if they fit both types of 16 bits.
const ElementType& number_type_of(const std::vector<std::string_view>& rows);

}  // namespace fg
