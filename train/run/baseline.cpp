#include "train/run/baseline.h"

#include <unistd.h>

#include "train/run/training.h"
#include "train/tasks/differences.h"
#include "train/tasks/panel.h"

namespace fg {
namespace {

// The baseline reads the same data again, and would repeat every warning.
class Silence {
 public:
  Silence() = default;
  Silence(Silence&&) = delete;
  ~Silence() { std::cerr.rdbuf(before_); }

 private:
  std::streambuf* before_ = std::cerr.rdbuf(nullptr);
};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    if (mkdtemp(path.data()) == nullptr) throw Error("cannot make ", path);
  }
  TemporaryFolder(TemporaryFolder&&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path = fs::temp_directory_path() / "foregrad-baseline-XXXXXX";
};

// The settings that say what the data and the task are. The baseline chooses the others for itself.
void share_settings(const TrainingSettings& model, TrainingSettings& baseline) {
  const Json values = model.to_json(), extraction = extractor_description(model);
  std::vector<std::string> keys = label_keys();
  keys.insert(keys.end(), {"train_subset", "val_subset", "folder_rate", "frame_size", "crop", "seed", "trial",
                           model.detects() ? "tious" : "tau_a"});
  if (model.reads_frames()) {
    baseline.set("extractor", extractor_named(values.value("backbone", "none")), Source::inherited);
  } else {
    keys.insert(keys.end(), {"window_seconds", "flip", "crop_axis"});
    for (const auto& entry : extraction.items()) {
      if (values.contains(entry.key())) keys.push_back(entry.key());
    }
  }
  for (const std::string& key : keys) baseline.set(key, values.at(key), Source::inherited);
}

// It has the run's split, and its fingerprint, so it is refused on any other data.
void train_baseline(const RunFolder& run, const DataPlaces& moved, const Path& out, Device device) {
  const std::unique_ptr<Model> model = read_model(run), baseline = baseline_model().make();
  const TrainingSettings& settings = model->settings();
  share_settings(settings, baseline->settings());
  TrainingRequest request;
  request.run = out;
  request.device = device;
  request.assignments = {"task=" + settings.task, text("stretch_rows=", settings.stretch_rows)};
  if (settings.detects()) request.assignments.emplace_back("rehearse=false");  // its threshold is not used
  request.data = model->data;
  if (!fs::exists(request.data.annotations) || !fs::exists(request.data.media())) request.data.move(moved);
  if (request.data.cross_validation.is_whole()) {
    request.data.cross_validation.folds = 1;  // the same videos, with no folds of its own
    baseline->settings().set("test_subset", "none", Source::inherited);
  }
  if (!train(baseline, request).finished) throw Error("it was interrupted");
}

Printout verdict_on(Model& model, const ScoredSubset& subset, const Evaluation& own,
                    const Evaluation& baseline) {
  const bool detects = model.settings().detects();
  const char* key = detects ? "average_map" : "top1";
  const double our_score = own.scores.object.at(key), its_score = baseline.scores.object.at(key);
  const std::optional<Interval> interval =
      paired_interval({tested_run(model, subset, own, key)}, {tested_run(model, subset, baseline, key)});
  const bool is_better = interval && interval->low > 0;

  const std::string& title = model.kind.title;
  std::string verdict = text(title, is_better ? " is better" : " is not shown to be better", " than the ",
                             baseline_model().name, " model.");
  if (interval && interval->high < 0) verdict += " It is shown to be worse.";
  if (interval) {
    verdict += text(" The 95% interval of the difference is ", interval_text(or_null(interval)), '.');
  } else {
    verdict += text("\nSo few ", as_text(own.scores.object.at("interval_by")), "s cannot show it",
                    subset.needs_folds ? "." : ". `train --folds 5` tests on all.");
  }
  return {{{"model", baseline_model().name},
           {"title", baseline_model().title},
           {"model_is_better", is_better},
           {"difference_interval", or_null(interval)},
           {"verdict", verdict}},
          text('\n', detects ? "Average mAP" : "Top-1", " on the same test: ", title, ' ',
               decimals(100 * our_score, 1), "%, ", baseline_model().name, " baseline ",
               decimals(100 * its_score, 1), "%.\n", verdict, '\n')};
}

// `report` once showed another baseline for every run, so a run that is older than the setting has one too.
bool wants_baseline(const RunFolder& run, Model& model, bool keeps) {
  if (&model.kind == &baseline_model()) return false;
  return model.settings().baseline || (!keeps && !run.read_config().at("settings").contains("baseline"));
}

Printout failure_note(const std::exception& error) {
  return {{},
          text("\nThere is no baseline to compare with, as the ", baseline_model().name,
               " model failed: ", error.what(), '\n')};
}

}  // namespace

Evaluation compare_with_baseline(const RunFolder& run, Model& model, const ScoredSubset& subset,
                                 const Evaluation& own, Device device, bool keeps) try {
  if (!wants_baseline(run, model, keeps)) return {};
  const Silence silence;
  std::optional<TemporaryFolder> temporary;
  std::vector<RunFolder> baselines;
  for (const RunFolder& part : answering_runs(run, model, subset)) {
    RunFolder baseline = part.baseline();
    if (!is_complete(baseline)) {
      if (keeps) {
        fs::remove_all(baseline.path());
        part.make_inner_folder(baseline);
      } else {
        if (!temporary) temporary.emplace();
        baseline = RunFolder(Path(temporary->path) / text(baselines.size()));
      }
      train_baseline(part, model.data, baseline.path(), device);
    }
    if (!subset.needs_folds) subset.require_unseen_by(baseline, model.settings());
    baselines.push_back(baseline);
  }
  const std::unique_ptr<Model> face = read_model(baselines[0]);
  face->move_data(model.data);
  require_same_classes(face->classes, baselines[0].path(), model.classes, run.path());
  face->classes = model.classes;  // in its spelling
  Panel panel(*face, baselines, subset, device);
  Evaluation answers = evaluate(panel, {subset.videos}, subset.annotations, subset.name);
  const Printout verdict = verdict_on(model, subset, own, answers);
  answers.scores.lines.clear();
  answers.scores.add(verdict);
  return answers;
} catch (const std::exception& error) {
  return {failure_note(error)};
}

Printout keep_baseline(RunFolder run, const DataPlaces& moved, Device device) try {
  if (!ranks::leads()) return {};
  if (fs::exists(run.comparison())) {
    const Json stored = read_json(run.comparison());
    return {stored, as_text(field(stored, "verdict")) + '\n'};
  }
  const ranks::Alone alone;
  const std::unique_ptr<Model> model = read_model(run);
  if (!wants_baseline(run, *model, /*keeps=*/true)) return {};
  std::cerr << "Training the " << baseline_model().name << " model on the same videos, as a baseline\n";
  const Silence silence;
  run.lock();
  model->move_data(moved);
  const ScoredSubset subset =
      subset_to_score(run, *model, model->data.cross_validation.is_whole() ? kHeldOut : "");
  const Evaluation own = stored_answers(run, *model, subset);
  Printout result = compare_with_baseline(run, *model, subset, own, device, /*keeps=*/true).scores;
  if (!result.object.is_null()) write_json(run.comparison(), result.object);
  return result;
} catch (const std::exception& error) {
  return failure_note(error);
}

}  // namespace fg
