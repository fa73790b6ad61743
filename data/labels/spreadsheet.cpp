// A user's own table, or a labelling tool's export: a row for each segment, under headings of their choice.
#include <algorithm>
#include <cmath>
#include <iostream>

#include "data/labels/formats.h"
#include "data/parse.h"
#include "data/text/csv.h"

namespace fg {
namespace {

class Sheet {
 public:
  // `advice` is for a file with no row of usual headings.
  Sheet(const Path& path, const LabelOptions& options, const std::string& advice)
      : options_(options),
        columns_(path, [&](const std::vector<std::string>& cells) { return roles_in(cells); }),
        cells_(columns_.separator()) {
    if (!columns_.has_header()) {
      throw InputError(path, " has no row of headings with a video, a start, an end and a label",
                       missing_.empty() ? "" : text(". The nearest row has no ", some_of(missing_, 4)), ". ",
                       advice);
    }
    columns_.preview_rows([&] {
      for (const auto& [role, heading] : roles_) {
        if (!is_time(role) || !columns_.filled(role)) continue;
        cells_.observe(columns_.word(role), /*bound=*/role == "start" || role == "end");
      }
    });
  }

  Columns& columns() { return columns_; }
  const std::map<std::string, Heading>& roles() const { return roles_; }

  std::string word(const std::string& role) const {
    return columns_.filled(role) ? unprotected(columns_.word(role)) : "";
  }

  double seconds(const std::string& role) const {
    const auto time = cells_.read(columns_.word(role), roles_.at(role).unit);
    const double seconds = time ? in_seconds(*time, role) : NAN;
    if (std::abs(seconds) <= kMaxSeconds) return seconds;
    throw InputError(roles_.at(role).text, " is ", in_quotes(columns_.word(role)),
                     "; it must be a time such as 83.5 or 1:23.5");
  }

  // A column "duration" beside an end may be the segment's own, in seconds or in the unit of its start.
  bool duration_is_of_segment() const {
    const Segment own = segment();
    if (std::abs(seconds("duration") - (own.end - own.start)) < 1) return true;
    const auto time = cells_.read(columns_.word("duration"), roles_.at("start").unit);
    return time && std::abs(in_seconds(*time, "duration") / (own.end - own.start) - 1) < 0.1;
  }

  // BORIS adds an observation's time offset to its times.
  Segment segment() const {
    const double offset = columns_.filled("time_offset") ? seconds("time_offset") : 0;
    const double start = seconds("start");
    const double end = columns_.has("end") ? seconds("end") : start + seconds("duration");
    return {start - offset, end - offset, unprotected(columns_.word("label"))};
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
      if (!options_.inherited.contains("columns") &&
          !roles_.contains(name_key(item.substr(0, item.find_first_of(":="))))) {
        throw InputError("no column fits ", in_quotes(item));
      }
    }
    for (const auto& [role, heading] : roles_) names[heading.column] = role;
    settle_units(roles_, options_);
    return names;
  }

  // The last frame belongs to the segment, so a frame that ends one counts to its own end.
  double in_seconds(const TimeCells::Time& time, const std::string& role) const {
    const auto& [number, unit] = time;
    if (unit.starts_with("frames")) {
      const double first = unit == "frames_from_1" && role != "duration" ? 1 : 0;
      const bool ends = role == "end" || role == "labelled_to";
      return (number - first + (ends ? 1 : 0)) / options_.label_rate;
    }
    if (unit == "ns") return number / 1e9;
    if (unit == "us") return number / 1e6;
    if (unit == "ms") return number / 1e3;
    if (unit == "min") return number * 60;
    return unit == "h" ? number * 3600 : number;
  }

