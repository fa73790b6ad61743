// Comma-separated text, through libcsv.
#pragma once

#include <vector>

#include "data/files.h"

namespace fg {

struct CsvRow {
  int64_t line;  // from 1
  std::vector<std::string> cells;
};

// The rows that are not empty, with their cells trimmed. The separator is a comma, a semicolon or a tab,
// whichever the start of the file has most of. Throws InputError unless the file is UTF-8.
std::vector<CsvRow> read_csv(const Path& path);

}  // namespace fg
