// JSON, through nlohmann's library. It compiles slowly, so no public header includes it.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "data/files.h"

namespace fg {

using Json = nlohmann::ordered_json;  // the order of a results file breaks ties between scores

inline constexpr size_t kMaxJsonDepth = 64, kMaxJsonBytes = size_t{2} << 30;

// Throws InputError, naming `source`, on bad syntax, a repeated key, or past the limits above.
Json parse_json(std::string_view content, const std::string& source);
Json read_json(const Path& path);
Json read_json_or_null(const Path& path);  // for a record that we can do without

std::string dump(const Json& value, int indent = -1);
void write_json(const Path& path, const Json& value, int indent = -1);

// A new member, under a key that the object must not have yet. Unlike operator[], it does not search.
Json& append(Json& object, const std::string& key);

// The start of a value, for messages.
std::string excerpt(const Json& value);

// The member of that name in any letter case, or null if `object` has none or is no object.
const Json& field(const Json& object, const std::string& name);

// Text as it is, nothing for null, and any other value as JSON.
std::string as_text(const Json& value);

// A number, or text that spells one.
std::optional<double> as_number(const Json& value);
std::optional<double> as_seconds(const Json& value);

}  // namespace fg
