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

void require_segments(const std::vector<Video>& subset, const Path& file) {
  if (std::any_of(subset.begin(), subset.end(), [](const Video& video) { return !video.segments.empty(); })) {
    return;
  }
  throw InputError(file.string(), ": subset ", in_quotes(subset.at(0).subset),
                   " has no annotations, so it cannot be scored");
}

}  // namespace fg
