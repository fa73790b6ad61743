// How the rows of a text file or a worksheet are laid out: under headings, as a 0/1 column for each class,
// or as a bare list.
#include <algorithm>
#include <cmath>
#include <span>

#include "data/labels/table.h"
#include "data/parse.h"

namespace fg {
namespace {

using SheetRows = std::vector<CsvRow>;

bool looks_like_time(const std::string& cell) {
  return (parse_number(cell) || cell.find_first_not_of("0123456789.,:-") == std::string::npos) &&
         cell.find_first_of("0123456789") != std::string::npos;
}

bool is_whole_number(const std::string& cell) { return cell.find_first_of(".,:") == std::string::npos; }

// Whether two times stand side by side, before the column `limit`.
bool has_two_times(const CsvRow& row, size_t limit = SIZE_MAX) {
  for (size_t i = 1; i < std::min(limit, row.cells.size()); ++i) {
    if (looks_like_time(row.cells[i - 1]) && looks_like_time(row.cells[i])) return true;
  }
  return false;
}

// The first `count` rows, and the titles that ELAN puts further down.
SheetRows split_off_titles(Table& table, size_t count) {
  const auto first = table.rows.begin() + static_cast<int64_t>(count);
  const auto rest = std::stable_partition(first, table.rows.end(), is_elan_title);
  SheetRows titles(table.rows.begin(), rest);
  table.rows.erase(table.rows.begin(), rest);
  return titles;
}

// Takes the row at `header` for the headings, and returns the rows above it.
SheetRows split_off_headings(Table& table, size_t header) {
  table.headings = table.rows[header].cells;
  SheetRows titles = split_off_titles(table, header);
  std::erase_if(table.rows, [&](const CsvRow& row) { return row.cells == table.headings; });  // joined files
  return titles;
}

// Whether `columns` counts the columns, as in start:2,end:3,label:1.
bool names_numbers(const LabelOptions& options) {
  return parse_number(heading_for("start", options)) >= 1 && parse_number(heading_for("label", options)) >= 1;
}

// Rows under headings.

std::vector<std::string> missing_roles(const CsvRow& row, const LabelOptions& options) {
  const auto roles = find_roles(row.cells, options);
  const bool has_end = roles.contains("end") || roles.contains("duration") || roles.contains("status");
  const bool is_elans = roles.contains("start") && roles.at("start").text.starts_with("Begin Time - ");
  std::vector<std::string> missing;
  if (!roles.contains("start")) missing.emplace_back("start");
  if (!has_end && options.point_seconds == 0) missing.emplace_back("end");
  if (!roles.contains("label") && !is_elans) missing.emplace_back("label");
  return missing;
}

// The words of a label, such as "from nest to feeding event", are no headings. They follow its times.
std::optional<size_t> find_headings(const SheetRows& rows, const LabelOptions& options) {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i].cells.size() < 2 || !missing_roles(rows[i], options).empty()) continue;
    if (!has_two_times(rows[i], column_of(find_roles(rows[i].cells, options), "start"))) return i;
  }
  return {};
}

void read_headed(Table& table, size_t header, const LabelOptions& options) {
  const SheetRows titles = split_off_headings(table, header);
  untangle_boris_sheet(table, titles, options);
  untangle_elan_sheet(table, titles, options);
}

// A row for each frame, and a column of 0 and 1 for each class.

bool is_flag_on(const std::string& cell) { return rough_time(cell) == 1 || folded(cell) == "true"; }
bool is_unlabelled(const std::string& cell) { return rough_time(cell) == -1; }  // in DeepEthogram
bool is_flag(const std::string& cell) {
  return is_flag_on(cell) || is_unlabelled(cell) || rough_time(cell) == 0 || folded(cell) == "false";
}

bool counts_rows(const std::string& heading) {
  const std::string letters = letters_of(heading);
  return letters.empty() || is_one_of(letters,
                                      "unnamed0 x id index frame frames frameid frameidx frameindex "
                                      "frameno framenum framenumber");
}

// A class may be named "start" or "group", so a column of 0 and 1 has no role. But subject 1 is a subject.
Roles roles_beside_flags(std::vector<std::string> headings, std::span<const CsvRow> rows,
                         const LabelOptions& options) {
  for (size_t i = 0; i < headings.size() && rows.size() > 2; ++i) {
    const auto has_flag = [&](const CsvRow& row) {
      return is_flag(cell_of(row, i)) || cell_of(row, i).empty();
    };
    const auto is_on = [&](const CsvRow& row) { return is_flag_on(cell_of(row, i)); };
    if (!std::ranges::all_of(rows, has_flag)) continue;
    if (!std::ranges::all_of(rows, is_on) || may_be(headings[i], "start end label")) headings[i].clear();
  }
  return find_roles(headings, options);
}

