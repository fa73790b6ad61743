#include "data/annotations.h"

#include <algorithm>
#include <map>
#include <set>

#include "data/faults.h"
#include "data/parse.h"

namespace fg {
namespace {

std::string canonical(const std::string& subset) {
  std::string name = folded(subset);
  if (name == "training") return "train";
  if (name == "val" || name == "valid") return "validation";
  return name == "testing" ? "test" : name;
}

}  // namespace

std::vector<std::string> Annotations::classes() const {
  std::set<std::string> labels;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) labels.insert(segment.label);
  }
  return {labels.begin(), labels.end()};
}

std::vector<Video> Annotations::subset(const std::string& name) const {
  std::map<std::string, std::vector<Video>> subsets;
  for (const Video& video : videos) subsets[canonical(video.subset)].push_back(video);
  if (subsets.contains(canonical(name))) return subsets[canonical(name)];

  std::vector<std::string> containing, present;
  for (const auto& [key, members] : subsets) {
    if (!folded(name).empty() && key.find(folded(name)) != std::string::npos) containing.push_back(key);
    present.push_back(
        text(key.empty() ? "no subset" : in_quotes(members[0].subset), " (", members.size(), ")"));
  }
  if (containing.size() == 1) return subsets[containing[0]];
  throw InputError(path.string(), ": no videos in subset ", in_quotes(name), "; the file has ",
                   some_of(present, 20));
}

ClassNumbers::ClassNumbers(const std::vector<ActionClass>& table) {
  for (const ActionClass& action : table) numbers_.emplace(action.name, numbers_.size());
}

void require_known_labels(const std::vector<Video>& videos, const std::vector<std::string>& classes,
                          const Path& file) {
  const std::set<std::string> known(classes.begin(), classes.end());
  std::vector<std::string> unknown;
  for (const std::string& label : Annotations{{}, videos}.classes()) {
    if (!label.empty() && !known.contains(label)) unknown.push_back(in_quotes(label));
  }
  if (unknown.empty()) return;
  throw InputError(file.string(), " has labels that the run was not trained on: ", some_of(unknown, 10),
                   ". Its classes are ", some_of(classes, 10), ".");
}

bool has_labels(const std::vector<Video>& videos) {
  const std::vector<std::string> labels = Annotations{{}, videos}.classes();
  return !labels.empty() && !labels.back().empty();
}

void require_segments(const std::vector<Video>& subset, const Path& file) {
  if (!has_labels(subset)) {
    throw InputError(file.string(), ": subset ", in_quotes(subset.at(0).subset), " has no labels");
  }
}

}  // namespace fg
