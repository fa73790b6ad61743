// Names of videos and classes, which two files may spell in two ways.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace fg {

// Equal for names that differ only in letter case, outer spaces, or how their accents are encoded.
std::string name_key(const std::string& name);

// Turns a name into the known one that it equals, exactly or else by its key. Any other stays as it is.
class Spellings {
 public:
  explicit Spellings(const std::vector<std::string>& known);
  std::string operator()(const std::string& name) const;

 private:
  std::set<std::string> exact_;
  std::map<std::string, std::string> by_key_;
};

}  // namespace fg