std::optional<size_t> find_flags(const SheetRows& rows, const LabelOptions& options) {
  for (size_t i = 0; i + 1 < rows.size(); ++i) {
    const std::vector<std::string>&headings = rows[i].cells, &next = rows[i + 1].cells;
    if (std::ranges::any_of(headings, looks_like_time)) break;
    const size_t flags = std::ranges::count_if(next, is_flag);
    const bool has_blanks = next.size() < headings.size() && flags == next.size();
    if (!has_blanks && (next.size() != headings.size() || 2 * flags < next.size())) continue;
    const Roles roles = roles_beside_flags(headings, std::span(rows).subspan(i + 1), options);
    if (!roles.contains("end") && !roles.contains("label")) return i;
  }
  return {};
}

// The start of each of a video's rows, and then the end of the last. They count frames if those have a
// `first`.
std::vector<double> row_starts(const Table& table, const SheetRows& rows, size_t clock,
                               std::optional<double> first) {
  std::vector<double> starts, steps;
  for (const CsvRow& row : rows) {
    starts.push_back(clock == SIZE_MAX ? static_cast<double>(starts.size())
                                       : rough_time(cell_of(row, clock)));
    if (starts.size() > 1 && starts.back() > starts.end()[-2]) {
      steps.push_back(starts.back() - starts.end()[-2]);
    }
  }
  const double step = first || steps.empty() ? 1 : percentile(steps, 49);
  for (size_t i = 0; i < rows.size(); ++i) {
    const double gap = i == 0 ? step : starts[i] - starts[i - 1];  // a camera may drop a frame
    if (first ? starts[i] == *first + static_cast<double>(i)
              : starts[i] >= 0 && gap > 0 && gap < 2.5 * step) {
      continue;
    }
    throw InputError(
        table.place_of(rows[i]), ": ", in_quotes(cell_of(rows[i], clock)),
        " is out of turn. A table of 0 and 1 needs a row for each frame, in order and with no gaps.");
  }
  starts.push_back(starts.back() + step);
  return starts;
}

// The first and the last row of each run of rows that `holds`.
std::vector<std::pair<size_t, size_t>> runs_where(const SheetRows& rows,
                                                  const std::function<bool(const CsvRow&)>& holds) {
  std::vector<std::pair<size_t, size_t>> runs;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (!holds(rows[i])) continue;
    if (runs.empty() || runs.back().second + 1 < i) runs.emplace_back(i, i);
    runs.back().second = i;
  }
  return runs;
}

