// What a video and a class are. A reader gives names as its file writes them, and the rules here hold for
// every format.
#include <algorithm>

#include "data/labels/formats.h"
#include "data/parse.h"

namespace fg {
namespace {

// A video as a file wrote it. Either part may be unknown, and is then empty.
struct WrittenPath {
  explicit WrittenPath(const std::string& as_written) : written(as_written) {
    std::string plain = name_key(as_written);
    std::ranges::replace(plain, '\\', '/');
    Path path = Path(plain).lexically_normal();
    if (!path.has_filename()) path = path.parent_path();
    for (const Path& folder : path.parent_path()) {
      if (folder != "..") folders += '/' + folder.string();  // where ".." leads is unknown
    }
    if (has_extension(path, kVideoExtensions)) extension = path.extension();
  }

  // "p1/cam" may be "/data/p1/cam.mp4". It cannot be "/data/p2/cam.mp4", and "cam.avi" cannot either.
  bool may_be(const WrittenPath& other) const {
    const bool same_folders = folders.ends_with(other.folders) || other.folders.ends_with(folders);
    const bool same_extension = extension.empty() || other.extension.empty() || extension == other.extension;
    return same_folders && same_extension;
  }

  std::string written, folders, extension;
};

// Numbers the videos of a file in the order of their first mention.
class VideoNumbers {
 public:
  explicit VideoNumbers(Path file) : file_(std::move(file)) {}

  size_t operator[](const std::string& written) {
    constexpr size_t kMaxSpellings = 100;  // of one video that are compared with each new one
    const size_t number = numbers_.emplace(video_key(written), numbers_.size()).first->second;
    spellings_.resize(numbers_.size());
    const WrittenPath path(written);
    for (const WrittenPath& earlier : spellings_[number]) {
      if (path.may_be(earlier)) continue;
      throw InputError(file_, ": two paths have the name ", in_quotes(video_name(written)), ": ",
                       in_quotes(earlier.written), " and ", in_quotes(written),
                       ". A video is known by its name alone, so give each file a name of its own.");
    }
    if (spellings_[number].size() < kMaxSpellings) spellings_[number].push_back(path);
    return number;
  }

