#include "data/text/csv.h"

#include <csv.h>
#include <utf8proc.h>

#include <algorithm>
#include <utility>

#include "data/parse.h"
#include "engine/error.h"

namespace fg {
namespace {

// libcsv is C, so no exception may pass through its callbacks: they only collect.
struct Collected {
  std::vector<std::vector<std::string>> rows;
  std::vector<std::string> cells;

  static void add_cell(void* data, size_t size, void* self) {
    static_cast<Collected*>(self)->cells.push_back(size > 0 ? trimmed({static_cast<char*>(data), size}) : "");
  }
  static void end_row(int /*terminator*/, void* self) {
    auto& [rows, cells] = *static_cast<Collected*>(self);
    while (!cells.empty() && cells.back().empty()) cells.pop_back();
    if (!cells.empty()) rows.push_back(std::move(cells));
    cells.clear();
  }
};

bool is_utf8(std::string_view content) {
  const auto* at = reinterpret_cast<const uint8_t*>(content.data());
  for (const uint8_t* end = at + content.size(); at != end;) {
    int32_t point = *at;
    const int64_t length = point < 128 ? 1 : utf8proc_iterate(at, end - at, &point);
    if (length < 0 || point == 0) return false;
    at += length;
  }
  return true;
}

bool starts_like_formula(const std::string& cell) {
  const size_t first = cell.find_first_not_of("' ");
  return first != std::string::npos && std::string_view("=+-@\t\r").find(cell[first]) != std::string::npos;
}

}  // namespace

Bytes read_text(const Path& path) {
  Bytes file = map_file(path, kMaxTextBytes);
  if (file.view.starts_with("PK\3\4")) {
    throw InputError(path.string(), " is a workbook or an archive, not text. Save it as \"CSV UTF-8\".");
  }
  if (file.view.starts_with("\xEF\xBB\xBF")) file.view.remove_prefix(3);
  if (!is_utf8(file.view)) {
    throw InputError(path.string(),
                     " is not UTF-8 text: it has another encoding, such as UTF-16 or Windows-1252. Save it "
                     "as \"CSV UTF-8\".");
  }
  return file;
}

std::string likely_separators(std::string_view content) {
  const std::string_view start = content.substr(0, 4096);
  std::string separators = ",;\t|";
  std::stable_sort(separators.begin(), separators.end(), [&](char a, char b) {
    return std::count(start.begin(), start.end(), a) > std::count(start.begin(), start.end(), b);
  });
  return separators;
}

void parse_csv(std::string_view content, char separator, const Path& path,
               const std::function<bool(CsvRow)>& use) {
  constexpr size_t kMaxLineBytes = size_t{16} << 20;
  csv_parser parser;
  csv_init(&parser, CSV_STRICT_FINI | CSV_STRICT);
  const std::shared_ptr<csv_parser> freed(&parser, csv_free);
  csv_set_delim(&parser, separator);
  csv_set_blk_size(&parser, 1 << 16);
  csv_set_space_func(&parser, [](unsigned char letter) { return static_cast<int>(letter == ' '); });
  Collected collected;
  const char newline = content.find('\n') == std::string::npos ? '\r' : '\n';
  for (int64_t number = 1; !content.empty(); ++number) {
    const std::string_view line = content.substr(0, std::min(content.find(newline), content.size() - 1) + 1);
    content.remove_prefix(line.size());
    if (line.size() > kMaxLineBytes) {
      throw InputError(path.string(), ", line ", number, " is longer than ", kMaxLineBytes >> 20, " MiB");
    }
    if (csv_parse(&parser, line.data(), line.size(), Collected::add_cell, Collected::end_row, &collected) !=
            line.size() ||
        (content.empty() && csv_fini(&parser, Collected::add_cell, Collected::end_row, &collected) != 0)) {
      throw InputError(path.string(), ", line ", number,
                       ": a quotation mark is out of place or never closed. Put the cell in quotes, and "
                       "double those in it.");
    }
    for (auto& cells : std::exchange(collected.rows, {})) {
      if (!use({number, std::move(cells)})) return;
    }
  }
}

std::vector<CsvRow> read_csv(const Path& path, char separator) {
  const Bytes file = read_text(path);
  std::vector<CsvRow> rows;
  parse_csv(file.view, separator != 0 ? separator : likely_separators(file.view)[0], path, [&](CsvRow row) {
    rows.push_back(std::move(row));
    return true;
  });
  return rows;
}

std::string csv_cell(const std::string& value) {
  const std::string safe = starts_like_formula(value) ? text('\'', value) : value;
  if (safe.find_first_of(",;\"\t\r\n") == std::string::npos) return safe;
  std::string quoted(2 * safe.size() + 2, ' ');
  quoted.resize(csv_write(quoted.data(), quoted.size(), safe.data(), safe.size()));
  return quoted;
}

std::string unprotected(const std::string& cell) {
  return cell.starts_with('\'') && starts_like_formula(cell) ? cell.substr(1) : cell;
}

}  // namespace fg
