// Words, numbers and times as people type them.
#pragma once

#include <optional>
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

}  // namespace fg