void read_flags(Table& table, size_t header, const LabelOptions& options) {
  split_off_headings(table, header);
  const Roles roles = roles_beside_flags(table.headings, table.rows, options);
  std::vector<std::string> headings = {"start",         "end",         "label",
                                       "labelled from", "labelled to", "video duration"};
  std::vector<size_t> kept, classes;
  for (const char* role : {"video", "rater", "subject", "subset", "group"}) {
    if (!roles.contains(role)) continue;
    kept.push_back(roles.at(role).column);
    headings.push_back(roles.at(role).text);
  }
  size_t counter = SIZE_MAX;
  for (size_t i = 0; i < table.headings.size(); ++i) {
    if (i == column_of(roles, "start") || std::ranges::count(kept, i) > 0) continue;
    if (counts_rows(table.headings[i])) {
      counter = i;
    } else if (!is_one_of(letters_of(table.headings[i]), "background trial session")) {
      classes.push_back(i);
    }
  }
  std::map<std::vector<std::string>, SheetRows> videos;  // by the cells that are kept
  for (const CsvRow& row : table.rows) {
    for (const size_t column : classes) {
      if (is_flag(cell_of(row, column)) && row.cells.size() <= table.headings.size()) continue;
      throw InputError(
          table.place_of(row), ": ", in_quotes(table.headings[column]), " is ",
          in_quotes(cell_of(row, column)),
          ". With a row for each frame, a class needs one cell of 0 or 1, or -1 if it is unlabelled.");
    }
    videos[transformed(kept, [&](size_t column) { return cell_of(row, column); })].push_back(row);
  }

  const bool in_frames = !roles.contains("start") || (counter != SIZE_MAX && options.label_rate > 0);
  const bool from_1 = !table.rows.empty() && rough_time(cell_of(table.rows[0], counter)) == 1;
  table.unit = in_frames ? (from_1 ? "frames_from_1" : "frames_from_0") : roles.at("start").unit;
  table.counts_frames = in_frames && options.label_rate > 0;
  const auto is_labelled = [&](const CsvRow& row) {
    return std::ranges::none_of(classes, [&](size_t column) { return is_unlabelled(row.cells[column]); });
  };
  table.skip_rows(std::not_fn(is_labelled), "with -1, as unlabelled");
  table.rows.clear();
  for (const auto& video : videos) {
    const SheetRows& rows = video.second;
    const std::vector<double> starts = in_frames ? row_starts(table, rows, counter, from_1 ? 1 : 0)
                                                 : row_starts(table, rows, column_of(roles, "start"), {});
    const auto end_of = [&](size_t last) { return dump(starts[in_frames ? last : last + 1]); };
    const auto add = [&](size_t first, std::vector<std::string> cells) {
      cells.resize(5);
      cells.push_back(table.counts_frames ? dump(static_cast<double>(rows.size()) / options.label_rate) : "");
      cells.insert(cells.end(), video.first.begin(), video.first.end());
      table.rows.push_back({rows[first].line, std::move(cells)});
    };
    for (const auto& [first, last] : runs_where(rows, is_labelled)) {  // these name the video, too
      const bool is_all = last - first + 1 == rows.size();
      add(first, {"", "", "", is_all ? "" : dump(starts[first]), is_all ? "" : end_of(last)});
    }
    for (const size_t column : classes) {
      const auto is_on = [&](const CsvRow& row) { return is_flag_on(row.cells[column]) && is_labelled(row); };
      for (const auto& [first, last] : runs_where(rows, is_on)) {
        add(first, {dump(starts[first]), end_of(last), table.headings[column]});
      }
    }
  }
  std::ranges::stable_sort(table.rows, {}, &CsvRow::line);
  table.headings = std::move(headings);
  table.separator = ',';
  table.is_of_one_video = true;
}

// A list with no headings: "start end label", as Audacity writes it. A video may stand first. ELAN puts a
// tier and a participant there, may add a duration, and may write each time in up to four ways.

// Audacity gives a label's frequencies in a row of their own, after a backslash. #N/A and ELAN's tiers may
// begin as a comment does.
bool is_remark(const CsvRow& row) {
  const std::string& first = row.cells[0];
  const bool has_times = looks_like_time(cell_of(row, 1)) || has_two_times(row);
  return first == "\\" || first == "#" || (first.starts_with('#') && !has_times);
}

std::optional<size_t> find_list(const SheetRows& rows, const LabelOptions& /*options*/) {
  for (size_t i = 0; i < rows.size(); ++i) {
    if (is_remark(rows[i]) || rows[i].cells.size() == 1) continue;
    return has_two_times(rows[i]) ? std::optional(i) : std::nullopt;
  }
  return {};
}

bool in_most_rows(const Table& table, const std::function<bool(const CsvRow&)>& holds) {
  return 2 * std::ranges::count_if(table.rows, holds) > std::ssize(table.rows);
}

bool column_is(const Table& table, size_t column, const std::function<bool(const std::string&)>& holds) {
  return in_most_rows(table, [&](const CsvRow& row) { return holds(cell_of(row, column)); });
}

// The headings of the times, if they begin at `first`, and of the label after them. Nothing if they do not
// fit.
std::vector<std::string> guess_times(const Table& table, size_t first, size_t width) {
  const auto time = [](const CsvRow& row, size_t column) { return rough_time(cell_of(row, column)); };
  size_t count = 0;  // of the columns of times. The last column is never one.
  while (count <= 12 && first + count + 1 < width && column_is(table, first + count, looks_like_time)) {
    ++count;
  }

  // Further ways to write the start are seconds, milliseconds, or a time code with frames.
  size_t ways = 1;
  const auto repeats_start = [&](const CsvRow& row) {
    const double start = time(row, first), other = time(row, first + ways);
    return std::abs(other - start) < 1e-4 || std::abs(other / 1000 - start) < 1e-4 || std::isnan(other);
  };
  while (2 * (ways + 1) <= count && in_most_rows(table, repeats_start)) ++ways;
  const size_t end = first + ways, label = first + count;
  const auto ends_later = [&](const CsvRow& row) { return time(row, end) >= time(row, first); };
  const auto adds_up = [&](const CsvRow& row) {
    return std::abs(time(row, first) + time(row, end + ways) - time(row, end)) < 0.002;
  };
  const bool has_lengths = count == 3 * ways && in_most_rows(table, adds_up);
  if (!in_most_rows(table, ends_later) || (count != 2 * ways && !has_lengths)) return {};

  // "1 60 195" may be a class, a start and an end.
  const auto label_may_be_time = [&](const CsvRow& row) {
    return std::fmod(time(row, label), 1) > 0 ||
           (count == 2 && is_whole_number(cell_of(row, first)) && time(row, label) >= time(row, end));
  };
  if (in_most_rows(table, label_may_be_time)) return {};
  std::vector<std::string> headings(width);
  headings[first] = "start";
  headings[end] = "end";
  if (has_lengths) headings[end + ways] = "length";
  headings[label] = "label";
  return headings;
}

