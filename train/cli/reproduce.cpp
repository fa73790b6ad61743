#include <iomanip>
#include <iostream>

#include "data/parse.h"
#include "engine/ranks.h"
#include "train/cli/commands.h"
#include "train/hat/run.h"
#include "train/hat/training.h"
#include "train/published.h"
#include "train/sgear/run.h"
#include "train/sgear/training.h"
#include "train/statistics.h"

namespace fg::cli {
namespace {

const PublishedTable& table_named(const std::string& name) {
  std::vector<std::string> names;
  for (const PublishedTable& table : published_tables()) {
    if (table.name == folded(name)) return table;
    names.push_back(table.name);
  }
  throw InputError("unknown table ", in_quotes(name), ". The tables are ", some_of(names, names.size()), ".");
}

// A run from an earlier call counts only if it was asked for in the same way.
template <class Config>
void require_same_request(const TrainingRequest& request) {
  const Config stored = Config::read(RunFolder(request.run));
  Config asked = stored;
  asked.settings.assign(request.assignments);
  if (asked.settings.to_json() == stored.settings.to_json() &&
      stored_path(request.data.annotations) == stored.data.annotations) {
    return;
  }
  throw InputError(request.run.string(),
                   " was trained with other settings or annotations. Choose another --out.");
}

// Trains, resumes or skips one run. Returns nothing if it was stopped.
std::optional<double> score_of_run(const PublishedTable& table, TrainingRequest request) {
  const RunFolder run(request.run);
  const bool is_hat = table.model == "hat";
  request.resume = std::filesystem::exists(run.config());
  ranks::barrier();  // before rank 0 changes that
  if (request.resume) {
    (is_hat ? require_same_request<hat::RunConfig> : require_same_request<sgear::RunConfig>)(request);
    request.assignments.clear();
  }
  const bool skipped = request.resume && run.finished();
  std::cerr << (skipped ? "Skipping " : "Training ") << request.run.string()
            << (skipped ? ", which is finished\n" : "\n");
  const TrainingOutcome outcome = skipped  ? outcome_of_finished(run)
                                  : is_hat ? hat::train(request)
                                           : sgear::train(request);
  if (outcome.finished && outcome.scores.is_null()) {
    throw InputError(request.run.string(), " has no scores. It needs a test subset.");
  }
  return outcome.finished ? std::optional(outcome.scores.at(table.metric).get<double>()) : std::nullopt;
}

// The mean over the folds for each seed, and then over the seeds. Null if a run was stopped.
Json scores_of_row(const Arguments& arguments, const PublishedTable& table, const PublishedTable::Row& row,
                   const std::string& kept) {
  const int folds = std::max(table.folds, 1);
  std::vector<double> of_seeds(arguments.seeds);
  for (int64_t i = 0; i < arguments.seeds; ++i) {
    const int64_t seed = arguments.seed.value_or(1) + i;
    for (int fold = 1; fold <= folds; ++fold) {
      TrainingRequest request = training_request(arguments, table.model);
      request.run = Path(arguments.out) /
                    text(row.name, table.folds > 0 ? text("-fold", fold) : "", "-seed", seed, '-', kept);
      request.recipe = table.recipe;
      request.assignments.insert(request.assignments.begin(), "variant=released");
      for (const std::string& assignment : row.assignments) request.assignments.push_back(assignment);
      request.assignments.insert(
          request.assignments.end(),
          {text("seed=", seed), kept == "best" ? "keep_epoch=best_test" : "keep_epoch=last"});
      if (table.model == "sgear") request.assignments.push_back("rated_by=" + table.metric);
      if (table.folds > 0) request.assignments.push_back(text("fold=", fold));
      const auto score = score_of_run(table, request);
      if (!score) return {};
      of_seeds[i] += *score / folds;
    }
  }
  return {{"mean", mean_of(of_seeds)}, {"seeds", of_seeds}};
}

std::string cell_of(const Json& scores) {
  const std::vector<double> seeds = scores["seeds"];
  const auto [low, high] = std::minmax_element(seeds.begin(), seeds.end());
  return decimals(100 * scores["mean"].get<double>(), 1) +
         (seeds.size() > 1 ? text(" (", decimals(100 * *low, 1), '-', decimals(100 * *high, 1), ')') : "");
}

Status list_tables(const Arguments& arguments) {
  Json all;
  std::string lines;
  for (const PublishedTable& table : published_tables()) {
    std::vector<std::string> rows;
    for (const auto& row : table.rows) rows.push_back(row.name);
    all[table.name] = {{"about", table.about}, {"rows", rows}};
    lines += text(table.name, ": ", table.about, "\n  rows: ", some_of(rows, rows.size()), '\n');
  }
  print(arguments, all,
        lines + "\nRun one with: foregrad reproduce TABLE --annotations A --features F --out DIR\n");
  return kSuccess;
}

}  // namespace

Status reproduce(const Arguments& arguments) {
  if (arguments.subject.empty()) return list_tables(arguments);
  const PublishedTable& table = table_named(arguments.subject);
  if (arguments.annotations.empty() || places_in(arguments).media().empty() || arguments.out.empty()) {
    throw InputError("reproduce needs --annotations, --features or --videos, and --out DIR");
  }
  std::vector<PublishedTable::Row> rows =
      arguments.rows.empty() ? table.rows : std::vector<PublishedTable::Row>();
  for (const std::string& name : items_of(arguments.rows)) {
    const auto row = std::find_if(table.rows.begin(), table.rows.end(),
                                  [&](const auto& one) { return one.name == folded(name); });
    if (row == table.rows.end()) {
      throw InputError(table.name, " has no row ", in_quotes(name), ". `foregrad reproduce` lists them.");
    }
    rows.push_back(*row);
  }
  const std::vector<std::string> kept =
      arguments.keep == "both" ? std::vector<std::string>{"last", "best"} : std::vector{arguments.keep};
  std::vector<std::string> differences = table.differences;
  if (!arguments.assignments.empty()) {
    differences.push_back("You changed the settings: " + some_of(arguments.assignments, 100));
  }

  Json object = {
      {"table", table.name}, {"metric", table.metric}, {"finished", true}, {"differences", differences}};
  std::string lines = text(table.about, ". ", table.metric, " in percent",
                           arguments.seeds > 1 ? ", as the mean and range of the seeds" : "", "\n\n",
                           std::setw(29), "published");
  for (const std::string& epoch : kept) lines += text(std::setw(19), epoch);
  for (const PublishedTable::Row& row : rows) {
    Json entry = {{"row", row.name}, {"published", row.percent / 100}};
    lines +=
        text('\n', std::left, std::setw(18), row.name, std::right, std::setw(11), decimals(row.percent, 1));
    for (const std::string& epoch : kept) {
      if ((entry[epoch] = scores_of_row(arguments, table, row, epoch)).is_null()) {
        print(arguments, {{"table", table.name}, {"finished", false}},
              "Stopped. The same command goes on from here.\n");
        return status_of_training();
      }
      lines += text(std::setw(19), cell_of(entry[epoch]));
    }
    object["rows"].push_back(entry);
  }
  lines += "\n\nKnown differences of protocol:\n";
  for (const std::string& difference : differences) lines += "  " + difference + '\n';
  print(arguments, object, lines);
  return kSuccess;
}

}  // namespace fg::cli
