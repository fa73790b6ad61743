// Text files, and comma-separated ones through libcsv.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "data/faults.h"
#include "data/files.h"

namespace fg {

inline constexpr uint64_t kMaxTextBytes = uint64_t{512} << 20;
inline constexpr size_t kMaxTitleRows = 100;  // above a row of headings

// As UTF-8, without a byte-order mark. Throws InputError unless the file is UTF-8, or UTF-16 with that mark.
Bytes read_text(const Path& path);

struct CsvRow {
  int64_t line;  // from 1
  std::vector<std::string> cells;
  std::string place = {};  // for messages, if it comes from a file whose lines say nothing
};

// The comma, the semicolon, the tab and the bar, in the order of how often the file's start has them.
std::string likely_separators(std::string_view content);

// Passes on each row that is not empty, with its cells trimmed, until `use` returns false.
void parse_csv(std::string_view content, char separator, const Path& path,
               const std::function<bool(CsvRow)>& use, char quote = '"');
std::vector<CsvRow> read_csv(const Path& path);  // with the likeliest separator

// The sheets of an .xlsx file, in their order, with the cells as a CSV file would have them.
struct Worksheet {
  std::string name;
  bool is_hidden;
  std::vector<CsvRow> rows;
};
std::vector<Worksheet> read_workbook(const Path& path);

// A cell for writing. Text that starts like a formula gets an apostrophe, or a spreadsheet would run it.
std::string csv_cell(const std::string& value);
std::string unprotected(const std::string& cell);  // without that apostrophe

// A CSV file whose columns go by name.
class Columns {
 public:
  // The header is the first row that names `key`, and what stands above it is a title. A file with no such
  // row has the columns `otherwise`.
  Columns(const Path& path, const std::string& key, const std::vector<std::string>& otherwise = {});

  bool has(const std::string& column) const { return places_.contains(column); }
  bool has_header() const { return has_header_; }

  // Calls `read` for each row, and collects its errors under the file's name and the line.
  void for_each_row(Faults& faults, const std::function<void()>& read);

  // Of the current row. They throw InputError if the cell is missing or wrong.
  bool filled(const std::string& column) const;
  const std::string& word(const std::string& column) const;
  int64_t whole(const std::string& column, int64_t limit) const;  // from 0 to limit - 1
  double seconds(const std::string& column) const;

 private:
  void name_columns(const std::vector<std::string>& names);

  Path path_;
  std::vector<CsvRow> rows_;
  std::map<std::string, size_t> places_;
  const CsvRow* row_ = nullptr;
  size_t width_ = 0;
  bool has_header_ = false;
};

}  // namespace fg
