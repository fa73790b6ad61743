// Labels on their way out, to a spreadsheet or to the tool that people correct them in.
#include <algorithm>
#include <cmath>
#include <ctime>
#include <iomanip>

#include "data/labels/table.h"
#include "data/parse.h"

namespace fg {
namespace {

// To the nanosecond, so that 32.4 - 30 is written as 2.4.
std::string time_cell(double seconds) { return dump(std::round(seconds * 1e9) / 1e9); }

// A column that no video has a value for is left out.
std::string as_sheet(const std::vector<Video>& videos) {
  std::vector<std::vector<std::string>> rows = {{"video", "start", "end", "label", "subset", "group",
                                                 "video_duration", "labelled_from", "labelled_to"}};
  std::set<size_t> used = {0, 1, 2, 3};
  for (const Video& video : videos) {
    const auto add = [&](const std::vector<std::string>& segment, const std::vector<std::string>& part) {
      rows.push_back({csv_cell(video.name), segment[0], segment[1], segment[2], csv_cell(video.subset),
                      csv_cell(video.group), video.duration ? time_cell(*video.duration) : "", part[0],
                      part[1]});
      for (size_t i = 0; i < rows.back().size(); ++i) {
        if (!rows.back()[i].empty()) used.insert(i);
      }
    };
    for (const Segment& one : video.segments) {
      add({time_cell(one.start), time_cell(one.end), csv_cell(one.label)}, {"", ""});
    }
    for (const auto& [from, to] : video.labelled_parts) add({"", "", ""}, {time_cell(from), time_cell(to)});
    if (video.segments.empty() && video.labelled_parts.empty()) add({"", "", ""}, {"", ""});
  }
  std::string content;
  for (const auto& row : rows) {
    for (const size_t column : used) content += row[column] + (column == *used.rbegin() ? '\n' : ',');
  }
  return content;
}

// The tools count whole milliseconds from 0. A video whose file is unknown is taken to be an .mp4.
void fit_to_tools(Video& video) {
  const auto is_control = [](unsigned char letter) { return letter < ' ' && std::isspace(letter) == 0; };
  if (video.media.empty()) video.media = video.name + ".mp4";
  for (Segment& segment : video.segments) {
    const double start = std::max(std::round(segment.start * 1000), 0.0);
    segment.end = std::max(std::round(segment.end * 1000), start + 1) / 1000;
    segment.start = start / 1000;
    if (std::ranges::any_of(segment.label, is_control)) {
      throw InputError("the label ", in_quotes(segment.label),
                       " has a control character. Rename it, or write .csv.");
    }
  }
  std::ranges::stable_sort(video.segments, {}, &Segment::start);
}

void write_content(const Path& path, const std::string& content) {
  write_file(path, [&](std::ostream& out) { out << content; });
}

void write_each_video(const Path& path, const std::vector<Video>& videos) {
  const auto write = [&](const Path& file, const Video& video) {
    write_content(file, has_extension(path, "eaf") ? as_eaf(video, fs::absolute(file).parent_path())
                                                   : as_subtitles(video, has_extension(path, "vtt")));
  };
  if (videos.size() == 1 && !fs::is_directory(path)) {
    if (!has_extension(path, "eaf") && video_key(path.stem()) != video_key(videos[0].name)) {
      warn("subtitles are known by their file's name. To read ", path, " as labels, name it after ",
           in_quotes(videos[0].name), '.');
    }
    return write(path, videos[0]);
  }

  // Files that an earlier command left in the folder would be read back with these.
  std::set<Path> files;
  const auto file_of = [&](const Video& video) { return path / (video.name + path.extension().string()); };
  for (const Video& video : videos) {
    if (video.name.starts_with('.') || video.name.find_first_of(std::string("/\0", 2)) != std::string::npos) {
      throw InputError("the video ", in_quotes(video.name),
                       " cannot give its name to a file. Rename it, or write .csv.");
    }
    files.insert(file_of(video));
  }
  for (const Path& file : fs::is_directory(path) ? files_in(path, "eaf vtt srt") : std::vector<Path>()) {
    if (!files.contains(file)) {
      throw InputError(file, " is of another video. Remove it, or choose another output.");
    }
  }
  if (fs::is_regular_file(path)) {
    throw InputError(path, " is a file, and several videos need a folder. Choose another output.");
  }
  fs::create_directory(path);
  for (const Video& video : videos) write(file_of(video), video);
  std::cerr << path.string() << " is a folder, with a file for each video.\n";
}

}  // namespace

std::vector<size_t> lanes_of(const std::vector<Segment>& segments, bool by_label) {
  std::map<std::string, std::vector<double>> lanes;  // until when each is taken
  return transformed(segments, [&](const Segment& segment) {
    std::vector<double>& ends = lanes[by_label ? segment.label : ""];
    const size_t lane =
        std::ranges::find_if(ends, [&](double end) { return end <= segment.start; }) - ends.begin();
    ends.resize(std::max(ends.size(), lane + 1));
    ends[lane] = segment.end;
    return lane;
  });
}

std::string date_and_time_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  return text(std::put_time(localtime_r(&now, &parts), "%FT%T"));
}

void write_labels(const Path& path, std::vector<Video> videos) {
  std::set<std::string> names;
  for (const Video& video : videos) {
    if (!names.insert(video_key(video.name)).second) {
      throw InputError("the video ", in_quotes(video.name), " is in two subsets, which ", path,
                       " cannot say");
    }
  }
  if (has_extension(path, "csv")) return write_content(path, as_sheet(videos));
  const auto says_more = [](const Video& video) {
    return !video.subset.empty() || !video.group.empty() || !video.labelled_parts.empty();
  };
  if (std::ranges::any_of(videos, says_more)) {
    warn(path, " has no place for subsets, groups or labelled parts. A .csv file has.");
  }
  std::ranges::for_each(videos, fit_to_tools);
  if (has_extension(path, "boris")) return write_content(path, as_boris_project(videos, path.stem()));
  write_each_video(path, videos);
}

std::vector<Video> as_labels(const Json& records_by_video, const std::vector<Path>& inputs) {
  std::vector<Video> videos;
  for (const auto& [name, records] : records_by_video.items()) {
    const Path& input = inputs.at(videos.size());
    Video& video = videos.emplace_back(Video{name, "", {}, {}});
    if (has_extension(input, kVideoExtensions)) video.media = fs::absolute(input).lexically_normal();
    for (size_t i = 0; i < records.size(); ++i) {
      const Json& record = records[i];
      if (record.contains("segment")) {
        video.segments.push_back({record["segment"][0], record["segment"][1], record["label"]});
        continue;
      }

      // A forecast stands at the time that it is about. A run of equal ones is one segment.
      const double start = record["time"].get<double>() + record["tau_a"].get<double>();
      const double step =
          records.size() == 1 ? 1 : records[1]["time"].get<double>() - records[0]["time"].get<double>();
      const std::string label = record["labels"][0];
      if (i > 0) video.segments.back().end = start;
      if (i == 0 || video.segments.back().label != label) video.segments.push_back({start, start, label});
      video.segments.back().end = start + step;
    }
  }
  return videos;
}

}  // namespace fg
