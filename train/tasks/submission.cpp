#include "train/tasks/anticipation.h"

#include "autograd/ops.h"

namespace fg {
namespace {

constexpr int64_t kListedActions = 100;

// Json finds a key by a linear search, which is too slow for thousands of samples.
using Entry = nlohmann::json;

double six_decimals(double value) { return std::round(value * 1e6) / 1e6; }

Entry submission_entry(const ActionScores& scores, const std::vector<ActionClass>& classes,
                       const std::string& id) {
  const auto row_of = [&](const char* part) {
    const Tensor& all = scores.of.at(part);
    return scores.rows.contains(id) ? slice(all, 0, scores.rows.at(id), 1) : zeros({1, all.size(1)});
  };
  Entry entry;
  for (const char* part : {"verb", "noun"}) {
    for (int64_t k = 0; const double score : row_of(part).values()) {
      entry[part][std::to_string(k++)] = six_decimals(score);
    }
  }
  if (!scores.rows.contains(id)) {
    for (int64_t k = 0; k < kListedActions; ++k) entry["action"][text("0,", k)] = 0.0;
    return entry;
  }
  const Tensor actions = row_of("action");
  for (const double best : top_k(actions, std::min(kListedActions, actions.size(1))).values()) {
    const int64_t k = std::llround(best);
    entry["action"].emplace(text(classes[k].verb, ',', classes[k].noun),
                            six_decimals(actions.data<float>()[k]));
  }
  return entry;
}

}  // namespace

std::string submission_file(const ActionScores& scores, const std::vector<ActionClass>& classes,
                            const std::vector<Video>& videos,
                            const std::vector<int64_t>& supervision_levels) {
  const bool epic100 = !supervision_levels.empty();
  Entry file = {{"version", epic100 ? "0.2" : "0.1"}, {"challenge", "action_anticipation"}};
  for (size_t i = 0; i < supervision_levels.size(); ++i) {
    file[std::array{"sls_pt", "sls_tl", "sls_td"}.at(i)] = supervision_levels[i];
  }
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) {
      const size_t zeros = epic100 ? 0 : std::min(segment.id.find_first_not_of('0'), segment.id.size() - 1);
      file["results"][segment.id.substr(zeros)] = submission_entry(scores, classes, segment.id);
    }
  }
  return file.dump();
}

}  // namespace fg