// The role of each column, or nothing if the cells leave that open.
std::vector<std::string> guess_headings(const Table& table, size_t width) {
  size_t first = 0;
  while (first < 3 && !column_is(table, first, looks_like_time)) ++first;
  if (first > 2) return {};
  const bool has_tabs = table.separator == '\t';
  std::vector<std::string> headings = guess_times(table, first, width);
  if (headings.empty() && first == 1 && has_tabs && column_is(table, 1, is_whole_number)) {
    headings = guess_times(table, ++first, width);  // ELAN's participant may be a number
    if (std::ranges::count(headings, "length") == 0) return {};
  }
  if (headings.empty()) return {};

  // Between tabs, one name in front of the times is a video's or a tier's. A list of videos would have
  // several.
  const size_t label = std::ranges::find(headings, "label") - headings.begin();
  const std::string& name = table.rows[0].cells[0];
  const bool has_one_name =
      std::ranges::all_of(table.rows, [&](const CsvRow& row) { return row.cells[0] == name; });
  const bool has_videos =
      column_is(table, 0, [](const auto& cell) { return has_extension(cell, kVideoExtensions); });
  const bool is_elans = label > first + 3 ||
                        (first == 2 && column_is(table, 1, std::mem_fn(&std::string::empty))) ||
                        (has_tabs && (label > 3 || (has_one_name && name != table.video)));
  if (first > 0 && !has_videos && is_elans) {
    headings[0] = "tier";
    if (first == 2) headings[1] = "subject";
    for (size_t i = width - 1; i > label; --i) {
      if (has_extension(cell_of(table.rows[0], i), "eaf")) headings[i] = i + 1 < width ? "file" : "file path";
      const auto is_blank = [&](const CsvRow& row) { return cell_of(row, i).empty(); };
      if (headings[i].empty() && !std::ranges::all_of(table.rows, is_blank)) {
        return {};  // it may name the video
      }
    }
    return headings;
  }
  if (first == 1 && (has_videos || has_one_name || !has_tabs)) headings[0] = "video";
  const bool is_open = (first > 0 && headings[0].empty()) || label + 1 < width;
  return is_open ? std::vector<std::string>() : headings;
}

// A column of names that was not counted may tell two raters apart, so it is checked as tiers are.
std::vector<std::string> numbered_headings(const Table& table, size_t width, const LabelOptions& options) {
  std::vector<std::string> headings;
  for (size_t i = 1; i <= width; ++i) headings.push_back(text(i));
  const Roles roles = find_roles(headings, options);
  const auto is_name = [](const std::string& cell) { return !cell.empty() && !looks_like_time(cell); };
  for (size_t i = 0; i < width && !roles.contains("tier"); ++i) {
    if (has_role(roles, i) || conditions_of(options).contains(headings[i])) continue;
    if (!column_is(table, i, is_name)) continue;
    headings[i] = "tier";
    break;
  }
  return headings;
}

// Two of ELAN's times may be the start and the end, or one of them and the duration. Annotations of a tier do
// not overlap, which may rule out either. Many rows would not all last longer than the time before them.
bool has_sure_ends(const Table& table) {
  const size_t start = table.column("start"), end = table.column("end");
  const auto overlap = [&](bool as_durations) {
    const std::vector<size_t> alike = {table.column("tier"), table.column("observation id"),
                                       table.column("file"), table.column("file path")};
    return nullptr != table.find_successor(alike, start, [&](const CsvRow& a, const CsvRow& b) {
      const double from = as_durations ? rough_time(a.cells[start]) : 0;
      return rough_time(b.cells[start]) < from + rough_time(cell_of(a, end));
    });
  };
  return table.has("length") || (!overlap(false) && (table.rows.size() > 3 || overlap(true)));
}

