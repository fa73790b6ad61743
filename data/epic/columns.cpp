#include "data/epic/columns.h"

#include <algorithm>
#include <cmath>

#include "data/parse.h"

namespace fg {

Columns::Columns(const Path& path, const std::string& key, const std::vector<std::string>& otherwise)
    : path_(path), rows_(read_csv(path)) {
  const auto header = std::find_if(rows_.begin(), rows_.end(), [&](const CsvRow& row) {
    return std::any_of(row.cells.begin(), row.cells.end(),
                       [&](const std::string& cell) { return folded(cell) == key; });
  });
  has_header_ = header != rows_.end();
  if (!has_header_ && otherwise.empty()) throw InputError(path.string(), " has no column ", key);
  const std::vector<std::string> names = has_header_ ? header->cells : otherwise;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!places_.emplace(folded(names[i]), i).second && !names[i].empty()) {
      throw InputError(path.string(), " has two columns named ", in_quotes(names[i]));
    }
  }
  if (has_header_) rows_.erase(rows_.begin(), header + 1);
}

void Columns::for_each_row(Faults& faults, const std::function<void()>& read) {
  for (const CsvRow& row : rows_) {
    row_ = &row;
    try {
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
