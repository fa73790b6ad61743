#include "data/text/csv.h"

#include <csv.h>
#include <utf8proc.h>

#include <algorithm>

#include "data/parse.h"
#include "engine/error.h"

namespace fg {
namespace {

struct Table {
  std::vector<CsvRow> rows;
  std::vector<std::string> cells;
  int64_t line = 1;

  static void add_cell(void* data, size_t size, void* table) {
    static_cast<Table*>(table)->cells.push_back(size > 0 ? trimmed({static_cast<char*>(data), size}) : "");
  }
  static void end_row(int /*terminator*/, void* table) {
    auto& [rows, cells, line] = *static_cast<Table*>(table);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (!cells.empty()) rows.push_back({line, std::move(cells)});
    cells.clear();
  }
};

char separator_of(std::string_view content) {
  const std::string_view start = content.substr(0, 4096), separators = ",;\t";
  return *std::max_element(separators.begin(), separators.end(), [&](char a, char b) {
    return std::count(start.begin(), start.end(), a) < std::count(start.begin(), start.end(), b);
  });
}

}  // namespace

std::vector<CsvRow> read_csv(const Path& path) {
  const Bytes file = map_file(path);
  std::string_view rest = file.view.substr(file.view.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  if (rest.find('\0') != std::string::npos ||
      utf8proc_decompose(reinterpret_cast<const uint8_t*>(rest.data()), std::ssize(rest), nullptr, 0, {}) <
          0) {
    throw InputError(path.string(), " is not UTF-8 text. Save it as \"CSV UTF-8\".");
  }

  csv_parser parser;
  csv_init(&parser, CSV_STRICT_FINI | CSV_STRICT);
  const std::shared_ptr<csv_parser> freed(&parser, csv_free);
  csv_set_delim(&parser, separator_of(rest));
  csv_set_space_func(&parser, [](unsigned char letter) { return static_cast<int>(letter == ' '); });
  Table table;
  bool good = true;
  for (; good && !rest.empty(); table.line += good && !rest.empty()) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    good =
        csv_parse(&parser, line.data(), line.size(), Table::add_cell, Table::end_row, &table) == line.size();
    rest.remove_prefix(line.size());
  }
  if (!good || csv_fini(&parser, Table::add_cell, Table::end_row, &table) != 0) {
    throw InputError(path.string(), ", line ", table.line,
                     ": a quotation mark is out of place or never closed");
  }
  return table.rows;
}

}  // namespace fg