void read_list(Table& table, size_t first, const LabelOptions& options) {
  constexpr const char* kAdvice =
      ". Add headings, or count the columns from 1: --set columns=start:N,end:N,label:N. Say duration for "
      "end "
      "if it has that, and add video:N, rater:N or tier:N if it has those.";
  const bool is_numbered = names_numbers(options);
  const SheetRows titles = split_off_titles(table, first);
  std::erase_if(table.rows, is_remark);
  size_t width = 0;
  for (CsvRow& row : table.rows) {
    // Between spaces, the words after the last number are one label.
    std::vector<std::string>& cells = row.cells;
    while (table.separator == ' ' && !is_numbered && cells.size() > 3 && !looks_like_time(cells.back()) &&
           !looks_like_time(cells.end()[-2])) {
      cells.end()[-2] += ' ' + cells.back();
      cells.pop_back();
    }
    width = std::max(width, cells.size());
  }
  table.is_of_one_video = true;
  table.headings = is_numbered ? numbered_headings(table, width, options) : guess_headings(table, width);
  if (table.headings.empty()) {
    throw InputError(table.name(), " has no headings, and its cells do not show which column is which",
                     kAdvice);
  }
  untangle_elan_sheet(table, titles, options);
  const bool is_elans = !is_numbered && table.has("tier");
  if (is_elans && !table.rows.empty() && !has_sure_ends(table)) {
    throw InputError(table.name(), " has no headings, and its second time may be an end or a duration",
                     kAdvice);
  }
  const Roles roles = find_roles(table.headings, options);
  const auto is_unnamed = [&](const CsvRow& row) {
    return has_two_times(row) && cell_of(row, column_of(roles, "label")).empty();
  };
  if (roles.contains("label")) table.skip_rows(is_unnamed, "with no label");

  // Whole numbers may be frames. ELAN writes none, and its seconds would have fractions.
  if (options.time_unit != "auto" || !roles.contains("start") || table.rows.empty()) return;
  double largest = 0;
  for (const CsvRow& row : table.rows) {
    for (const char* role : {"start", "end"}) {
      const std::string& cell = cell_of(row, column_of(roles, role));
      if (!is_whole_number(cell)) return;
      largest = std::max(largest, parse_number(cell).value_or(0));
    }
  }
  if (is_elans && largest >= 1000) table.unit = "ms";
  if (!table.unit.empty()) return;
  throw InputError(table.name(), " has no headings, and its times are whole numbers. Say what they count: ",
                   "--set time_unit=s, ms, frames_from_0 or frames_from_1. Frames also need label_rate=FPS.");
}

struct SheetLayout {
  std::optional<size_t> (*find)(const SheetRows& first_rows, const LabelOptions& options);
  void (*read)(Table& table, size_t found, const LabelOptions& options);
};
constexpr SheetLayout kSheetLayouts[] = {
    {find_headings, read_headed}, {find_flags, read_flags}, {find_list, read_list}};

InputError no_layout(const Table& table, const std::map<char, SheetRows>& heads,
                     const LabelOptions& options) {
  std::vector<std::string> missing(3);  // in the row that is most like headings
  for (const auto& [separator, rows] : heads) {
    for (const CsvRow& row : rows) {
      const Table headed{table.path, row.cells};
      if (headed.has("annotation_id") && headed.has("lead_time")) {
        return InputError(table.name(), " is Label Studio's CSV. Export the project as JSON.");
      }
      if (headed.has("actions") && headed.has("scene")) {
        return InputError(table.name(),
                          " is a list of Charades', with all actions of a video in one cell. Give ",
                          "each action a row, under the headings video, start, end and label.");
      }
      if (row.cells[0].starts_with("Begin Time - ")) {
        return InputError(table.name(),
                          " is ELAN's, and lacks ends or has only time codes, which count frames. ",
                          "Export the begin time and the end time as ss.msec, or give the .eaf file.");
      }
      missing = std::min(missing, missing_roles(row, options),
                         [](auto& a, auto& b) { return a.size() < b.size(); });
    }
  }
  return InputError(table.name(), " has no row of headings with a start, an end and a label",
                    missing.size() == 3 ? "" : ". The nearest row has no " + some_of(missing),
                    ". Add one. For labels, you may name yours: --set "
                    "columns=video:HEADING,start:HEADING,end:HEADING,label:HEADING",
                    missing != std::vector<std::string>{"end"}
                        ? ""
                        : ". If a column says START or STOP, name it as status. If every row is a point "
                          "event, set point_seconds.");
}

