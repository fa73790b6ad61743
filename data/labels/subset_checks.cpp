// What must hold of a file's own subsets, and how subsets are drawn for a file that has none.
#include <algorithm>
#include <cmath>

#include "data/labels/labels.h"
#include "data/parse.h"
#include "engine/random.h"

namespace fg {
namespace {

const std::vector<std::string> kUsualSubsets =
    split_words("train training val valid validation test testing");

bool is_among(const std::string& subset, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const auto& name) { return same_subset(subset, name); });
}

// "test_b" and "fold2" are a word and a suffix. Subsets may differ in the suffix on purpose.
std::string without_suffix(const std::string& subset) {
  const std::string name = folded(subset);
  const size_t gap = name.find_first_of(" _-.0123456789");
  return gap > 0 && name.find_first_not_of(" _-.", gap) != std::string::npos ? name.substr(0, gap) : name;
}

// A word cut short, two letters swapped, or one wrong letter (two in a longer word).
bool is_slip_for(const std::string& subset, const std::string& meant) {
  const std::string a = without_suffix(subset), b = without_suffix(meant);
  if (same_subset(a, b) || b.size() < 3 || a.size() > b.size() + 2) return false;
  const size_t distance = edit_distance(a, b);
  const bool swapped = distance == 2 && std::is_permutation(a.begin(), a.end(), b.begin(), b.end());
  return b.starts_with(a) || swapped || distance <= (b.size() > 4 ? 2 : 1);
}

void check_spelling(const Annotations& annotations, const std::vector<std::string>& in_use, Faults& faults) {
  std::map<std::string, std::vector<std::string>> members;
  for (const Video& video : annotations.videos) members[video.subset].push_back(in_quotes(video.name));
  std::vector<std::string> spellings = in_use;
  for (const std::string& usual : kUsualSubsets) {
    if (is_among(usual, in_use)) spellings.push_back(usual);
  }
  for (const auto& [subset, videos] : members) {
    if (subset.empty()) {
      faults.add(annotations.path, " has subsets, but none for ", counted(std::ssize(videos), "video"), ": ",
                 some_of(videos, 10), ". Give each a subset, or \"unused\" to leave it out.");
    }
    if (subset.empty() || is_among(subset, in_use) || is_among(without_suffix(subset), kUsualSubsets)) {
      continue;
    }
    for (const std::string& meant : spellings) {
      if (!is_slip_for(subset, meant)) continue;
      faults.add(annotations.path, ": the subset of ", some_of(videos, 10), " is ", in_quotes(subset),
                 ", which looks like a slip for ", in_quotes(meant),
                 ". Correct it, or give it a name that is clearly another, such as \"unused\".");
      break;
    }
  }
}

void check_groups(const Annotations& annotations, const std::vector<std::string>& in_use, Faults& faults) {
  std::map<std::string, const Video*> first_of_group;
  std::set<std::string> reported;
  for (const Video& video : annotations.videos) {
    const bool counts = is_among(video.subset, in_use) || is_among(video.subset, kUsualSubsets);
    if (video.group.empty() || !counts) continue;
    const std::string group = name_key(video.group);
    const Video& first = *first_of_group.emplace(group, &video).first->second;
    if (same_subset(first.subset, video.subset) || !reported.insert(group).second) continue;
    faults.add(annotations.path, ": the group ", in_quotes(video.group), " is in the subsets ",
               in_quotes(first.subset), " (", in_quotes(first.name), ") and ", in_quotes(video.subset), " (",
               in_quotes(video.name),
               "). Put each group in one subset. If they share groups on purpose, remove the groups.");
  }
}

}  // namespace

bool has_subsets(const Annotations& annotations) {
  return !std::ranges::all_of(annotations.videos, [](const Video& video) { return video.subset.empty(); });
}

std::string subset_spelling(const Annotations& annotations, const std::string& name) {
  std::string spelling = name;
  Faults absent;
  absent.attempt([&] { spelling = annotations.subset(name)[0].subset; });
  return spelling;
}

void check_subsets(const Annotations& annotations, const std::vector<std::string>& in_use, Faults& faults) {
  if (!has_subsets(annotations)) return;
  std::vector<std::string> names;
  for (const std::string& name : in_use) {
    if (name != "none") names.push_back(subset_spelling(annotations, name));
  }
  check_spelling(annotations, names, faults);
  check_groups(annotations, names, faults);
}

void check_order_of_times(const std::vector<Video>& videos, const Path& file, Faults& faults) {
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) {
      if (segment.end >= segment.start) continue;
      faults.add(file, ": video ", in_quotes(video.name), ": the segment [", segment.start, ", ", segment.end,
                 "] ends before it starts. Swap or correct the times.");
    }
  }
}

Split draw_subset(const std::vector<Video>& videos, double share, const std::string& subset, uint64_t seed,
                  const std::set<std::string>& seen) {
  const Groups groups(videos);
  if (groups.count < 2) {
    throw InputError("the videos form one group, which cannot be split for a ", subset, " subset");
  }
  const std::vector<int64_t> order = shuffled_order(groups.count, seed, 0);
  std::vector<int64_t> turns = order;  // of each group
  for (size_t i = 0; i < videos.size(); ++i) {
    if (seen.contains(videos[i].name)) turns[groups.of_video[i]] = groups.count + order[groups.of_video[i]];
  }
  std::vector<int64_t> sorted = turns;
  std::ranges::sort(sorted);
  const int64_t size =
      std::clamp<int64_t>(std::llround(share * static_cast<double>(groups.count)), 1, groups.count - 1);
  Split split;
  for (size_t i = 0; i < videos.size(); ++i) {
    if (turns[groups.of_video[i]] < sorted[size]) split[videos[i].name] = subset;
  }
  return split;
}

// In a random order, but with the labelled ones first, each group joins the fold that has the fewest videos.
std::vector<int64_t> draw_folds(const std::vector<Video>& videos, int64_t folds, uint64_t seed) {
  const Groups groups(videos);
  std::vector<int64_t> group_sizes(groups.count);
  std::set<int64_t> labelled;
  for (size_t i = 0; i < videos.size(); ++i) {
    ++group_sizes[groups.of_video[i]];
    if (has_labels({videos[i]})) labelled.insert(groups.of_video[i]);
  }
  if (std::ssize(labelled) < folds) {
    const bool by_video = groups.count == std::ssize(videos);
    throw InputError("--folds is ", folds, ", but there are labels in only ",
                     counted(std::ssize(labelled), by_video ? "video" : "group"),
                     ", and each fold needs one. Use fewer folds, or add more.");
  }
  std::vector<int64_t> order = shuffled_order(groups.count, seed, 0);
  std::stable_partition(order.begin(), order.end(), [&](int64_t group) { return labelled.contains(group); });
  std::vector<int64_t> fold_sizes(folds), fold_of_group(groups.count);
  for (const int64_t group : order) {
    const auto smallest = std::ranges::min_element(fold_sizes);
    *smallest += group_sizes[group];
    fold_of_group[group] = 1 + (smallest - fold_sizes.begin());
  }
  return transformed(groups.of_video, [&](int64_t group) { return fold_of_group[group]; });
}

}  // namespace fg
