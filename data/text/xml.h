// XML, through pugixml. It expands no entity but XML's own five, and opens no other file.
#pragma once

#include <cstdint>
#include <pugixml.hpp>
#include <string_view>

namespace fg {

inline constexpr uint64_t kMaxXmlBytes = uint64_t{256} << 20;
inline constexpr int kMaxXmlDepth = 64;

// The elements lose the prefixes of their names. Throws InputError on bad syntax, or past the limits above.
pugi::xml_document parse_xml(std::string_view utf8);

}  // namespace fg
