#include "data/labels/annotations.h"

#include <algorithm>

#include "data/faults.h"
#include "data/parse.h"

namespace fg {

std::string subset_key(const std::string& subset) {
  std::string name = folded(subset);
  if (name == "training") return "train";
  if (name == "val" || name == "valid") return "validation";
  return name == "testing" ? "test" : name;
}

bool ActionClass::operator==(const ActionClass& other) const {
  return class_key(name) == class_key(other.name) && verb == other.verb && noun == other.noun;
}

std::vector<std::string> Annotations::classes() const {
  std::set<std::string> labels;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) labels.insert(segment.label);
  }
  labels.erase("");
  return {labels.begin(), labels.end()};
}

std::vector<Video> Annotations::subset(const std::string& name) const {
  std::map<std::string, std::vector<Video>> subsets;
  for (const Video& video : videos) subsets[subset_key(video.subset)].push_back(video);
  if (subsets.contains(subset_key(name))) return subsets[subset_key(name)];

  std::vector<std::string> containing, present;
  for (const auto& [key, members] : subsets) {
    if (!folded(name).empty() && key.find(folded(name)) != std::string::npos) containing.push_back(key);
    present.push_back(
        text(key.empty() ? "no subset" : in_quotes(members[0].subset), " (", members.size(), ")"));
  }
  if (containing.size() == 1) return subsets[containing[0]];
  throw InputError(path, ": no videos in subset ", in_quotes(name), "; the file has ", some_of(present, 20));
}

void warn_of_odd_segments(const std::vector<Video>& videos) {
  int64_t count = 0;
  std::vector<std::string> names;
  for (const Video& video : videos) {
    const auto is_odd = [&](const Segment& one) {
      return one.end <= std::max(one.start, 0.0) || one.start >= video.duration.value_or(kMaxSeconds);
    };
    const int64_t here = std::ranges::count_if(video.segments, is_odd);
    count += here;
    if (here > 0) names.push_back(video.name);
  }
  if (count == 0) return;
  warn(counted(count, "segment"), " empty or outside ", counted(std::ssize(names), "video"),
       ": not trained on, still scored. In ", some_quoted(names));
}

ClassNumbers::ClassNumbers(const std::vector<ActionClass>& table) {
  for (const ActionClass& action : table) numbers_.emplace(action.name, numbers_.size());
}

void require_known_labels(const std::vector<Video>& videos, const std::vector<std::string>& classes,
                          const Path& file) {
  std::vector<std::string> unknown = Annotations{{}, videos}.classes();
  for (const std::string& name : classes) std::erase(unknown, name);
  if (unknown.empty()) return;
  throw InputError(file, " has labels that the run was not trained on: ", some_quoted(unknown, 10),
                   ". Its classes are ", some_of(classes, 10), ".");
}

bool has_labels(const std::vector<Video>& videos) { return !Annotations{{}, videos}.classes().empty(); }

bool same_subset(const std::string& a, const std::string& b) { return subset_key(a) == subset_key(b); }

bool Video::is_labelled(double time) const {
  const auto holds_it = [&](const auto& part) { return part.first <= time && time <= part.second; };
  return labelled_parts.empty() || std::ranges::any_of(labelled_parts, holds_it);
}

Groups::Groups(const std::vector<Video>& videos) {
  const auto key = [](const Video& video) {
    return std::pair(name_key(video.group), video.group.empty() ? video.name : "");
  };
  std::map<std::pair<std::string, std::string>, int64_t> numbers;
  for (const Video& video : videos) numbers[key(video)];
  count = 0;
  for (auto& [name, number] : numbers) number = count++;
  for (const Video& video : videos) of_video.push_back(numbers[key(video)]);
}

void require_segments(const std::vector<Video>& subset, const Path& file) {
  if (!has_labels(subset)) {
    throw InputError(file, ": subset ", in_quotes(subset.at(0).subset), " has no labels");
  }
}

}  // namespace fg
