#include <iomanip>
#include <iostream>

#include "data/parse.h"
#include "train/cli/training_options.h"
#include "train/run/training.h"
#include "train/tasks/statistics.h"

namespace fg::cli {
namespace {

std::pair<const ModelKind&, const PublishedTable&> table_named(const std::string& name) {
  std::vector<std::string> names;
  for (const ModelKind& kind : models()) {
    for (const PublishedTable& table : kind.tables) {
      if (table.name == folded(name)) return {kind, table};
      names.push_back(table.name);
    }
  }
  throw InputError("unknown table ", in_quotes(name), ". The tables are ", some_of(names, names.size()), ".");
}

// Runs a table's rows, and notes each way in which they depart from the paper's recipe.
class Reproduction {
 public:
  Reproduction(const CommandLine& line, const ModelKind& kind, const PublishedTable& table,
               TrainingRequest common)
      : line_(line), kind_(kind), table_(table), common_(std::move(common)) {
    common_.recipe = table.recipe;
    std::vector<std::string> changed = common_.assignments;
    std::erase_if(changed, is_resumable);
    if (line.seed) std::erase(changed, text("seed=", *line.seed));
    if (!changed.empty()) departures_.push_back("You changed the settings: " + some_of(changed, 100));

    // Weights belong to one variant, so a run keeps that of the run which it starts from.
    if (common_.init.empty()) common_.assignments.insert(common_.assignments.begin(), "variant=released");
  }

  const std::vector<std::string>& departures() const { return departures_; }

  // Throws InputError if --set names a key that the table decides for this row.
  void require_no_conflict(const PublishedTable::Row& row) const {
    for (const std::string& own : own_assignments(row, /*fold=*/1, /*seed=*/1, "last")) {
      for (const std::string& assignment : line_.assignments) {
        if (key_of(assignment) != key_of(own)) continue;
        throw InputError("the row ", row.name, " sets ", key_of(own), " itself, so --set cannot change it. ",
                         "Use --rows, --seed or --keep, or run `foregrad train --recipe ", table_.recipe,
                         "`.");
      }
    }
  }

  // The mean over the folds for each seed, and then over the seeds. Null if a run was stopped.
  Json scores_of(const PublishedTable::Row& row, const std::string& kept, int64_t seeds) {
    const int folds = std::max(table_.folds, 1);
    std::vector<double> of_seeds(seeds);
    for (int64_t i = 0; i < seeds; ++i) {
      const int64_t seed = line_.seed.value_or(1) + i;
      for (int fold = 1; fold <= folds; ++fold) {
        TrainingRequest request = common_;
        request.run /= text(row.name, table_.folds > 0 ? text("-fold", fold) : "", "-seed", seed, '-', kept);
        for (const std::string& own : own_assignments(row, fold, seed, kept)) {
          request.assignments.push_back(own);
        }
        const TrainingOutcome outcome = outcome_of_run(request);
        if (!outcome.finished) return {};
        if (!field(outcome.test.object, table_.metric).is_number()) {
          throw InputError(request.run, " has no scores. It needs a test subset.");
        }
        note_departures(request);
        of_seeds[i] += outcome.test.object.at(table_.metric).get<double>() / folds;
      }
    }
    return {{"mean", mean_of(of_seeds)}, {"seeds", of_seeds}};
  }

 private:
  std::vector<std::string> own_assignments(const PublishedTable::Row& row, int fold, int64_t seed,
                                           const std::string& kept) const {
    std::vector<std::string> assignments = row.assignments;
    assignments.push_back(text("seed=", seed));
    assignments.emplace_back(kept == "best" ? "keep_epoch=best_test" : "keep_epoch=last");
    if (!kind_.make()->settings().detects()) assignments.push_back("rated_by=" + table_.metric);
    if (table_.folds > 0) assignments.push_back(text("fold=", fold));
    return assignments;
  }

