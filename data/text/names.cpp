#include "data/text/names.h"

#include <utf8proc.h>

#include <algorithm>
#include <memory>

#include "data/parse.h"

namespace fg {

std::string name_key(const std::string& name) {
  if (std::all_of(name.begin(), name.end(), [](unsigned char letter) { return letter < 128; })) {
    return folded(name);
  }
  const std::unique_ptr<uint8_t, void (*)(void*)> key(
      utf8proc_NFKC_Casefold(reinterpret_cast<const uint8_t*>(name.c_str())), std::free);
  return key ? trimmed(reinterpret_cast<const char*>(key.get())) : name;
}

Spellings::Spellings(const std::vector<std::string>& known) : exact_(known.begin(), known.end()) {
  for (const std::string& name : known) by_key_.emplace(name_key(name), name);
}

std::string Spellings::operator()(const std::string& name) const {
  return exact_.contains(name) || !by_key_.contains(name_key(name)) ? name : by_key_.at(name_key(name));
}

}  // namespace fg
