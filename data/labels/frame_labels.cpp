// A label for each frame, as MS-TCN's data sets have it.
#include "data/labels/formats.h"
#include "data/parse.h"
#include "data/text/csv.h"

namespace fg {
namespace {

Path ground_truth_folder(const Path& path) {
  const std::string name = (fs::absolute(path) / "").parent_path().filename();
  return folded(name) == "groundtruth" ? path : path / "groundTruth";
}

// Without empty lines at the end, and each without its spaces.
std::vector<std::string> lines_of(const Path& file) {
  std::vector<std::string> lines = transformed(split_at(std::string(read_text(file).view), '\n'), trimmed);
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

// The label of each id, and of each label, by class_key. A line is "3 pour", or else "pour 3".
std::map<std::string, std::string> read_mapping(const Path& file) {
  std::map<std::string, std::string> labels;
  if (!fs::exists(file)) return labels;
  for (const std::string& line : lines_of(file)) {
    const size_t gap = line.find_first_of(" \t");
    if (gap == std::string::npos) continue;
    std::string id = line.substr(0, gap), label = trimmed(line.substr(gap));
    const size_t last_gap = line.find_last_of(" \t");
    if (!parse_number(id) && parse_number(line.substr(last_gap + 1))) {
      id = line.substr(last_gap + 1);
      label = trimmed(line.substr(0, last_gap));
    }
    labels.emplace(class_key(id), label);
    labels[class_key(label)] = label;
  }
  return labels;
}

std::map<std::string, std::string> read_bundles(const Path& root, int64_t fold) {
  std::map<std::string, std::string> subsets;
  for (const std::string subset : {"train", "val", "test"}) {
    const std::string bundle = text(subset, ".split", std::max<int64_t>(fold, 1), ".bundle");
    for (const Path& file :
         {root / "splits" / bundle, root / bundle, root / "splits" / (fold > 1 ? bundle : subset + ".txt")}) {
      if (!fs::exists(file)) continue;
      for (const std::string& line : lines_of(file)) {
        if (line.empty() || line[0] == '#') continue;
        const std::string video = has_extension(line, "txt") ? Path(line).stem().string() : line;
        const std::string& first = subsets.emplace(video_key(video), subset).first->second;
        if (first == subset) continue;
        throw InputError(file, " lists ", in_quotes(video), ", which is also in the subset ", first,
                         ". Keep it in one.");
      }
      break;
    }
  }
  if (subsets.empty() && fold > 0) {
    throw InputError(root, " has no splits/train.split", fold, ".bundle");
  }
  return subsets;
}

// Frames a to b are the time from a / rate to (b + 1) / rate.
Video read_runs(const Path& file, const std::map<std::string, std::string>& mapping, double rate) {
  const std::vector<std::string> lines = lines_of(file);
  if (lines.empty()) throw InputError(file, " has no labels");
  Video video{file.stem(), "", static_cast<double>(lines.size()) / rate, {}};
  for (size_t first = 0, end = 0; first < lines.size(); first = end) {
    const std::string key = class_key(lines[first]);
    while (end < lines.size() && (lines[end] == lines[first] || class_key(lines[end]) == key)) ++end;
    const auto known = mapping.find(key);
    if (lines[first].empty() || (!mapping.empty() && known == mapping.end())) {
      throw InputError(file, ", line ", first + 1, ": ", in_quotes(lines[first]),
                       " is no label of mapping.txt. Each frame needs one.");
    }
    const std::string& label = mapping.empty() ? lines[first] : known->second;
    if (class_key(label) != "background") {
      video.segments.push_back({static_cast<double>(first) / rate, static_cast<double>(end) / rate, label});
    }
  }
  return video;
}

}  // namespace

bool has_frame_labels(const Path& path) {
  std::error_code error;
  return fs::is_directory(ground_truth_folder(path), error);
}

Annotations read_frame_labels(const Path& path, const LabelOptions& options, Faults& faults) {
  if (options.label_rate == 0) {
    throw InputError(path,
                     " has a label for each frame, and no frame rate. Give it with --set label_rate=FPS.");
  }
  const Path folder = ground_truth_folder(path), root = folder == path ? path / ".." : path;
  const auto mapping = read_mapping(root / "mapping.txt");
  auto subsets = read_bundles(root, options.fold);
  const bool has_splits = !subsets.empty();
  Annotations annotations{path, {}};
  annotations.counts_frames = true;
  for (const Path& file : files_in(folder, "txt")) {
    const auto listed = subsets.extract(video_key(file.stem()));
    faults.attempt([&] {
      annotations.videos.push_back(read_runs(file, mapping, options.label_rate));
      annotations.videos.back().subset = listed ? listed.mapped() : has_splits ? "unlisted" : "";
    });
  }
  for (const auto& [name, subset] : subsets) {
    faults.add(folder, " has no labels for ", in_quotes(name), ", which the split lists under ", subset);
  }
  return annotations;
}

}  // namespace fg
