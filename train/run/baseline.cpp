#include "train/run/baseline.h"

#include <unistd.h>

#include "train/run/training.h"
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
  keys.insert(keys.end(), {"train_subset", "val_subset", "folder_rate", "frame_size", "crop", "seed",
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

// The main score of each group of videos that has one.
std::map<int64_t, double> scores_by_group(Model& model, const ScoredSubset& subset,
                                          const Evaluation& answers) {
  const TrainingSettings& settings = model.settings();
  const Groups groups(subset.videos);
  std::vector<Annotations> parts(groups.count);
  for (size_t i = 0; i < subset.videos.size(); ++i) {
    parts[groups.of_video[i]].videos.push_back(subset.videos[i]);
  }
  const std::map<std::string, std::vector<Detection>> found(answers.detections.begin(),
                                                            answers.detections.end());
  const ActionScores forecasts =
      settings.detects() ? ActionScores() : fuse_scores({{answers.logits, 1}}, model.classes);

  std::map<int64_t, double> scores;
  for (int64_t group = 0; group < groups.count; ++group) {
    Annotations part = std::move(parts[group]);
    if (!has_labels(part.videos)) continue;
    if (settings.detects()) {
      Results own;
      for (const Video& video : part.videos) own.emplace_back(video.name, found.at(video.name));
      scores[group] =
          score_detections(part.videos, own, settings.tious, /*with_intervals=*/false).average_map();
    } else {
      part.table = model.classes;
      Faults nothing_observed;
      nothing_observed.attempt([&] {
        scores[group] =
            score_anticipation(forecasts, part, subset.name, settings.tau_a).at("top1").get<double>();
      });
    }
  }
  return scores;
}

// Videos differ far more than models do, so the two are compared on each video, and not by their intervals.
Printout verdict_on(Model& model, const ScoredSubset& subset, const Evaluation& own,
                    const Evaluation& baseline) {
  constexpr double kLevel = 0.025;  // one side of a 95% interval
  int64_t wins = 0, losses = 0;
  const std::map<int64_t, double> ours = scores_by_group(model, subset, own);
  for (const auto& [group, score] : scores_by_group(model, subset, baseline)) {
    if (!ours.contains(group)) continue;
    wins += ours.at(group) > score ? 1 : 0;
    losses += ours.at(group) < score ? 1 : 0;
  }
  const bool detects = model.settings().detects();
  const char* key = detects ? "average_map" : "top1";
  const double our_score = own.scores.object.at(key), its_score = baseline.scores.object.at(key);
  const bool is_better = our_score > its_score && chance_of_wins(wins, losses) < kLevel;

  const std::string& title = model.kind.title;
  const std::string by = own.scores.object.at("interval_by");
  std::string verdict = text(title, is_better ? " is better" : " is not shown to be better", " than the ",
                             baseline_model().name, " model. Of ", counted(std::ssize(ours), by),
                             ", it scores higher on ", wins, " and lower on ", losses, '.');
  if (chance_of_wins(std::ssize(ours), 0) >= kLevel) {
    verdict += text("\nSo few ", by, "s cannot show it",
                    subset.needs_folds ? "." : ". `train --folds 5` tests on all.");
  }
  return {{{"model", baseline_model().name},
           {"title", baseline_model().title},
           {"model_is_better", is_better},
           {"model_wins", wins},
           {"model_losses", losses},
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
  Evaluation own{{read_json(run.scores())}};
  if (model->settings().detects()) {
    own.detections = read_results(run.predictions());
  } else {
    own.logits = SampleLogits::read(run.logits(subset.videos[0].subset), std::ssize(model->classes));
  }
  Printout result = compare_with_baseline(run, *model, subset, own, device, /*keeps=*/true).scores;
  if (!result.object.is_null()) write_json(run.comparison(), result.object);
  return result;
} catch (const std::exception& error) {
  return failure_note(error);
}

// The sum over k >= wins of (n choose k) / 2^n, from k = n down. It is in logarithms, as 2^n may overflow.
double chance_of_wins(int64_t wins, int64_t losses) {
  const int64_t n = wins + losses;
  double log_term = -static_cast<double>(n) * std::log(2), chance = 0;
  for (int64_t k = n; k >= wins; --k) {
    chance += std::exp(log_term);
    log_term += std::log(static_cast<double>(k) / static_cast<double>(n - k + 1));
  }
  return chance;
}

}  // namespace fg
