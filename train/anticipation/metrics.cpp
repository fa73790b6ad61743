#include "train/anticipation/metrics.h"

#include <iomanip>

#include "data/faults.h"
#include "train/progress.h"
#include "train/statistics.h"

namespace fg {
namespace {

struct Truth {
  std::string id;
  int64_t row, action, group;
};

// How many classes come before `label`. The lower index wins a tie.
int64_t rank_of(int64_t label, const Tensor& scores, int64_t row) {
  const float* own = scores.data<float>() + row * scores.size(1);
  int64_t rank = 0;
  for (int64_t k = 0; k < scores.size(1); ++k) {
    rank += own[k] > own[label] || (own[k] == own[label] && k < label);
  }
  return rank;
}

// `part` is action, verb or noun.
Json metrics_of(const std::string& part, const Tensor& scores, const std::vector<Truth>& truths,
                int64_t num_groups, const Annotations& annotations) {
  const auto in_group = [&](const std::string& group, const std::string& id) {
    return annotations.groups.contains(group) && annotations.groups.at(group).contains(id);
  };
  ClassHits top1, top5;
  std::map<std::string, ClassHits> groups;
  std::vector<std::pair<int64_t, int64_t>> ranked;  // each sample's label and its rank
  for (const auto& [id, row, number, group] : truths) {
    const ActionClass& action = annotations.table[number];
    const int64_t label = part == "verb"   ? action.verb
                          : part == "noun" ? action.noun
                                           : number,
                  rank = rank_of(label, scores, row);
    ranked.emplace_back(label, rank);
    top1.add(label, rank < 1);
    top5.add(label, rank < 5);
    if (in_group("unseen", id)) groups["unseen"].add(label, rank < 5);
    if (in_group("tail_" + part, id)) groups["tail"].add(label, rank < 5);
    if ((part != "noun" && annotations.many_shot_verbs.contains(action.verb)) ||
        (part != "verb" && annotations.many_shot_nouns.contains(action.noun))) {
      groups["many_shot"].add(label, rank < 5);
    }
  }
  Json metrics = {{"top1", top1.overall()},
                  {"top5", top5.overall()},
                  {"mean_top5_recall", top5.class_mean()},
                  {"class_mean_top1", top1.class_sum() / static_cast<double>(scores.size(1))}};
  const std::vector<Json> intervals =
      bootstrap_intervals(num_groups, 3, [&](const std::vector<double>& times_drawn) {
        ClassHits first, among_five;
        for (size_t i = 0; i < truths.size(); ++i) {
          first.add(0, ranked[i].second < 1, times_drawn[truths[i].group]);
          among_five.add(ranked[i].first, ranked[i].second < 5, times_drawn[truths[i].group]);
        }
        return std::vector{first.overall(), among_five.overall(), among_five.class_mean()};
      });
  metrics.update({{"top1_interval", intervals[0]},
                  {"top5_interval", intervals[1]},
                  {"mean_top5_recall_interval", intervals[2]}});
  for (const auto& [group, hits] : groups) metrics["mean_top5_recall_" + group] = hits.class_mean();
  return metrics;
}

// A heading on two lines, over the rates under `key`.
struct RateColumn {
  const char *key, *above, *heading;
};

// A column that no row has is left out.
std::string rate_table(const std::string& corner, const std::vector<std::pair<std::string, Json>>& rows,
                       const std::vector<RateColumn>& columns) {
  std::vector<std::string> lines = {"", corner};
  for (const auto& [name, rates] : rows) lines.push_back(name);
  for (std::string& line : lines) line.resize(std::max<size_t>(corner.size(), 8), ' ');
  for (const RateColumn& column : columns) {
    if (std::none_of(rows.begin(), rows.end(),
                     [&](const auto& row) { return row.second.contains(column.key); })) {
      continue;
    }
    std::vector<std::string> cells = {column.above, column.heading};
    for (const auto& [name, rates] : rows) {
      const double rate = as_number(field(rates, column.key)).value_or(NAN);
      cells.push_back(std::isnan(rate) ? "-" : decimals(100 * rate, 1) + '%');
    }
    const size_t width = std::max({cells[0].size(), cells[1].size(), size_t{6}}) + 2;
    for (size_t i = 0; i < lines.size(); ++i) lines[i] += text(std::setw(static_cast<int>(width)), cells[i]);
  }
  std::string table;
  for (const std::string& line : lines) table += line + '\n';
  return table;
}

}  // namespace

Json score_anticipation(const ActionScores& scores, const Annotations& annotations, const std::string& subset,
                        double tau_a) {
  const ClassNumbers classes(annotations.table);
  std::vector<Truth> truths;
  int64_t dropped = 0;
  const std::vector<Video> videos = annotations.subset(subset);
  const Groups groups(videos);
  for (size_t i = 0; i < videos.size(); ++i) {
    for (const Segment& segment : videos[i].segments) {
      if (segment.label.empty()) continue;
      const auto row = scores.rows.find(segment.id);
      row == scores.rows.end()
          ? void(++dropped)
          : truths.push_back({segment.id, row->second, classes[segment.label], groups.of_video[i]});
    }
  }
  if (truths.empty()) {
    throw InputError(annotations.path.string(), ": subset ", in_quotes(subset),
                     " has no labelled sample to score");
  }
  Json metrics = {{"subset", subset},
                  {"tau_a", tau_a},
                  {"num_samples", truths.size()},
                  {"num_dropped", dropped},
                  {"interval_by", videos[0].group.empty() ? "video" : "group"}};
  for (const auto& [part, of_part] : scores.of) {
    (part == "action" ? metrics : metrics[part] = Json::object())
        .update(metrics_of(part, of_part, truths, groups.count, annotations));
  }
  return metrics;
}

std::string anticipation_table(const Json& metrics) {
  const std::vector<RateColumn> columns = {{"top1", "", "top-1"},
                                           {"top5", "", "top-5"},
                                           {"class_mean_top1", "class-mean", "top-1"},
                                           {"mean_top5_recall", "class-mean", "top-5"},
                                           {"mean_top5_recall_unseen", "of which", "unseen"},
                                           {"mean_top5_recall_tail", "", "tail"},
                                           {"mean_top5_recall_many_shot", "", "many-shot"}};
  const double tau_a = metrics["tau_a"];
  std::vector<std::pair<std::string, Json>> rows = {{"action", metrics}};
  for (const char* part : {"verb", "noun"}) {
    if (metrics.contains(part)) rows.emplace_back(part, metrics[part]);
  }
  std::string table =
      text("Subset ", in_quotes(metrics["subset"]), ", seen until ", std::abs(tau_a),
           tau_a < 0 ? " s into" : " s before", " each action: ", counted(metrics["num_samples"], "sample"),
           ", and ", metrics["num_dropped"], " dropped with nothing to observe\n\n",
           rate_table("", rows, columns));
  if (!metrics["top1_interval"].is_null()) {
    table +=
        text("\n95% intervals, by ", metrics["interval_by"].get<std::string>(), ": top-1 ",
             interval_text(metrics["top1_interval"]), ", top-5 ", interval_text(metrics["top5_interval"]),
             ", class-mean top-5 ", interval_text(metrics["mean_top5_recall_interval"]), '\n');
  }
  table += selection_note(metrics.value("keep_epoch", ""));
  if (metrics.contains("sweep")) {
    rows.clear();
    for (const Json& row : metrics["sweep"]) rows.emplace_back(text(row["tau_a"].get<double>(), " s"), row);
    table += text(
        '\n', rate_table(metrics["horizon"] == "rollout" ? "rolled out to" : "shifted to", rows, columns));
  }
  if (metrics.contains("dense")) {
    rows.clear();
    for (const Json& row : metrics["dense"]) {
      rows.emplace_back(text(100 * row["observed"].get<double>(), "% seen, next ",
                             100 * row["predicted"].get<double>(), '%'),
                        row);
    }
    table += text(
        '\n', rate_table("dense anticipation", rows, {{"mean_class_accuracy", "class-mean", "accuracy"}}));
  }
  if (const Json& skipped = field(metrics, "skipped_stages"); !skipped.empty()) {
    table += text("\nThese scores do not compare with the paper's. Training went without:\n");
    for (const Json& stage : skipped) table += text("  ", stage.get<std::string>(), '\n');
  }
  return table;
}

}  // namespace fg
