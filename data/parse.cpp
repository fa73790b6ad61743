#include "data/parse.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fg {

// Levenshtein's distance, one row of the table at a time.
size_t edit_distance(const std::string& a, const std::string& b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0];
    ++row[0];
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replacing = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({row[j] + 1, row[j - 1] + 1, replacing});
    }
  }
  return row.back();
}

std::string trimmed(const std::string& word) {
  constexpr const char* kSpaces = " \t\r\n";
  const size_t first = word.find_first_not_of(kSpaces);
  return first == std::string::npos ? "" : word.substr(first, word.find_last_not_of(kSpaces) + 1 - first);
}

std::string folded(const std::string& word) {
  std::string lower = trimmed(word);
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return lower;
}

std::vector<std::string> split_at(const std::string& list, char separator) {
  std::vector<std::string> parts(1);
  for (const char letter : list) {
    if (letter == separator) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  return parts;
}

std::vector<std::string> split_words(const std::string& line) {
  std::vector<std::string> words = split_at(line, ' ');
  std::erase(words, "");
  return words;
}

bool is_one_of(const std::string& word, const std::string& words) {
  return std::ranges::count(split_at(words, ' '), word) > 0;
}

std::optional<double> parse_number(const std::string& word) {
  const std::string digits = trimmed(word);
  if (digits.empty() || digits.find_first_not_of("0123456789+-.eE") != std::string::npos) return {};
  char* end = nullptr;
  const double number = std::strtod(digits.c_str(), &end);
  return *end == '\0' && std::isfinite(number) ? std::optional(number) : std::nullopt;
}

std::optional<double> parse_seconds(const std::string& word) {
  const std::vector<std::string> parts = split_at(word, ':');
  if (parts.size() == 1) return parse_number(word);
  if (parts.size() > 3 || trimmed(word).find_first_not_of("0123456789:.") != std::string::npos) return {};
  if (word.find('.') < word.rfind(':')) return {};
  double seconds = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    const auto part = parse_number(parts[i]);
    if (!part || *part >= (i == 0 ? 1e9 : 60)) return {};
    seconds = 60 * seconds + *part;
  }
  return seconds;
}

std::string nearest(const std::string& word, const std::vector<std::string>& options) {
  const std::string typed = folded(word).substr(0, 200);
  const auto cost = [&](const std::string& option) {  // "batch" is nearer to "batch_size" than to "beta"
    return std::pair(!option.starts_with(typed), edit_distance(typed, option));
  };
  return std::ranges::min(options, {}, cost);
}

}  // namespace fg
