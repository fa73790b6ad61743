#include "data/labels/table.h"

#include <charconv>
#include <cmath>

#include "data/parse.h"

namespace fg {

size_t Table::column(const std::string& heading) const {
  return std::ranges::find(headings, letters_of(heading), letters_of) - headings.begin();
}

bool Table::all_cells(size_t column, const std::function<bool(const std::string&)>& holds) const {
  return std::ranges::all_of(rows, [&](const CsvRow& row) { return holds(cell_of(row, column)); });
}

void Table::prepend_column(const std::string& heading, const std::string& value) {
  headings.insert(headings.begin(), heading);
  for (CsvRow& row : rows) row.cells.insert(row.cells.begin(), value);
}

void Table::skip_rows(const std::function<bool(const CsvRow&)>& is_skipped, const std::string& why) {
  warn_of_skipped(static_cast<int64_t>(std::erase_if(rows, is_skipped)), "row", why);
}

const CsvRow* Table::find_successor(const std::vector<size_t>& alike, size_t start,
                                    const std::function<bool(const CsvRow&, const CsvRow&)>& fits) const {
  std::map<std::vector<std::string>, std::multimap<double, const CsvRow*>> groups;
  for (const CsvRow& row : rows) {
    const double time = rough_time(cell_of(row, start));
    if (std::isnan(time)) continue;
    groups[transformed(alike, [&](size_t column) { return cell_of(row, column); })].emplace(time, &row);
  }
  const auto pair_fits = [&](const auto& a, const auto& b) { return fits(*a.second, *b.second); };
  for (const auto& [cells, group] : groups) {
    const auto found = std::ranges::adjacent_find(group, pair_fits);
    if (found != group.end()) return std::next(found)->second;
  }
  return nullptr;
}

std::string Table::name() const { return text(path, sheet.empty() ? "" : ", sheet " + in_quotes(sheet)); }

std::string Table::place_of(const CsvRow& row) const {
  return text(name(), ", ", row.place.empty() ? text(sheet.empty() ? "line " : "row ", row.line) : row.place);
}

void Table::warn_of_skipped(int64_t count, const std::string& noun, const std::string& why) const {
  if (count > 0) warn(name(), ": skipping ", counted(count, noun), ' ', why);
}

const std::string& cell_of(const CsvRow& row, size_t column) {
  static const std::string empty;
  return column < row.cells.size() ? row.cells[column] : empty;
}

double rough_time(std::string cell) {
  std::ranges::replace(cell, ',', '.');
  return parse_seconds(cell).value_or(NAN);
}

std::string video_at(const std::string& url) {
  std::string plain;
  for (size_t i = 0; i < url.size(); ++i) {
    uint8_t code = 0;
    const bool is_escape = url[i] == '%' && i + 2 < url.size() &&
                           std::from_chars(&url[i + 1], &url[i + 3], code, 16).ptr == &url[i + 3];
    plain += is_escape ? static_cast<char>(code) : url[i];
    if (is_escape) i += 2;
  }
  return has_extension(plain, "wav mp3 flac ogg m4a eaf") ? plain.substr(0, plain.rfind('.')) : plain;
}

}  // namespace fg