// `rows_of` gives up to so many rows under a separator. The first layout that fits under any is taken.
using RowSource = std::function<SheetRows(char separator, size_t limit, bool is_list)>;
Table laid_out(Table table, const std::string& separators, const RowSource& rows_of,
               const LabelOptions& options) {
  const bool is_numbered = names_numbers(options) && !options.inherited.contains("columns");
  std::map<char, SheetRows> heads;
  for (const SheetLayout& layout : kSheetLayouts) {
    const bool is_list = layout.find == find_list;
    for (const char separator : is_numbered && !is_list ? "" : separators) {
      heads[separator] = rows_of(separator, kMaxTitleRows, is_list);
      const auto found = with_place(table.name(), [&] { return layout.find(heads[separator], options); });
      if (!found) continue;
      table.separator = separator;
      table.rows = rows_of(separator, SIZE_MAX, is_list);
      for (CsvRow& row : table.rows) row.cells = transformed(row.cells, unprotected);
      layout.read(table, *found, options);
      return table;
    }
  }
  throw no_layout(table, heads, options);
}

// Audacity and ELAN put no quotes round a cell, whatever is in it. Excel does when it saves their lists
// again.
SheetRows text_rows(std::string_view content, const Path& path, char separator, size_t limit, bool is_list) {
  std::string spaced;
  if (separator == ' ') {
    spaced = content;
    std::ranges::replace(spaced, '\t', ' ');
    content = spaced;
  }
  SheetRows rows;
  const auto keep = [&](CsvRow row) {
    if (separator == ' ') std::erase(row.cells, "");
    rows.push_back(std::move(row));
    return rows.size() < limit;
  };
  try {
    parse_csv(content, separator, path, keep);
  } catch (const InputError&) {
    if (is_list && separator == '\t') {
      rows.clear();
      parse_csv(content, separator, path, keep, /*quote=*/'\0');
    } else if (limit == SIZE_MAX) {
      throw;  // until a layout is found, the separator may only be another
    }
  }
  return rows;
}

// Every sheet that holds labels. Those of several sheets can be picked by a column "sheet".
std::vector<Table> workbook_tables(const Path& path, const LabelOptions& options) {
  std::vector<Table> tables;
  std::vector<std::string> skipped;
  Faults unread;
  for (const Worksheet& sheet : read_workbook(path)) {
    if (sheet.rows.empty()) continue;
    const auto rows_of = [&](char /*separator*/, size_t limit, bool /*is_list*/) {
      return SheetRows(sheet.rows.begin(),
                       sheet.rows.begin() + static_cast<int64_t>(std::min(limit, sheet.rows.size())));
    };
    try {
      if (sheet.is_hidden) throw InputError(path, ", sheet ", in_quotes(sheet.name), " is hidden");
      tables.push_back(laid_out({.path = path, .sheet = sheet.name}, ",", rows_of, options));
    } catch (const InputError& error) {
      if (!sheet.is_hidden && find_headings(rows_of(',', kMaxTitleRows, false), options)) throw;
      unread.add(error.what());
      skipped.emplace_back(error.what());
    }
  }
  if (tables.empty()) unread.throw_if_any();
  if (tables.empty()) throw InputError(path, " has only empty sheets");
  for (const std::string& reason : skipped) warn("skipping a sheet: ", reason);
  for (Table& table : tables) {
    if (tables.size() > 1) table.video = table.sheet;
    if (!table.has("sheet")) table.prepend_column("sheet", table.sheet);
  }
  return tables;
}

}  // namespace

std::vector<Table> read_sheets(const Path& path, const LabelOptions& options) {
  require_known_roles(options);
  if (has_extension(path, "xlsx xlsm")) return workbook_tables(path, options);
  const Bytes file = read_text(path);
  if (folded(std::string(file.view.substr(0, 1 << 16))).find("csv_header = metadata_id") !=
      std::string::npos) {
    throw InputError(
        path, " is VIA's CSV, which has JSON in its cells. Save the project in VIA, and give that file.");
  }
  const auto rows_of = [&](char separator, size_t limit, bool is_list) {
    return text_rows(file.view, path, separator, limit, is_list);
  };
  const bool is_elans = file.view.find("Begin Time - ") != std::string::npos;  // whose headings have spaces
  return {laid_out({path}, likely_separators(file.view) + (is_elans ? "" : " "), rows_of, options)};
}

}  // namespace fg
