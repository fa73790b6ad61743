#include "train/tasks/anticipation.h"

#include <iomanip>

#include "train/run/progress.h"
#include "train/tasks/statistics.h"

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

struct RankedSample {
  int64_t label, rank, group;
};

ClassHits hits_in_top(int64_t top, const std::vector<RankedSample>& samples) {
  ClassHits hits;
  for (const RankedSample& sample : samples) hits.add(sample.label, sample.rank < top);
  return hits;
}

// The interval of `score`, the mean over classes of the share that ranks in the `top`.
Json recall_interval(double score, int64_t top, const std::vector<RankedSample>& samples, int64_t num_groups,
                     int64_t known_classes) {
  std::map<int64_t, std::vector<RankedSample>> by_label;
  for (const RankedSample& sample : samples) by_label[sample.label].push_back(sample);
  TestSet test{num_groups, {}, std::max<int64_t>(known_classes - std::ssize(by_label), 0)};
  std::vector<std::vector<RankedSample>> classes;
  for (auto& [label, of_class] : by_label) {
    auto& by_group = test.segments.emplace_back();
    for (const RankedSample& sample : of_class) by_group[sample.group] += 1;
    classes.push_back(std::move(of_class));
  }
  const auto recall = [&](size_t k, const std::vector<double>& weights) {
    double hits = 0, all = 0;
    for (const RankedSample& sample : classes[k]) {
      hits += sample.rank < top ? weights[sample.group] : 0;
      all += weights[sample.group];
    }
    return std::vector{Interval{hits / all, hits / all}};
  };
  return or_null(intervals_of({score}, test, recall)[0]);
}

// `part` is action, verb or noun.
Json metrics_of(const std::string& part, const Tensor& scores, const std::vector<Truth>& truths,
                int64_t num_groups, const Annotations& annotations) {
  const auto in_group = [&](const std::string& group, const std::string& id) {
    return annotations.groups.contains(group) && annotations.groups.at(group).contains(id);
  };
  std::vector<RankedSample> all, pooled;  // the second as if all were of one class
  std::map<std::string, std::vector<RankedSample>> apart;
  for (const auto& [id, row, number, group] : truths) {
    const ActionClass& action = annotations.table[number];
    const int64_t label = part == "verb" ? action.verb : part == "noun" ? action.noun : number;
    const RankedSample sample{label, rank_of(label, scores, row), group};
    all.push_back(sample);
    pooled.push_back({0, sample.rank, group});
    if (in_group("unseen", id)) apart["unseen"].push_back(sample);
    if (in_group("tail_" + part, id)) apart["tail"].push_back(sample);
    if ((part != "noun" && annotations.many_shot_verbs.contains(action.verb)) ||
        (part != "verb" && annotations.many_shot_nouns.contains(action.noun))) {
      apart["many_shot"].push_back(sample);
    }
  }

  Json metrics;
  const auto add_recall = [&](const std::string& key, int64_t top, const std::vector<RankedSample>& samples,
                              int64_t known_classes) {
    const double score = hits_in_top(top, samples).class_mean();
    metrics[key] = score;
    metrics[key + "_interval"] = recall_interval(score, top, samples, num_groups, known_classes);
  };
  const int64_t num_classes = scores.size(1);
  add_recall("top1", 1, pooled, 1);
  add_recall("top5", 5, pooled, 1);
  add_recall("mean_top5_recall", 5, all, num_classes);
  for (const auto& [name, samples] : apart) add_recall("mean_top5_recall_" + name, 5, samples, 0);

  const double class_mean_top1 = hits_in_top(1, all).class_sum() / static_cast<double>(num_classes);
  metrics["class_mean_top1"] = class_mean_top1;
  metrics["class_mean_top1_interval"] = recall_interval(class_mean_top1, 1, all, num_groups, num_classes);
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
      if (row == scores.rows.end()) {
        ++dropped;
        continue;
      }
      truths.push_back({segment.id, row->second, classes[segment.label], groups.of_video[i]});
    }
  }
  if (truths.empty()) {
    throw InputError(annotations.path, ": subset ", in_quotes(subset), " has no labelled sample to score");
  }
  Json metrics = {{"subset", subset},
                  {"tau_a", tau_a},
                  {"num_samples", truths.size()},
                  {"num_dropped", dropped},
                  {"interval_by", videos[0].group.empty() ? "video" : "group"}};
  for (const auto& [part, of_part] : scores.of) {
    Json& place = part == "action" ? metrics : metrics[part];
    place.update(metrics_of(part, of_part, truths, groups.count, annotations));
  }
  metrics["interval_note"] =
      metrics["top1_interval"].is_null() ? no_interval_note(metrics["interval_by"]) : "";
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
  if (metrics["top1_interval"].is_null()) {
    table += text('\n', no_interval_note(metrics["interval_by"]), '\n');
  } else {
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
