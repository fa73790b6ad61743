// The JSON layouts of ActivityNet, which most work on action detection uses.
#include "data/labels/labels.h"
#include "data/parse.h"

namespace fg {
namespace {

[[noreturn]] void refuse(const std::string& place, const std::string& key, const Json& value,
                         const char* expected) {
  throw InputError(place, ": \"", key, "\" is ", value.is_null() ? "missing" : excerpt(value),
                   "; it must be ", expected);
}

// The videos are under `key`, or are the whole file.
const Json& videos_of(const Json& file, const Path& path, const std::string& key,
                      const std::string& wrong_key) {
  const Json& videos = field(file, key).is_null() ? file : field(file, key);
  if (&videos == &file && field(file, wrong_key).is_object()) {
    throw InputError(path, " has \"", wrong_key, "\" where \"", key,
                     "\" is expected. Were annotations and predictions swapped?");
  }
  if (!videos.is_object()) {
    throw InputError(path, " must hold {\"", key, "\": {\"<video>\": ...}}, not ", excerpt(videos));
  }
  return videos;
}

Segment segment_of(const Json& record, const std::string& place) {
  const Json &bounds = field(record, "segment"), &label = field(record, "label");
  const bool is_pair = bounds.is_array() && bounds.size() == 2;
  const auto start = is_pair ? as_seconds(bounds[0]) : std::nullopt;
  const auto end = is_pair ? as_seconds(bounds[1]) : std::nullopt;
  if (!start || !end) refuse(place, "segment", bounds, "[start, end] in seconds, such as [1.5, 4]");
  const std::string name = label.is_string() || label.is_number_integer() ? as_text(label) : "";
  if (trimmed(name).empty()) refuse(place, "label", label, "the name of a class");
  return {*start, *end, name};
}

Detection detection_of(const Json& record, const std::string& place) {
  const Segment segment = segment_of(record, place);
  const Json &score = field(record, "score"), &gentime = field(record, "gentime");
  const auto number = as_number(score);
  if (!number) refuse(place, "score", score, "a number");
  if (!gentime.is_null() && !as_seconds(gentime)) refuse(place, "gentime", gentime, "a time in seconds");
  return {segment, *number, as_seconds(gentime)};
}

Video video_of(const std::string& name, const Json& entry, const std::string& place, Faults& faults) {
  const Json &subset = field(entry, "subset"), &records = field(entry, "annotations");
  const Json& duration = field(entry, field(entry, "duration").is_null() ? "duration_second" : "duration");
  if (!records.is_array()) refuse(place, "annotations", records, "a list, which may be empty");
  Video video{name, subset.is_string() ? as_text(subset) : "", as_seconds(duration), {}};
  for (size_t i = 0; i < records.size(); ++i) {
    faults.attempt([&] {
      const std::string here = text(place, ", annotations[", i, "]");
      const Segment& segment = video.segments.emplace_back(segment_of(records[i], here));
      if (std::max(std::abs(segment.start), std::abs(segment.end)) <= kMaxSeconds) return;
      refuse(here, "segment", field(records[i], "segment"), "in seconds from the start of the video");
    });
  }
  if (!subset.is_string() && !subset.is_null()) refuse(place, "subset", subset, "a name, such as \"train\"");
  if (!duration.is_null() && !(video.duration >= 1 / kMaxSeconds && video.duration <= kMaxSeconds)) {
    refuse(place, "duration", duration, "a positive number of seconds");
  }
  return video;
}

Json segment_record(const Segment& segment) {
  return {{"segment", {segment.start, segment.end}}, {"label", segment.label}};
}

}  // namespace

Annotations read_activitynet(const Json& file, const Path& path, const LabelOptions& options,
                             Faults& faults) {
  const std::string group_key = heading_for("group", options);
  Annotations annotations{path, {}};
  for (const auto& entry : videos_of(file, path, "database", "results").items()) {
    const std::string place = text(path, ": video ", in_quotes(entry.key()));
    faults.attempt([&] {
      Video& video = annotations.videos.emplace_back(video_of(entry.key(), entry.value(), place, faults));
      video.group = as_text(field(entry.value(), group_key.empty() ? "group" : folded(group_key)));
      if (video.group.empty() && !group_key.empty()) {
        refuse(place, group_key, Json(), "the name of its group");
      }
      if (options.fold == 0) return;
      const std::string fold = as_text(field(entry.value(), "split"));  // as EGTEA has it
      if (fold.empty()) {
        refuse(place, "split", Json(), "the number of its fold, since the setting fold is given");
      }
      video.subset = parse_number(fold) == options.fold ? "test" : "train";
    });
  }
  return annotations;
}

Results read_results(const Path& path) {
  const Json file = read_json(path);
  Results results;
  Faults faults;
  for (const auto& video : videos_of(file, path, "results", "database").items()) {
    const std::string place = text(path, ": results[", in_quotes(video.key()), "]");
    const Json& records = video.value();
    std::vector<Detection>& found = results.emplace_back(video.key(), std::vector<Detection>()).second;
    if (!records.is_array()) faults.add(place, " is ", excerpt(records), "; it must be a list of detections");
    for (size_t i = 0; records.is_array() && i < records.size(); ++i) {
      faults.attempt([&] { found.push_back(detection_of(records[i], text(place, '[', i, ']'))); });
    }
  }
  faults.throw_if_any();
  return results;
}

void write_annotations(const Path& path, const std::vector<Video>& videos) {
  Json database = Json::object();
  for (const Video& video : videos) {
    Json& entry = append(database, video.name) = {{"subset", video.subset}};
    if (video.duration) entry["duration"] = *video.duration;
    entry["annotations"] = transformed(video.segments, segment_record);
  }
  write_json(path, {{"database", std::move(database)}}, /*indent=*/1);
}

Json record_of(const Detection& detection) {
  Json record = segment_record(detection);
  record["score"] = detection.score;
  if (detection.gentime) record["gentime"] = *detection.gentime;
  return record;
}

Json results_file(Json records_by_video) {
  return {{"version", "VERSION 1.3"},
          {"external_data", Json::object()},
          {"results", std::move(records_by_video)}};
}

void write_results(const Path& path, const Results& results) {
  Json videos = Json::object();
  for (const auto& [name, detections] : results) append(videos, name) = transformed(detections, record_of);
  write_json(path, results_file(std::move(videos)));
}

}  // namespace fg
