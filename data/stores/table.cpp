// A matrix of features in a CSV file.

#include "data/parse.h"
#include "data/stores/features.h"
#include "data/stores/store.h"
#include "data/text/csv.h"

namespace fg {
namespace {

bool stands_for_a_number(const std::string& cell) {
  return trimmed(cell).empty() || is_one_of(folded(cell), "nan -nan inf -inf na n/a #n/a null none");
}

// "clip7" and "True" are. "1.2 cm" is a number that cannot be read, and must not be skipped.
bool is_a_word(const std::string& cell) {
  return !stands_for_a_number(cell) && std::isalpha(static_cast<unsigned char>(cell[0])) != 0;
}

// Empty if the first line has a number.
std::vector<std::string> first_headings(const Path& file) {
  const Bytes bytes = map_file(file);
  std::string_view line = bytes.view.substr(0, bytes.view.find_first_of("\r\n"));
  if (line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
  std::vector<std::string> headings = split_at(std::string(line), likely_separators(line)[0]);
  const auto is_number = [](const std::string& cell) { return parse_number(cell).has_value(); };
  if (std::ranges::any_of(headings, is_number)) headings.clear();
  return headings;
}

// As NumPy's savetxt writes by default, with any heading after a #.
bool has_only_spaces_between_cells(std::string_view content) {
  const std::string_view start = content.substr(0, 4096);
  const std::string_view rows = start.substr(start.starts_with('#') ? start.find('\n') + 1 : 0);
  return rows.find_first_of(",;\t|") == std::string::npos && rows.find(' ') != std::string::npos;
}

class TableReader {
 public:
  TableReader(const Path& target, bool decimal_commas) : out_(target), decimal_commas_(decimal_commas) {}

  void add(const CsvRow& row) {
    if (kinds_.empty() && is_heading(row.cells)) {
      headings_ = row.cells;
      return;
    }
    if (kinds_.empty()) {
      first_ = row;
      choose_kinds(row.cells);
    }
    if (row.cells.size() != kinds_.size()) {
      throw InputError("line ", row.line, " has ", counted(std::ssize(row.cells), "cell"),
                       ", and those above ", kinds_.size());
    }
    std::vector<float> values;
    for (size_t i = 0; i < kinds_.size(); ++i) {
      const std::optional<double> number = number_in(row.cells[i]);
      if (kinds_[i] == Kind::words && number) {
        throw InputError("line ", first_.line, ": ", in_quotes(first_.cells[i]), " is text, and line ",
                         row.line, " has a number in that column");
      }
      if (kinds_[i] != Kind::feature) continue;
      if (!number) throw InputError("line ", row.line, ": ", in_quotes(row.cells[i]), " is no finite number");
      values.push_back(static_cast<float>(std::clamp(*number, -1e38, 1e38)));
    }
    out_.add(values);
  }

  void finish() {
    if (kinds_.empty()) {
      throw InputError(
          "no line holds only numbers. Remove any column of text, or give every column a heading.");
    }
    out_.finish();
  }

 private:
  enum class Kind { feature, counter, words };

  std::optional<double> number_in(std::string cell) const {
    if (decimal_commas_) std::ranges::replace(cell, ',', '.');
    return parse_number(cell);
  }

  bool is_mostly_numbers(const std::vector<std::string>& cells) const {
    const auto is_number = [&](const std::string& cell) { return number_in(cell).has_value(); };
    return 2 * std::ranges::count_if(cells, is_number) >= std::ssize(cells);
  }

  bool is_heading(const std::vector<std::string>& cells) const {
    const bool is_under_headings = headings_.size() == cells.size();
    if (number_in(cells[0])) return !is_under_headings && cells.size() > 2 && numbers_the_columns(cells);
    if (!is_mostly_numbers(cells) || numbers_the_columns(std::span(cells).subspan(1))) return true;
    return !stands_for_a_number(cells[0]) && (!is_under_headings || is_mostly_numbers(headings_));
  }

  void choose_kinds(const std::vector<std::string>& cells) {
    for (const std::string& cell : cells) {
      const bool is_text = headings_.size() == cells.size() && is_a_word(cell);
      kinds_.push_back(is_text ? Kind::words : Kind::feature);
    }
    if (!headings_.empty() && heads_a_counter(headings_[0])) kinds_[0] = Kind::counter;
  }

  NpyWriter out_;
  bool decimal_commas_;
  std::vector<std::string> headings_;  // the last line above the numbers
  CsvRow first_ = {};                  // the first line of them
  std::vector<Kind> kinds_;
};

}  // namespace

bool numbers_the_columns(std::span<const std::string> cells) {
  for (size_t i = 0; i < cells.size(); ++i) {
    if (cells[i] != text(i)) return false;
  }
  return true;
}

bool heads_a_counter(const std::string& heading) {
  return trimmed(heading).empty() || is_one_of(folded(heading), "frame time timestamp index step");
}

void require_same_column_order(const std::vector<Path>& files) {
  std::map<std::multiset<std::string>, Path> first_with;
  for (const Path& file : files) {
    if (!has_extension(file, "csv tsv")) continue;
    const std::vector<std::string> headings = first_headings(file);
    const Path& first_file = first_with.try_emplace({headings.begin(), headings.end()}, file).first->second;
    const std::vector<std::string> first = first_headings(first_file);
    if (headings == first) continue;
    const auto [here, there] = std::ranges::mismatch(headings, first);
    throw InputError(file, " has the column ", in_quotes(*here), " where ", first_file, " has ",
                     in_quotes(*there), ". Put the columns of all files in one order.");
  }
}

Array read_table(const Path& path) {
  return read_npy(cached_file(path, "table of numbers", [&](const Path& target) {
    const Bytes file = read_text(path);
    const std::string separators = likely_separators(file.view);
    const bool has_other_separator =
        file.view.substr(0, 4096).find_first_of(";\t", file.view.find('\n')) != std::string::npos;
    const bool decimal_commas = separators[0] != ',' || has_other_separator;
    TableReader reader(target, decimal_commas);
    const bool is_spaced = has_only_spaces_between_cells(file.view);
    const char separator = separators[decimal_commas && separators[0] == ',' ? 1 : 0];
    parse_csv(file.view, separator, path, [&](CsvRow row) {
      if (is_spaced && row.cells[0].starts_with('#')) return true;
      if (is_spaced) row.cells = split_words(row.cells[0]);
      reader.add(row);
      return true;
    });
    reader.finish();
  }));
}

std::vector<float> parse_row(const std::string& line, int64_t width) {
  std::string cells = line;
  const bool has_semicolons = line.find(';') != std::string::npos;
  if (has_semicolons) std::ranges::replace(cells, ',', '.');
  const bool spaced = cells.find_first_of(",;") == std::string::npos;
  if (spaced) std::ranges::replace(cells, '\t', ' ');
  std::vector<std::string> words = spaced ? split_words(cells) : split_at(cells, has_semicolons ? ';' : ',');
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
