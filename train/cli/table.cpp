#include "train/cli/table.h"

#include <utf8proc.h>

#include <iomanip>

#include "data/parse.h"
#include "data/text/csv.h"
#include "train/run/progress.h"
#include "train/tasks/statistics.h"

namespace fg::cli {
namespace {

using Grid = std::vector<std::vector<std::string>>;

// The headings and then each row, with no control characters.
Grid grid_of(const Table& table) {
  Json headings;
  for (const Json& row : table.rows) {
    for (const auto& cell : row.items()) headings[cell.key()] = cell.key();
  }
  std::vector<Json> rows = table.rows;
  rows.insert(rows.begin(), headings);
  return transformed(rows, [&](const Json& row) {
    return transformed(headings, [&](const Json& key) { return printable(as_text(field(row, key))); });
  });
}

template <class Escape>
std::string joined_cells(const std::vector<std::string>& cells, const char* between, const Escape& escape) {
  std::string line;
  for (size_t i = 0; i < cells.size(); ++i) line += (i > 0 ? between : "") + escape(cells[i]);
  return line;
}

// A negative number starts like a formula, and must stay a number.
std::string for_csv(const std::string& cell) {
  return cell.starts_with('-') && parse_number(cell) ? cell : csv_cell(cell);
}

std::string for_markdown(const std::string& cell) {
  std::string safe;
  for (const char letter : cell) {
    if (std::string_view("\\`*_[]<>|&~$@:").find(letter) != std::string::npos) safe += '\\';
    safe += letter;
  }
  return safe;
}

// With no package, pdflatex has few letters beyond ASCII, and fails on the others.
std::string latex_of(int32_t code) {
  static const std::map<int32_t, std::string> kSpecial = {
      {'\\', "\\textbackslash{}"}, {'<', "\\textless{}"}, {'>', "\\textgreater{}"}, {'|', "\\textbar{}"},
      {'~', "\\textasciitilde{}"}, {'^', "\\^{}"},        {'$', "{\\char36}"},      {'"', "\\texttt{\"}"}};
  if (kSpecial.contains(code)) return kSpecial.at(code);
  const std::string letter(1, static_cast<char>(code));
  const bool is_accented =
      code >= 0xC0 && code <= 0xFF && std::u32string_view(U"ÐÞðþ×÷").find(code) == std::string::npos;
  if (is_accented) return {'\xC3', static_cast<char>(code - 0x40)};  // in UTF-8
  if (code > 127) {
    return text("\\textless{}U+", std::hex, std::uppercase, std::setfill('0'), std::setw(4), code,
                "\\textgreater{}");
  }
  if (std::string_view("#%&_{}").find(letter) != std::string::npos) return '\\' + letter;
  // Braces keep these from joining the next letter, or the \\ before them.
  return std::string_view("-`'[*").find(letter) != std::string::npos ? "{}" + letter : letter;
}

std::string for_latex(const std::string& cell) {
  std::string safe;
  const auto* bytes = reinterpret_cast<const uint8_t*>(cell.data());
  for (int64_t i = 0; i < std::ssize(cell);) {
    int32_t code = 0;
    i += std::max<int64_t>(utf8proc_iterate(bytes + i, std::ssize(cell) - i, &code), 1);
    safe += latex_of(code);
  }
  return safe;
}

void write_markdown(const Grid& grid, const std::vector<std::string>& notes, std::ostream& out) {
  for (size_t i = 0; i < grid.size(); ++i) {
    out << "| " << joined_cells(grid[i], " | ", for_markdown) << " |\n";
    if (i > 0) continue;
    out << "|" << joined_cells(grid[i], "|", [](const std::string&) { return std::string("---"); }) << "|\n";
  }
  for (const std::string& note : notes) out << '\n' << for_markdown(note) << '\n';
}

void write_latex(const Grid& grid, const std::vector<std::string>& notes, std::ostream& out) {
  out << "\\begin{tabular}{" << std::string(grid[0].size(), 'r') << "}\n\\hline\n";
  for (size_t i = 0; i < grid.size(); ++i) {
    out << joined_cells(grid[i], " & ", for_latex) << " \\\\\n" << (i == 0 ? "\\hline\n" : "");
  }
  out << "\\hline\n\\end{tabular}\n";
  for (const std::string& note : notes) out << "% " << note << '\n';
}

}  // namespace

std::string Table::lines() const {
  const Grid grid = grid_of(*this);
  std::vector<std::string> lines(grid.size());
  for (size_t column = 0; column < grid[0].size(); ++column) {
    int width = 0;
    for (const auto& row : grid) width = std::max(width, static_cast<int>(row[column].size()));
    for (size_t i = 0; i < grid.size(); ++i) {
      lines[i] += text(column == 0 ? std::left : std::right, std::setw(width + 2), grid[i][column]);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  lines.emplace_back();
  lines.insert(lines.end(), notes.begin(), notes.end());
  return joined_cells(lines, "\n", std::identity()) + '\n';
}

void Table::write(const Path& file) const {
  const Grid grid = grid_of(*this);
  write_file(file, [&](std::ostream& out) {
    if (has_extension(file, "md")) return write_markdown(grid, notes, out);
    if (has_extension(file, "tex")) return write_latex(grid, notes, out);
    for (const auto& row : grid) out << joined_cells(row, ",", for_csv) << '\n';
  });
}

Json mean_and_deviation(const std::vector<Json>& scores, const std::string& metric) {
  const std::vector<double> values =
      transformed(scores, [&](const Json& one) { return one.at(metric).get<double>(); });
  const auto degrees = static_cast<double>(values.size() - 1);
  return {{"mean", mean_of(values)},
          {"deviation", degrees > 0 ? Json(std::sqrt(squared_deviations(values) / degrees)) : Json()}};
}

std::string percent_cell(const Json& fraction) {
  return fraction.is_null() ? "" : decimals(100 * fraction.get<double>(), 2);
}

}  // namespace fg::cli
