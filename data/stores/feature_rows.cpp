// One row of features as a line of text.
#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/features.h"

namespace fg {

std::vector<float> parse_row(const std::string& line, int64_t width) {
  std::string cells = line;
  const bool has_semicolons = line.find(';') != std::string::npos;
  if (has_semicolons) std::replace(cells.begin(), cells.end(), ',', '.');
  const bool spaced = cells.find_first_of(",;") == std::string::npos;
  if (spaced) std::replace(cells.begin(), cells.end(), '\t', ' ');
  std::vector<std::string> words = split_at(cells, spaced ? ' ' : has_semicolons ? ';' : ',');
  if (spaced) std::erase(words, "");
  if (!words.empty() && words.back().empty()) words.pop_back();
  if (std::ssize(words) != width) {
    throw InputError("it has ", counted(std::ssize(words), "value"), "; this model needs ", width);
  }
  std::vector<float> row;
  for (const std::string& word : words) {
    const double number = parse_number(word).value_or(NAN);
    if (!(std::abs(number) <= kMaxFeature)) {
      throw InputError("column ", row.size(), " is ", in_quotes(word), "; it must be a finite number below ",
                       kMaxFeature);
    }
    row.push_back(static_cast<float>(number));
  }
  return row;
}

}  // namespace fg
