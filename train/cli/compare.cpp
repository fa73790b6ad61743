#include <cmath>

#include "data/parse.h"
#include "train/cli/command_line.h"
#include "train/cli/table.h"
#include "train/run/repeats.h"
#include "train/tasks/differences.h"

namespace fg::cli {
namespace {

using Experiment = std::vector<ScoredRun>;

// What is asked for, or else the first run's main score. Throws InputError unless every run has it.
std::string metric_for(const std::vector<Experiment>& experiments, const std::string& asked) {
  const ScoredRun& first = experiments[0][0];
  const bool detects = first.traits["task"] == kDetection;
  const std::string choices = detects ? "average_map" : "top1 top5 mean_top5_recall class_mean_top1";
  const std::string usual = detects ? "average_map" : as_text(first.traits["rated_by"]);
  std::string metric = asked.empty() ? usual : asked;
  if (!is_one_of(metric, choices)) {
    throw InputError("--metric is ", in_quotes(metric), ". These runs have: ", choices);
  }
  for (const Experiment& runs : experiments) {
    for (const ScoredRun& run : runs) {
      if (run.traits["task"] != first.traits["task"]) {
        throw InputError(first.folder.path(), " is for ", as_text(first.traits["task"]), ", and ",
                         run.folder.path(), " is for ", as_text(run.traits["task"]),
                         ". Compare the runs of one task at a time.");
      }
      if (!field(run.scores, metric).is_number()) throw InputError(run.folder.scores(), " has no ", metric);
    }
  }
  return metric;
}

// Of one row: the traits in which any two rows differ.
Json shown_settings(const Experiment& runs, const std::set<std::string>& keys) {
  Json settings = Json::object();
  for (const auto& trait : runs[0].traits.items()) {
    const bool is_trial = trait.key() == "trial" && trait.value() == true;
    if (!keys.contains(trait.key()) && !is_trial) continue;
    const auto agrees = [&](const ScoredRun& run) { return field(run.traits, trait.key()) == trait.value(); };
    settings[trait.key()] = std::ranges::all_of(runs, agrees) ? trait.value() : Json("varies");
  }
  return settings;
}

// Throws InputError if the labels are gone, or no longer give the scores that the runs have stored.
std::vector<TestedRun> tested_runs(const Experiment& runs, const std::string& metric) {
  return transformed(runs, [&](const ScoredRun& run) {
    const std::unique_ptr<Model> model = read_model(run.folder);
    if (!fs::exists(model->data.annotations)) {
      throw InputError("the labels of ", run.folder.path(), " are no longer in ", model->data.annotations);
    }
    const ScoredSubset subset = subset_to_score(run.folder, *model, "");
    TestedRun tested = tested_run(*model, subset, stored_answers(run.folder, *model, subset), metric);
    if (std::abs(tested.score(tested.videos) - run.scores[metric].get<double>()) < 1e-6) return tested;
    throw InputError("the labels of ", run.folder.path(), " have changed since it was scored");
  });
}

// Throws InputError, with the reason, if there is none.
Interval interval_from_first(const Experiment& runs, const Experiment& first, const std::string& metric) {
  const std::vector<TestedRun> own = tested_runs(runs, metric), others = tested_runs(first, metric);
  if (!have_same_tests(own, others)) {
    throw InputError("it was not tested on the same videos and labels as the first row, each as often");
  }
  if (field(runs[0].scores, "tiou") != field(first[0].scores, "tiou")) {
    throw InputError("it was scored at other tIoUs than the first row");
  }
  if (const std::optional<Interval> interval = paired_interval(own, others)) return *interval;
  throw InputError("that needs ", kLeastPairedGroups, " labelled test videos, or groups of them");
}

bool has_several_seeds(const Experiment& runs) {
  std::set<std::string> splits;
  for (const ScoredRun& run : runs) splits.insert(dump(run.split));
  return splits.size() < runs.size();
}

// Adds "difference", "interval" and "shown" to `row`, or else the reason that it has none.
void add_difference(const Experiment& runs, const Experiment& first, const std::string& metric,
                    Json& row) try {
  const Interval interval = interval_from_first(runs, first, metric);
  row["difference"] = (interval.low + interval.high) / 2;
  row["interval"] = or_null(interval);
  row["shown"] = interval.low > 0 || interval.high < 0;
  if (has_several_seeds(runs) || has_several_seeds(first)) return;
  row["note"] = "has one seed, as the first has. So its interval leaves out what another seed would change.";
} catch (const InputError& error) {
  row["note"] = text("has no interval: ", error.what(), '.');
}

Table comparison_table(const Json& rows, const std::string& metric) {
  Table table{{}, {"Scores are in percent, with their mean and deviation over seeds and folds."}};
  Json columns = {{"first run", ""}};
  for (const Json& row : rows) {
    for (const auto& setting : row["settings"].items()) columns[setting.key()] = "";
  }
  for (const Json& row : rows) {
    Json& cells = table.rows.emplace_back(columns);
    cells["first run"] = row["runs"][0];
    cells.update(row["settings"]);
    cells["runs"] = row["runs"].size();
    cells["mean " + metric] = percent_cell(row["mean"]);
    cells["deviation"] = percent_cell(row["deviation"]);
    if (!row["note"].is_null()) {
      table.notes.push_back(text("Row ", table.rows.size(), ' ', printable(row["note"])));
    }
    if (row["interval"].is_null()) continue;
    cells["difference"] = percent_cell(row["difference"]);
    cells["from"] = percent_cell(row["interval"][0]);
    cells["to"] = percent_cell(row["interval"][1]);
    cells["shown"] = row["shown"] == true ? "yes" : "no";
  }
  if (rows.size() > 1) {
    table.notes.emplace_back(
        "A difference from the first row is shown if its paired 95% interval excludes 0.");
  }
  return table;
}

}  // namespace

Status compare(CommandLine& line) {
  std::vector<std::string> paths;
  std::string asked;
  Path out;
  line.option("runs", paths, "RUN|DIR", "Runs, or folders of runs. The others are compared with the first");
  line.require({"runs"});
  line.option("--metric", asked, "NAME", "Anticipation: top1, top5, mean_top5_recall or class_mean_top1");
  line.out_option(out, "Also write the table to this .csv, .md or .tex file");
  line.parse();
  if (!out.empty() && !has_extension(out, "csv md tex")) {
    throw InputError("--out is ", in_quotes(out), "; it must end in .csv, .md or .tex");
  }

  const std::vector<Experiment> experiments = experiments_in(paths);
  const std::string metric = metric_for(experiments, asked);
  std::set<std::string> keys, cautions;
  for (const Experiment& runs : experiments) {
    for (const Experiment& others : experiments) {
      for (const ScoredRun& other : others) keys.merge(differing_traits(runs[0], other));
    }
    if (runs[0].traits["trial"] == true) cautions.insert(kTrialNote);
    cautions.insert(selection_note(runs[0].traits["keep_epoch"]));
  }
  cautions.erase("");

  Json rows;
  for (const Experiment& runs : experiments) {
    Json row = {{"settings", shown_settings(runs, keys)},
                {"runs", transformed(runs, [](const ScoredRun& run) { return run.folder.path().string(); })}};
    row.update(mean_and_deviation(transformed(runs, &ScoredRun::scores), metric));
    for (const char* key : {"difference", "interval", "shown", "note"}) row[key] = nullptr;
    if (!rows.empty()) add_difference(runs, experiments[0], metric, row);
    rows.push_back(row);
  }
  Table table = comparison_table(rows, metric);
  for (const std::string& caution : cautions) table.notes.push_back(trimmed(caution));
  if (!out.empty()) table.write(out);
  line.print({{"metric", metric}, {"rows", rows}}, table.lines());
  return kSuccess;
}

}  // namespace fg::cli
