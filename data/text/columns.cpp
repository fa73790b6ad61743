#include "data/text/columns.h"

#include <algorithm>
#include <cmath>

#include "data/parse.h"

namespace fg {

Columns::Columns(const Path& path, const Namer& names_in) : path_(path) {
  constexpr int kMaxTitleRows = 100;
  const Bytes file = read_text(path);
  for (const char separator : likely_separators(file.view)) {
    std::vector<std::string> header, names;
    std::string unfit;
    int titles = 0;
    try {
      parse_csv(file.view, separator, path, [&](CsvRow row) {
        if (!names.empty() && row.cells != header) {
          rows_.push_back(std::move(row));  // joined files repeat their header
        } else if (names.empty()) {
          unfit = text(path.string(), ", line ", row.line, ": ");
          names = names_in(header = row.cells);
          unfit.clear();
        }
        return !names.empty() || ++titles < kMaxTitleRows;
      });
    } catch (const InputError& error) {
      if (!names.empty() || !unfit.empty()) {
        throw InputError(unfit, error.what());  // else the separator is another
      }
    }
    has_header_ = !names.empty();
    if (!has_header_) continue;
    separator_ = separator;
    name_columns(names);
    return;
  }
}

Columns::Columns(const Path& path, const std::string& key, const std::vector<std::string>& otherwise)
    : Columns(path, [&](const std::vector<std::string>& cells) {
        return std::any_of(cells.begin(), cells.end(),
                           [&](const std::string& cell) { return folded(cell) == key; })
                   ? cells
                   : std::vector<std::string>();
      }) {
  if (has_header_) return;
  rows_ = read_csv(path);
  if (otherwise.empty()) throw InputError(path.string(), " has no column ", key);
  name_columns(otherwise);
}

void Columns::name_columns(const std::vector<std::string>& names) {
  width_ = names.size();
  for (size_t i = 0; i < names.size(); ++i) {
    if (!places_.emplace(folded(names[i]), i).second && !names[i].empty()) {
      throw InputError(path_.string(), " has two columns named ", in_quotes(names[i]));
    }
  }
}

void Columns::for_each_row(Faults& faults, const std::function<void()>& read) {
  for (const CsvRow& row : rows_) {
    row_ = &row;
    try {
      if (has_header_ && row.cells.size() > width_) {
        throw InputError("the row has ", row.cells.size(), " cells under ", width_,
                         " headings. Put a cell that holds the separator in quotes.");
      }
      read();
    } catch (const InputError& error) {
      faults.add(path_.string(), ", line ", row.line, ": ", error.what());
    }
  }
}

bool Columns::filled(const std::string& column) const {
  return has(column) && places_.at(column) < row_->cells.size() && !row_->cells[places_.at(column)].empty();
}

const std::string& Columns::word(const std::string& column) const {
  if (!filled(column)) {
    throw InputError("the row that starts with ", in_quotes(row_->cells[0]), " has no ", column);
  }
  return row_->cells[places_.at(column)];
}

int64_t Columns::whole(const std::string& column, int64_t limit) const {
  const double number = parse_number(word(column)).value_or(-1);
  if (number < 0 || number >= static_cast<double>(limit) || number != std::floor(number)) {
    throw InputError(column, " is ", in_quotes(word(column)), "; it must be a whole number from 0 to ",
                     limit - 1);
  }
  return static_cast<int64_t>(number);
}

double Columns::seconds(const std::string& column) const {
  const double time = parse_seconds(word(column)).value_or(-1);
  if (time < 0 || time > 1e9) {
    throw InputError(column, " is ", in_quotes(word(column)), "; it must be a time such as 00:01:23.50");
  }
  return time;
}

}  // namespace fg
