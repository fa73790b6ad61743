#include "data/labels/spreadsheet.h"

#include <algorithm>
#include <cmath>
#include <iostream>

#include "data/labels/headings.h"
#include "data/parse.h"
#include "data/text/columns.h"
#include "data/text/names.h"

namespace fg {
namespace {

class Sheet {
 public:
  Sheet(const Path& path, const LabelOptions& options)
      : options_(options),
        columns_(path, [&](const std::vector<std::string>& cells) { return roles_in(cells); }) {
    if (columns_.has_header()) return;
    throw InputError(
        path.string(), " has no row of headings with a video, a start, an end and a label",
        missing_.empty() ? "" : text(". The nearest row has no ", some_of(missing_, 4)),
        ". Add one, or name yours with --set columns=video:HEADING,start:HEADING,end:HEADING,label:HEADING");
  }

  Columns& columns() { return columns_; }
  const std::map<std::string, Heading>& roles() const { return roles_; }

  std::string word(const std::string& role) const {
    return columns_.filled(role) ? unprotected(columns_.word(role)) : "";
  }

  // Spreadsheets write 1,5 or 1.5, and may group thousands with a space or the other mark.
  // A file must keep to one.
  std::string with_decimal_point(const std::string& role) {
    std::string cell = name_key(columns_.word(role));  // any kind of space is then a plain one
    for (size_t at = cell.find(' '); at + 3 < cell.size() && at != std::string::npos &&
                                     cell.find_first_not_of("0123456789", at + 1) >= at + 4;
         at = cell.find(' ')) {
      cell.erase(at, 1);
    }
    const size_t last = cell.find_last_of(".,");
    if (last == std::string::npos) return cell;
    const char mark = cell[last], other = mark == '.' ? ',' : '.';
    const bool could_be_thousands =
        cell.find(other) == std::string::npos && cell.size() == last + 4 && last <= 3 && cell[0] != '0';
    (could_be_thousands ? unclear_ : clear_).emplace(mark, cell);
    if (unclear_.contains(',') && clear_.contains('.')) refuse_marks(',', '.');
    if (unclear_.contains('.') && clear_.contains(',')) refuse_marks('.', ',');
    for (size_t at = cell.find(other); at != std::string::npos; at = cell.find(other)) {
      if ((cell.rfind(mark) - at) % 4 != 0) return columns_.word(role);
      cell.erase(at, 1);
    }
    std::replace(cell.begin(), cell.end(), ',', '.');
    return cell;
  }

  double seconds(const std::string& role, bool ends) {
    std::string cell = with_decimal_point(role), unit = roles_.at(role).unit;
    if (role != "duration" && options_.time_unit != "auto") unit = options_.time_unit;
    for (const std::string suffix : {"ms", "s"}) {
      if (!cell.ends_with(suffix)) continue;
      cell.resize(cell.size() - suffix.size());
      unit = suffix;
    }
    const double number = parse_seconds(cell).value_or(NAN);
    if (!(std::abs(number) <= kMaxSeconds)) {
      throw InputError(roles_.at(role).text, " is ", in_quotes(columns_.word(role)),
                       "; it must be a time such as 83.5 or 1:23.5");
    }
    if (cell.find(':') != std::string::npos || !unit.starts_with("frames")) {
      return cell.find(':') != std::string::npos ? number
             : unit == "ms"                      ? number / 1000
             : unit == "min"                     ? number * 60
                                                 : number;
    }
    return (number - (unit == "frames_from_1" ? 1 : 0) + (ends ? 1 : 0)) /
           options_.label_rate;  // the last frame belongs to the segment
  }

  Segment segment() {
    const double start = seconds("start", /*ends=*/false);
    return {start,
            columns_.has("end") ? seconds("end", /*ends=*/true) : start + seconds("duration", /*ends=*/false),
            unprotected(columns_.word("label"))};
  }

 private:
  std::vector<std::string> roles_in(const std::vector<std::string>& cells) {
    roles_ = find_roles(cells, options_);
    std::vector<std::string> missing, names(cells.size());
    for (const std::string role : {"video", "start", "end", "label"}) {
      if (!roles_.contains(role) && !(role == "end" && roles_.contains("duration"))) missing.push_back(role);
    }
    if (missing.size() < (missing_.empty() ? 4 : missing_.size())) missing_ = missing;
    if (!missing.empty()) return {};
    for (const std::string& item : items_of(options_.columns)) {
      if (!roles_.contains(name_key(item.substr(0, item.find_first_of(":="))))) {
        throw InputError("no column fits ", in_quotes(item));
      }
    }
    for (const auto& [role, heading] : roles_) {
      names[heading.column] = role;
      const std::string unit =
          role == "duration" || options_.time_unit == "auto" ? heading.unit : options_.time_unit;
      if (unit == "frames" || (unit.starts_with("frames") && options_.label_rate == 0)) {
        throw InputError(
            "its times count frames. Give their rate and first number: --set label_rate=FPS --set "
            "time_unit=frames_from_0 (or frames_from_1)");
      }
    }
    return names;
  }

  [[noreturn]] void refuse_marks(char unclear, char clear) {
    const std::string example = unclear_.extract(unclear).mapped();
    throw InputError(in_quotes(example), " may be thousands or a decimal, since the file also has ",
                     in_quotes(clear_[clear]), ". Use one decimal mark, and none for thousands.");
  }

