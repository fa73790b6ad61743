// Words, numbers and times as people type them.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace fg {

std::string trimmed(const std::string& word);

// Trimmed and in lower case: the form in which names are compared.
std::string folded(const std::string& word);

std::vector<std::string> split_at(const std::string& list, char separator);
std::vector<std::string> split_words(const std::string& line);  // at spaces, with no empty ones

// `words` has a space between each two.
bool is_one_of(const std::string& word, const std::string& words);

// A finite decimal number, and nothing else but spaces.
std::optional<double> parse_number(const std::string& word);

// "83.5", "1:23.5" or "00:01:23.50".
std::optional<double> parse_seconds(const std::string& word);

// How many letters must be added, removed or replaced to turn `a` into `b`.
size_t edit_distance(const std::string& a, const std::string& b);

// The option that takes the fewest edits to reach from `word`.
std::string nearest(const std::string& word, const std::vector<std::string>& options);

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