  // A run from an earlier call counts only if this call would have begun the very same one.
  void require_same_run(const TrainingRequest& request) const {
    const std::unique_ptr<Model> model = kind_.make();
    make_plan(*model, request);
    Json planned = new_config(*model);
    const Json stored = with_old_values(kind_.name, RunFolder(request.run).read_config());
    // That was the default of foregrad 0.1.0. If the present one reads other labels, the classes show it.
    const bool has_old_default = field(field(stored, "settings"), "ignore_labels") == "Ambiguous";
    if (has_old_default && planned["settings"]["ignore_labels"] == "auto") {
      planned["settings"].erase("ignore_labels");
    }
    std::optional<Difference> difference = difference_from_plan(planned, stored);
    if (!difference && field(field(stored, "data"), "fingerprint").empty()) {
      difference = first_difference(planned["data"], field(stored, "data"));  // then only the paths tell
    }
    if (!difference) return;
    throw InputError(request.run, " was trained with other settings or data: ", difference->what, " was ",
                     difference->second, ", and is now ", difference->first,
                     ". Choose another --out, or remove that run.");
  }

  // Trains, resumes or skips one run.
  TrainingOutcome outcome_of_run(TrainingRequest request) const {
    const RunFolder run(request.run);
    prepare_to_resume(run.path());
    const bool exists = fs::exists(run.config());
    require_agreement("the number of runs in " + run.path().filename().string(), exists ? 1 : 0);
    if (exists) {
      require_same_run(request);
      request.resume = true;
      std::erase_if(request.assignments, std::not_fn(is_resumable));
    }
    if (exists && is_complete(run)) {
      std::cerr << "Skipping " << run.path().string() << ", which is finished\n";
      return outcome_of_finished(run);
    }
    std::cerr << "Training " << run.path().string() << '\n';
    return fg::train(kind_, request);
  }

  // The data, or an earlier stage, may overrule the recipe.
  void note_departures(const TrainingRequest& request) {
    ranks::barrier();  // rank 0 has written the run
    const std::unique_ptr<Model> model = kind_.make();
    Settings& intended = model->settings();
    intended.set("variant", "released", Source::recipe);
    apply_recipe(table_.recipe, kind_, intended);
    intended.assign(request.assignments);
    const Json values = intended.to_json();
    const Json config = RunFolder(request.run).read_config();
    const auto note = [&](const std::string& sentence) {
      if (std::ranges::count(departures_, sentence) == 0) departures_.push_back(sentence);
    };
    for (const auto& [key, used] : field(config, "settings").items()) {
      const Source source = intended.source(key);
      const bool is_papers =
          source == Source::recipe || source == Source::inferred || table_.inherited_keys.contains(key);
      if (!is_papers || used == values.at(key)) continue;
      note(text(key, " is ", dump(used), ", where the paper's is ", dump(values.at(key)), '.'));
    }
    for (const Json& stage : field(config, "skipped_stages")) {
      note("Training went without " + stage.get<std::string>() + '.');
    }
    if (table_.inherited_keys.empty() && !request.init.empty()) {
      note("Training started from an earlier run's weights.");
    }
  }

