#include "data/labels/split.h"

#include <algorithm>
#include <cmath>

#include "engine/random.h"

namespace fg {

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
  std::sort(sorted.begin(), sorted.end());
  const int64_t size =
      std::clamp<int64_t>(std::llround(share * static_cast<double>(groups.count)), 1, groups.count - 1);
  Split split;
  for (size_t i = 0; i < videos.size(); ++i) {
    if (turns[groups.of_video[i]] < sorted[size]) split[videos[i].name] = subset;
  }
  return split;
}

}  // namespace fg