  LabelOptions options_;
  std::map<std::string, Heading> roles_;
  std::vector<std::string> missing_;  // in the row that is most like headings
  Columns columns_;
  TimeCells cells_;
};

// A video's subset, group and duration may stand in any of its rows, and must not differ between them.
void agree(const std::string& what, const std::string& video, const std::string& value, std::string& kept) {
  if (kept.empty()) kept = value;
  if (value.empty() || name_key(kept) == name_key(value)) return;
  throw InputError("the ", what, " of ", in_quotes(video), " is ", in_quotes(value), " here and ",
                   in_quotes(kept), " above");
}

// A column "duration" may be that of each row's video, or of its segment.
bool has_video_durations(Sheet& sheet) {
  if (!sheet.columns().has("duration") || !sheet.columns().has("end")) return false;
  int64_t votes = 0;
  sheet.columns().preview_rows([&] { votes += sheet.duration_is_of_segment() ? -1 : 1; });
  return votes > 0;
}

// An observation in BORIS may play several files in a row, and its times then run on from one to the next.
void require_one_file_per_clock(Sheet& sheet, Faults& faults) {
  if (!sheet.columns().has("observation")) return;
  using Span = std::pair<double, double>;                           // the first and the last start
  std::map<std::string, std::map<std::string, Span>> observations;  // and in each, by video
  sheet.columns().preview_rows([&] {
    const Segment segment = sheet.segment();
    auto& videos = observations[sheet.columns().word("observation")];
    Span& span = videos.try_emplace(sheet.word("video"), segment.start, segment.start).first->second;
    span = {std::min(span.first, segment.start), std::max(span.second, segment.start)};
  });
  for (const auto& [observation, videos] : observations) {
    const auto first = std::ranges::min_element(videos, {}, [](const auto& video) { return video.second; });
    const auto follows = [&](const auto& video) { return video.second.first > first->second.second; };
    if (videos.size() < 2 || std::ranges::count_if(videos, follows) + 1 < std::ssize(videos)) continue;
    faults.add("the observation ", in_quotes(observation), " plays ", videos.size(),
               " files in a row, and its times run on past the end of ", in_quotes(first->first),
               ". Make each file's times count from its own start, and remove the column of observations.");
  }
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
    throw InputError("fold is ", options.fold, ", but ", path,
                     " is a spreadsheet, which has no folds. Leave fold out, and choose the videos with a "
                     "column subset, or draw others with --set split_seed=N.");
  }
  Sheet sheet(
      path, options,
      "Add one, or name yours with --set columns=video:HEADING,start:HEADING,end:HEADING,label:HEADING");
  Columns& row = sheet.columns();
  Annotations annotations{path, {}};
  std::map<std::string, size_t> places;
  const bool of_videos = has_video_durations(sheet);
  require_one_file_per_clock(sheet, faults);
  int64_t points = 0;
  row.for_each_row(faults, [&] {
    const std::string name = unprotected(row.word("video"));
    const auto [place, is_new] = places.emplace(name_key(name), annotations.videos.size());
    Video& video =
        is_new ? annotations.videos.emplace_back(Video{name, "", {}, {}}) : annotations.videos[place->second];
    if (!same_subset(sheet.word("subset"), video.subset)) {
      agree("subset", name, sheet.word("subset"), video.subset);
    }
    agree("group", name, sheet.word("group"), video.group);
    if (row.filled("labelled_from") || row.filled("labelled_to")) {
      const std::pair part(row.filled("labelled_from") ? sheet.seconds("labelled_from") : 0,
                           row.filled("labelled_to") ? sheet.seconds("labelled_to") : kMaxSeconds);
      if (part.second <= part.first) {
        throw InputError("the labelled part ends at ", part.second, " s, and starts at ", part.first, " s");
      }
      video.labelled_parts.insert(part);
    }

    const bool no_duration = !row.filled("duration") || name_key(row.word("duration")) == "na";
    if (row.filled("duration") && no_duration &&
        (!row.filled("end") || sheet.word("start") == sheet.word("end") ||
         name_key(sheet.word("end")) == "na")) {
      ++points;  // BORIS's point events
    } else if (row.filled("start") || row.filled("end") || row.filled("label")) {
      const Segment segment = sheet.segment();
      if (segment.end <= segment.start) {
        throw InputError("the end, ", segment.end, " s, is not after the start, ", segment.start,
                         " s. Swap or correct the times.");
      }
      video.segments.push_back(segment);
    }
    if (no_duration || !of_videos) return;
    const double duration = sheet.seconds("duration");
    std::string earlier = text(video.duration.value_or(duration));
    if (duration != 0) agree("duration", name, text(duration), earlier);
    if (video.duration) return;
    if (duration <= 0) throw InputError("the video's duration is ", duration, " s; it must be more than 0");
    video.duration = duration;
  });
  if (points > 0) warn(path, ": skipping ", counted(points, "point event"));
  echo(sheet, annotations);
  return annotations;
}

Results read_results_sheet(const Path& path) {
  Sheet sheet(path, {},
              "Head its columns video, start, end, label and score: the setting columns is for labels.");
  if (!sheet.columns().has("score")) {
    throw InputError(path, " has no column score, which detections need");
  }
  Results results;
  std::map<std::string, size_t> places;
  Faults faults;
  sheet.columns().for_each_row(faults, [&] {
    const std::string name = unprotected(sheet.columns().word("video"));
    const auto [place, is_new] = places.emplace(name, results.size());
    if (is_new) results.push_back({name, {}});
    if (sheet.word("label").empty() && sheet.word("start").empty()) return;
    std::string digits = sheet.columns().word("score");
    std::ranges::replace(digits, ',', '.');
    const auto score = parse_number(digits);
    if (!score) throw InputError("the score is ", in_quotes(sheet.word("score")), "; it must be a number");
    Detection& detection = results[place->second].second.emplace_back(Detection{sheet.segment(), *score, {}});
    if (sheet.columns().filled("gentime")) detection.gentime = sheet.seconds("gentime");
  });
  faults.throw_if_any();
  return results;
}

}  // namespace fg