  const CommandLine& line_;
  const ModelKind& kind_;
  const PublishedTable& table_;
  TrainingRequest common_;
  std::vector<std::string> departures_;
};

std::string as_list(const std::string& heading, const std::vector<std::string>& sentences) {
  std::string lines = sentences.empty() ? "" : '\n' + heading + ":\n";
  for (const std::string& sentence : sentences) lines += "  " + sentence + '\n';
  return lines;
}

std::string cell_of(const Json& scores) {
  const std::vector<double> seeds = scores["seeds"];
  const auto [low, high] = std::minmax_element(seeds.begin(), seeds.end());
  return decimals(100 * scores["mean"].get<double>(), 1) +
         (seeds.size() > 1 ? text(" (", decimals(100 * *low, 1), '-', decimals(100 * *high, 1), ')') : "");
}

Printout list_of_tables() {
  Printout all;
  for (const ModelKind& kind : models()) {
    for (const PublishedTable& table : kind.tables) {
      const std::vector<std::string> rows = transformed(table.rows, &PublishedTable::Row::name);
      all.object[table.name] = {{"about", table.about}, {"rows", rows}};
      all.lines += text(table.name, ": ", table.about, "\n  rows: ", some_of(rows, rows.size()), '\n');
    }
  }
  all.lines += "\nRun one with: foregrad reproduce TABLE --annotations A --features F --out DIR\n";
  return all;
}

// All of them if `names` is empty.
std::vector<PublishedTable::Row> rows_named(const std::string& names, const PublishedTable& table) {
  if (names.empty()) return table.rows;
  std::vector<PublishedTable::Row> rows;
  for (const std::string& name : items_of(names)) {
    const auto row = std::ranges::find(table.rows, folded(name), &PublishedTable::Row::name);
    if (row == table.rows.end()) {
      throw InputError(table.name, " has no row ", in_quotes(name), ". `foregrad reproduce` lists them.");
    }
    rows.push_back(*row);
  }
  return rows;
}

}  // namespace

Status reproduce(CommandLine& line) {
  std::string name, row_names, keep = "both";
  int64_t seeds = 1;
  line.option("table", name, "TABLE", "Without one, it lists them");
  TrainingOptions options(line);
  options.add_start_and_stop();
  line.option("--out", options.given.run, "DIR", "The folder for the runs. Finished ones are skipped");
  line.option("--rows", row_names, "A,B", "Only these rows");
  line.option("--seeds", seeds, 1, 100, "Runs of each row and fold [1]");
  line.option("--keep", keep, "last|best|both", "The epoch to score: each takes a run of its own [both]");
  line.parse();

  if (name.empty()) {
    line.print(list_of_tables());
    return kSuccess;
  }
  require_same_on_all_ranks({{"--rows", row_names}, {"--seeds", seeds}, {"--keep", keep}});
  const auto [kind, table] = table_named(name);
  const TrainingRequest common = options.request(kind);
  if (common.data.annotations.empty() || common.data.media().empty() || common.run.empty()) {
    throw InputError("reproduce needs --annotations, --features or --videos, and --out DIR");
  }
  const std::vector<PublishedTable::Row> rows = rows_named(row_names, table);
  std::vector<std::string> kept = {"last", "best"};
  if (keep != "both") std::erase_if(kept, [&](const std::string& epoch) { return epoch != keep; });
  if (kept.empty()) throw InputError("--keep is ", in_quotes(keep), "; it must be last, best or both");
  Reproduction reproduction(line, kind, table, common);
  for (const PublishedTable::Row& row : rows) reproduction.require_no_conflict(row);

  Json object = {{"table", table.name}, {"metric", table.metric}, {"finished", true}};
  std::string lines =
      text(table.about, ". ", table.metric, " in percent",
           seeds > 1 ? ", as the mean and range of the seeds" : "", "\n\n", std::setw(29), "published");
  for (const std::string& epoch : kept) lines += text(std::setw(19), epoch);
  for (const PublishedTable::Row& row : rows) {
    Json entry = {{"row", row.name}, {"published", row.percent / 100}};
    lines +=
        text('\n', std::left, std::setw(18), row.name, std::right, std::setw(11), decimals(row.percent, 1));
    for (const std::string& epoch : kept) {
      entry[epoch] = reproduction.scores_of(row, epoch, seeds);
      if (entry[epoch].is_null()) {
        line.print({{"table", table.name}, {"finished", false}},
                   "Stopped. The same command goes on from here.\n");
        return status_of_training();
      }
      lines += text(std::setw(19), cell_of(entry[epoch]));
    }
    object["rows"].push_back(entry);
  }
  std::vector<std::string> differences = table.differences;
  differences.insert(differences.end(), reproduction.departures().begin(), reproduction.departures().end());
  object.update({{"follows_recipe", reproduction.departures().empty()}, {"differences", differences}});
  lines += '\n' + as_list("These figures do not compare with the published ones", reproduction.departures());
  lines += as_list("Known differences of protocol", table.differences);
  line.print(object, lines);
  return kSuccess;
}

}  // namespace fg::cli
