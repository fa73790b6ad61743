// Names of videos and classes, which two files may spell in two ways.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

namespace fg {

// Equal for names that differ only in letter case, outer spaces, or how their accents are encoded.
std::string name_key(const std::string& name);

// Without the folders and the extension that a tool may have written: "C:\films\V0.mp4" is "V0".
std::string video_name(const std::string& written);

// Equal for all the ways to write one video, in labels, results, stores and settings.
std::string video_key(const std::string& written);

// Equal for "Put down", "put_down ", "put-down" and "putdown". But "1_12" is not "11_2", nor "-1" "1".
std::string class_key(const std::string& label);

// Turns a name into the known one that it equals, exactly or else by its key. Any other stays as it is.
class Spellings {
 public:
  using Key = std::string (*)(const std::string&);
  explicit Spellings(const std::vector<std::string>& known, Key key = name_key);

  bool knows(const std::string& name) const { return by_key_.contains(key_(name)); }
  std::string operator()(const std::string& name) const;
  std::vector<std::string> known_among(std::vector<std::string> names) const;
  std::vector<std::string> unknown_among(std::vector<std::string> names) const;

 private:
  Key key_;
  std::set<std::string> exact_;
  std::map<std::string, std::string> by_key_;
};

}  // namespace fg