  LabelOptions options_;
  std::map<std::string, Heading> roles_;
  std::vector<std::string> missing_;             // in the row that is most like headings
  std::map<char, std::string> clear_, unclear_;  // an example of each decimal mark
  Columns columns_;
};

// A video's subset, group and duration may stand in any of its rows, and must not differ between them.
template <class T>
void agree(const std::string& what, const std::string& video, const T& value, T& kept, const T& none) {
  if (value == none) return;
  if (kept != none && name_key(text(kept)) != name_key(text(value))) {
    throw InputError("the ", what, " of ", in_quotes(video), " is ", in_quotes(text(value)), " here and ",
                     in_quotes(text(kept)), " above");
  }
  if (kept == none) kept = value;
}

// A column "duration" may be that of each row's video, or of its segment.
bool has_video_durations(Sheet& sheet) {
  if (!sheet.columns().has("duration") || !sheet.columns().has("end")) return false;
  Faults later;  // reading the rows finds them again
  int64_t votes = 0;
  sheet.columns().for_each_row(later, [&] {
    const Segment segment = sheet.segment();
    votes += std::abs(sheet.seconds("duration", false) - (segment.end - segment.start)) < 1 ? -1 : 1;
  });
  return votes > 0;
}

void echo(const Sheet& sheet, const Annotations& annotations) {
  std::vector<std::string> columns;
  for (const auto& [role, heading] : sheet.roles()) {
    if (name_key(heading.text) != role) columns.push_back(text(in_quotes(heading.text), " as ", role));
  }
  std::cerr << "Read " << annotations.path.string()
            << (columns.empty() ? "" : ", with " + some_of(columns, columns.size())) << ". It begins:\n";
  for (int shown = 0; const Video& video : annotations.videos) {
    for (const Segment& segment : video.segments) {
      if (++shown > 3) return;
      std::cerr << "  " << in_quotes(video.name) << " from " << segment.start << " to " << segment.end
                << " s: " << in_quotes(segment.label) << '\n';
    }
  }
}

}  // namespace

Annotations read_spreadsheet(const Path& path, const LabelOptions& options, Faults& faults) {
  require_known_roles(options);
  if (options.fold > 0 && !options.inherited.contains("fold")) {
    throw InputError("fold is ", options.fold, ", but ", path.string(),
                     " is a spreadsheet, which has no folds. Leave fold out, and choose the videos with a "
                     "column subset, or draw others with --set split_seed=N.");
  }
  Sheet sheet(path, options);
  Columns& row = sheet.columns();
  Annotations annotations{path, {}};
  std::map<std::string, size_t> places;
  const bool of_videos = has_video_durations(sheet);
  int64_t points = 0;
  row.for_each_row(faults, [&] {
    const std::string name = unprotected(row.word("video"));
    const auto [place, is_new] = places.emplace(name_key(name), annotations.videos.size());
    Video& video =
        is_new ? annotations.videos.emplace_back(Video{name, "", {}, {}}) : annotations.videos[place->second];
    agree<std::string>("subset", name, sheet.word("subset"), video.subset, "");
    agree<std::string>("group", name, sheet.word("group"), video.group, "");
    if (row.filled("labelled_from") || row.filled("labelled_to")) {
      const std::pair part(row.filled("labelled_from") ? sheet.seconds("labelled_from", false) : 0,
                           row.filled("labelled_to") ? sheet.seconds("labelled_to", true) : kMaxSeconds);
      if (part.second <= part.first) {
        throw InputError("the labelled part ends at ", part.second, " s, and starts at ", part.first, " s");
      }
      video.labelled_parts.insert(part);
    }

    const bool no_duration = !row.filled("duration") || name_key(row.word("duration")) == "na";
    std::optional<Segment> segment;
    if (row.filled("duration") && no_duration &&
        (!row.filled("end") || sheet.word("start") == sheet.word("end") ||
         name_key(sheet.word("end")) == "na")) {
      ++points;  // BORIS's point events
    } else if (row.filled("start") || row.filled("end") || row.filled("label")) {
      segment = sheet.segment();
      if (segment->end <= segment->start) {
        throw InputError("the end, ", segment->end, " s, is not after the start, ", segment->start,
                         " s. Swap or correct the times.");
      }
      video.segments.push_back(*segment);
    }
    if (no_duration || !of_videos) return;
    double duration = video.duration.value_or(0);
    agree<double>("duration", name, sheet.seconds("duration", false), duration, 0);
    if (duration <= 0) throw InputError("the video's duration is ", duration, " s; it must be more than 0");
    video.duration = duration;
  });
  if (points > 0) warn(text(path.string(), ": skipping ", counted(points, "point event")));
  echo(sheet, annotations);
  return annotations;
}

Results read_results_sheet(const Path& path) {
  Sheet sheet(path, {});
  if (!sheet.columns().has("score")) {
    throw InputError(path.string(), " has no column score, which detections need");
  }
  Results results;
  std::map<std::string, size_t> places;
  Faults faults;
  sheet.columns().for_each_row(faults, [&] {
    const std::string name = unprotected(sheet.columns().word("video"));
    const auto [place, is_new] = places.emplace(name, results.size());
    if (is_new) results.push_back({name, {}});
    if (sheet.word("label").empty() && sheet.word("start").empty()) return;
    const auto score = parse_number(sheet.with_decimal_point("score"));
    if (!score) throw InputError("the score is ", in_quotes(sheet.word("score")), "; it must be a number");
    results[place->second].second.push_back(
        {sheet.segment(), *score,
         sheet.columns().filled("gentime") ? std::optional(sheet.seconds("gentime", false)) : std::nullopt});
  });
  faults.throw_if_any();
  return results;
}

}  // namespace fg