 private:
  Path file_;
  std::map<std::string, size_t> numbers_;
  std::vector<std::vector<WrittenPath>> spellings_;
};

// Adds a second entry of a video to its first. What both state must agree.
void absorb(const Video& again, Video& video, const Path& file) {
  const auto require = [&](bool agree, const char* what, const std::string& a, const std::string& b) {
    if (agree || a.empty() || b.empty()) return;
    throw InputError(file, ": ", in_quotes(video.name), " and ", in_quotes(again.name),
                     " are one video, but the ", what, " of one is ", in_quotes(a), " and that of the other ",
                     in_quotes(b), ". Correct one, or rename it if they are two videos.");
  };
  require(same_subset(video.subset, again.subset), "subset", video.subset, again.subset);
  require(name_key(video.group) == name_key(again.group), "group", video.group, again.group);
  if (video.duration && again.duration) {
    require(text(*video.duration) == text(*again.duration), "duration", text(*video.duration),
            text(*again.duration));
  }
  if (video.subset.empty()) video.subset = again.subset;
  if (video.group.empty()) video.group = again.group;
  if (!video.duration) video.duration = again.duration;
  video.segments.insert(video.segments.end(), again.segments.begin(), again.segments.end());
  video.labelled_parts.insert(again.labelled_parts.begin(), again.labelled_parts.end());
}

// A list of samples keeps one entry of a video for each subset, all under the first spelling of its name.
void merge_videos(Annotations& annotations, Faults& faults) {
  VideoNumbers numbers(annotations.path);
  std::map<size_t, std::string> names;
  std::map<std::pair<size_t, std::string>, size_t> places;
  std::vector<Video> merged;
  for (Video& video : annotations.videos) {
    faults.attempt([&] {
      const size_t number = numbers[video.name];
      const std::string subset = annotations.lists_samples ? video.subset : "";
      const auto [place, is_new] = places.emplace(std::pair(number, subset), merged.size());
      if (!is_new) return absorb(video, merged[place->second], annotations.path);
      video.name = names.emplace(number, video.name).first->second;
      merged.push_back(std::move(video));
    });
  }
  annotations.videos = std::move(merged);
}

// The first spelling of each subset stands for all. What R, pandas or Excel write for an empty cell is none.
void merge_subsets(std::vector<Video>& videos) {
  std::map<std::string, std::string> spellings;
  for (const char* blank : {"na", "n/a", "#n/a", "<na>", "nan", "null", "?"}) spellings[blank] = "";
  for (Video& video : videos) {
    video.subset = spellings.emplace(subset_key(video.subset), trimmed(video.subset)).first->second;
  }
}

// People type "Cut" and "cut " for one thing. The commonest spelling stands for all.
std::vector<std::string> commonest_spellings(const Annotations& annotations) {
  std::map<std::string, std::map<std::string, int64_t>> counts;
  for (const Video& video : annotations.videos) {
    for (const Segment& segment : video.segments) ++counts[class_key(segment.label)][trimmed(segment.label)];
  }
  std::vector<std::string> chosen;
  for (const auto& [key, spellings] : counts) {
    chosen.push_back(commonest(spellings).first);
    if (spellings.size() == 1) continue;
    warn(annotations.path, ": the labels ", some_quoted(keys_of(spellings)), " count as one class");
  }
  return chosen;
}

// A trained model's own spellings come first.
void merge_classes(Annotations& annotations, const std::vector<std::string>& known_classes) {
  const Spellings known(known_classes, class_key);
  const Spellings usual(annotations.lists_samples ? annotations.classes() : commonest_spellings(annotations),
                        class_key);
  for (Video& video : annotations.videos) {
    for (Segment& segment : video.segments) {
      if (segment.label.empty()) continue;
      segment.label = known.knows(segment.label) ? known(segment.label) : usual(segment.label);
    }
  }
  for (ActionClass& action : annotations.table) action.name = known(action.name);
}

// A name that matches nothing is a slip, unless the setting was meant for another file.
void require_match(const std::string& key, const std::vector<std::string>& unmatched,
                   const std::vector<std::string>& present, const LabelOptions& options, const Path& file,
                   Faults& faults) {
  if (unmatched.empty() || options.inherited.contains(key)) return;
  faults.add(key, " names ", in_quotes(unmatched[0]), ", which ", file, " lacks",
             present.empty() ? "" : text(". The nearest is ", in_quotes(nearest(unmatched[0], present))),
             ". Correct the name, or leave it out.");
}

void exclude_videos(Annotations& annotations, const LabelOptions& options, Faults& faults) {
  const std::vector<std::string> wanted = items_of(options.exclude_videos);
  const Spellings to_exclude(wanted, video_key);
  const std::vector<std::string> present = names_of(annotations.videos);
  std::erase_if(annotations.videos, [&](const Video& video) { return to_exclude.knows(video.name); });
  const std::set<std::string> names(present.begin(), present.end());
  annotations.excluded = to_exclude.known_among({names.begin(), names.end()});
  const std::vector<std::string> unmatched = Spellings(present, video_key).unknown_among(wanted);
  require_match("exclude_videos", unmatched, present, options, annotations.path, faults);
}

// THUMOS'14 marks what its annotators could not decide with this label, and its scorer has no such class.
constexpr const char* kThumosUndecided = "Ambiguous";

bool is_of_thumos(const Video& video) {
  return video.name.starts_with("video_validation_0") || video.name.starts_with("video_test_0");
}

void ignore_labels(Annotations& annotations, const LabelOptions& options, Faults& faults) {
  std::vector<std::string> labels = items_of(options.ignore_labels);
  if (options.ignore_labels == "auto") {
    if (!std::ranges::all_of(annotations.videos, is_of_thumos)) return;
    labels = {kThumosUndecided};
  }
  const std::vector<std::string> present = annotations.classes();
  std::vector<std::string> unmatched;
  for (const std::string& label : labels) {
    const std::string key = class_key(label);
    size_t count = 0;
    for (Video& video : annotations.videos) {
      count += std::erase_if(video.segments, [&](const Segment& one) { return class_key(one.label) == key; });
    }
    if (count > 0) {
      warn("ignoring ", counted(static_cast<int64_t>(count), "segment"), " labelled ", in_quotes(label),
           " (ignore_labels)");
    } else if (label != kThumosUndecided) {  // some copies of THUMOS come without it
      unmatched.push_back(label);
    }
  }
  require_match("ignore_labels", unmatched, present, options, annotations.path, faults);
}

void keep_labelled_parts(std::vector<Video>& videos) {
  std::vector<std::string> outside;
  for (Video& video : videos) {
    const size_t count =
        std::erase_if(video.segments, [&](const Segment& segment) { return !video.is_labelled(segment); });
    outside.insert(outside.end(), count, in_quotes(video.name));
  }
  if (outside.empty()) return;
  warn("leaving out ", counted(std::ssize(outside), "segment"), " outside the labelled part of ",
       some_of(outside));
}

// Keeps the first row of each `identity`, and notes where the others were.
template <class Row, class Identity>
void keep_first(const std::string& video, std::vector<Row>& rows, const Identity& identity,
                std::vector<std::string>& repeats) {
  std::set<decltype(identity(rows[0]))> seen;
  std::erase_if(rows, [&](const Row& row) {
    const bool is_new = seen.insert(identity(row)).second;
    if (!is_new) repeats.push_back(text(in_quotes(video), " at ", row.start, " s"));
    return !is_new;
  });
}

}  // namespace

void warn_of_repeats(const std::vector<std::string>& repeats, const Path& file) {
  if (repeats.empty()) return;
  warn(file, ": leaving out ", counted(std::ssize(repeats), "repeated row"), ": ", some_of(repeats));
}

void resolve(Annotations& annotations, const LabelOptions& options, Faults& faults) {
  merge_subsets(annotations.videos);
  merge_videos(annotations, faults);
  for (Video& video : annotations.videos) {
    if (has_extension(video.name, kVideoExtensions)) video.media = video.name;
    video.name = video_name(video.name);
    for (size_t i = 0; i < video.segments.size(); ++i) {
      if (video.segments[i].id.empty()) video.segments[i].id = text(video.name, '_', i);
    }
  }
  ignore_labels(annotations, options, faults);
  exclude_videos(annotations, options, faults);
  merge_classes(annotations, options.known_classes);
  keep_labelled_parts(annotations.videos);
  if (annotations.lists_samples || options.keeps_repeats) return;
  const auto identity = [](const Segment& one) { return std::tuple(one.start, one.end, one.label); };
  std::vector<std::string> repeats;
  for (Video& video : annotations.videos) keep_first(video.name, video.segments, identity, repeats);
  warn_of_repeats(repeats, annotations.path);
}

Results resolved(const Results& results, const Path& file) {
  VideoNumbers numbers(file);
  Results merged;
  for (const auto& [written, detections] : results) {
    const size_t number = numbers[written];
    if (number == merged.size()) merged.push_back({video_name(written), {}});
    std::ranges::copy(detections, std::back_inserter(merged[number].second));
  }
  return merged;
}

Results without_repeats(Results results, const Path& file) {
  const auto identity = [](const Detection& one) {
    return std::tuple(one.start, one.end, one.score, one.gentime, class_key(one.label));
  };
  std::vector<std::string> repeats;
  for (auto& [video, detections] : results) keep_first(video, detections, identity, repeats);
  warn_of_repeats(repeats, file);
  return results;
}

}  // namespace fg
