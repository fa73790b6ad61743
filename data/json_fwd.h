#pragma once

#include <nlohmann/json_fwd.hpp>

namespace fg {

using Json = nlohmann::ordered_json;  // the order of a results file breaks ties between scores

}  // namespace fg
