// Text files, and comma-separated ones through libcsv.
#pragma once

#include <vector>

#include "data/files.h"

namespace fg {

inline constexpr uint64_t kMaxTextBytes = uint64_t{512} << 20;

// Without its byte-order mark. Throws InputError unless the file is UTF-8.
Bytes read_text(const Path& path);

struct CsvRow {
  int64_t line;  // from 1
  std::vector<std::string> cells;
};

// The comma, the semicolon, the tab and the bar, in the order of how often the file's start has them.
std::string likely_separators(std::string_view content);

// Passes on each row that is not empty, with its cells trimmed, until `use` returns false.
void parse_csv(std::string_view content, char separator, const Path& path,
               const std::function<bool(CsvRow)>& use);
std::vector<CsvRow> read_csv(const Path& path, char separator = 0);  // 0: the likeliest

// A cell for writing. A spreadsheet would run text that starts like a formula,
// so that gets an apostrophe first.
std::string csv_cell(const std::string& value);
std::string unprotected(const std::string& cell);  // without that apostrophe

}  // namespace fg
