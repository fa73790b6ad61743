#include "train/tasks/trained_model.h"

#include <fstream>
#include <iomanip>

#include "data/parse.h"
#include "engine/host_device.h"
#include "train/run/baseline.h"
#include "train/tasks/panel.h"

namespace fg {
namespace {

// Each file is one raw string literal.
constexpr std::string_view kPage =
#include "train/report/page.html"
    ;
constexpr std::string_view kScript =
#include "train/report/page.js"
    ;

using Curve = std::vector<std::pair<double, double>>;  // steps and values

// The means of at most 200 stretches of a curve, each at its last step.
Curve thinned(const Curve& curve) {
  const int64_t stretch = ceil_div(std::ssize(curve), 200);
  Curve means;
  for (int64_t first = 0; first < std::ssize(curve); first += stretch) {
    const int64_t end = std::min(first + stretch, std::ssize(curve));
    double total = 0;
    for (int64_t i = first; i < end; ++i) total += curve[i].second;
    means.emplace_back(curve[end - 1].first, total / static_cast<double>(end - first));
  }
  return means;
}

// What the log has of the network's steps, and the score of each epoch that has one.
void add_curves(const RunFolder& run, Json& page) {
  std::map<std::string, Curve> curves = {
      {"loss", {}}, {"held_out_loss", {}}, {"lr", {}}, {"gradient_norm", {}}, {"seconds", {}}};
  page["epochs"] = Json::array();
  std::ifstream log(run.log());
  for (std::string line; std::getline(log, line) && !log.eof();) {
    const Json step = parse_json(line, run.log().string());
    if (field(step, "phase") != "network") break;
    for (auto& [key, curve] : curves) {
      const std::optional<double> value = as_number(field(step, key));
      if (value) curve.emplace_back(as_number(field(step, "step")).value_or(0), *value);
    }
    if (field(step, "score").is_number()) page["epochs"].push_back({field(step, "epoch"), step["score"]});
  }
  for (const auto& [key, curve] : curves) page[key] = thinned(curve);
}

std::string link_to(const Path& file, const Path& page) {
  std::string link = "./";
  for (const unsigned char letter : fs::proximate(file, fs::absolute(page).parent_path()).string()) {
    link += std::isalnum(letter) != 0 || letter == '/' || letter == '.'
                ? text(letter)
                : text('%', std::hex, std::setfill('0'), std::setw(2), int{letter});
  }
  return link;
}

// Bars are [start, end, label] and, for what was found, its score.
Json timelines(const std::vector<Video>& videos, const Path& folder, const Path& out) {
  const auto files =
      fs::is_directory(folder) ? find_by_name(folder, videos) : std::map<std::string, std::vector<Path>>();
  Json all;
  for (const Video& video : videos) {
    Json& entry = all.emplace_back(Json{{"name", video.name},
                                        {"duration", video.duration.value_or(1)},
                                        {"truth", Json::array()},
                                        {"found", Json::array()}});
    for (const Segment& segment : video.segments) {
      if (!segment.label.empty()) entry["truth"].push_back({segment.start, segment.end, segment.label});
    }
    const auto found = files.find(name_key(video.name));
    if (found != files.end() && found->second.size() == 1 && !fs::is_directory(found->second[0])) {
      entry["file"] = link_to(found->second[0], out);
    }
  }
  return all;
}

std::string epoch_note(const TrainingSettings& settings, const std::string& score) {
  const bool on_test = settings.val_subset == "none" || settings.keep_epoch == "best_test";
  return text(score, " on the subset ", on_test ? settings.test_subset : settings.val_subset, '.');
}

// Takes the new places, and returns the folder of videos to play.
Path follow(const DataPlaces& moved, DataPlaces& data) {
  const bool only_to_play = data.videos.empty();
  data.move({moved.annotations, moved.features, only_to_play ? "" : moved.videos});
  return moved.videos.empty() ? data.videos : moved.videos;
}

Evaluation add_detection(Model& model, const Dataset& data, const ScoredSubset& subset, Json& page) {
  const TrainingSettings& settings = model.settings();
  Evaluation evaluation = evaluate(model, data, subset.annotations, subset.name);
  const Json& scores = evaluation.scores.object;
  page["scores"] = scores;
  page["threshold"] = settings.report_threshold;
  page["epoch_score"] =
      epoch_note(settings, scores.contains("postprocess") ? "Average offline mAP" : "Average mAP");
  page["notes"] = {text("Subset ", subset.name, ": ", counted(std::ssize(data.videos), "video"), " and ",
                        counted(scores["num_ground_truth"], "segment"), ". ", detection_method(settings),
                        subset.note())};
  for (size_t i = 0; i < data.videos.size(); ++i) {
    for (const Detection& found : evaluation.detections[i].second) {
      if (found.score < settings.threshold_of(found.label)) continue;
      page["videos"][i]["found"].push_back({found.start, found.end, found.label, found.score});
    }
  }
  return evaluation;
}

// For each action, the class that the model ranked first.
void add_forecasts(const Model& model, const std::vector<Video>& videos, const SampleLogits& logits,
                   const char* key, Json& page) {
  const Tensor probabilities = softmax(logits.logits);
  const std::vector<double> best = top_k(probabilities, 1).values();
  std::map<std::string, int64_t> rows;
  for (const auto& sample : logits.samples) rows.emplace(sample.id, rows.size());
  for (size_t i = 0; i < videos.size(); ++i) {
    for (const Segment& segment : videos[i].segments) {
      if (!rows.contains(segment.id) || segment.label.empty()) continue;
      const int64_t row = rows.at(segment.id), k = std::llround(best[row]);
      const float probability = probabilities.data<float>()[row * probabilities.size(1) + k];
      page["videos"][i][key].push_back(
          {segment.start, segment.end, model.classes[k].name, probability, segment.label});
    }
  }
}

Evaluation add_anticipation(Model& model, const Dataset& data, const ScoredSubset& subset, Json& page) {
  const TrainingSettings& settings = model.settings();
  const auto scores_of = [&](const SampleLogits& logits) {
    return score_logits(model, logits, subset.annotations, subset.name);
  };
  const SampleLogits logits = model.anticipate(data, settings.tau_a);
  page["scores"] = scores_of(logits);
  page["epoch_score"] = epoch_note(settings, settings.rated_by);
  page["notes"] = {text("Subset ", subset.name, ": ", counted(page["scores"]["num_samples"], "action"),
                        ", each predicted ", settings.tau_a, " s before it starts. ",
                        selection_note(settings.keep_epoch), subset.note())};
  if (!model.skipped_stages.empty()) {
    page["notes"].push_back("Training skipped stages of the paper's, so scores do not compare with those.");
  }
  for (const double factor : {0.25, 0.5, 1.0, 1.5, 2.0}) {
    const double tau_a = factor * std::abs(settings.tau_a);
    Faults too_early;  // no action may have anything to observe so long before it
    too_early.attempt([&] {
      const Json scores = tau_a == logits.tau_a ? page["scores"] : scores_of(model.anticipate(data, tau_a));
      page["sweep"].push_back({std::round(1e4 * tau_a) / 1e4, scores["top1"]});
    });
  }
  add_forecasts(model, data.videos, logits, "found", page);
  return {{page["scores"]}, {}, logits};
}

}  // namespace

Printout write_report(const RunFolder& run, const DataPlaces& moved, const std::string& asked,
                      const Path& out, Device device) {
  const std::unique_ptr<Model> model = read_model(run);
  const Path videos = follow(moved, model->data);
  const ScoredSubset subset = subset_to_score(run, *model, asked);
  require_segments(subset.videos, subset.annotations.path);
  const Dataset opened = load_and_open(run, *model, subset, device);

  Json page = {{"model", model->kind.name},           {"title", model->kind.title},
               {"task", model->settings().task},      {"name", recording_name(run.path())},
               {"classes", names_of(model->classes)}, {"videos", timelines(opened.videos, videos, out)}};
  Panel folds(*model, answering_runs(run, *model, subset), subset, device);
  Model& scored = subset.needs_folds ? folds : *model;
  const Evaluation own =
      (model->settings().detects() ? add_detection : add_anticipation)(scored, opened, subset, page);
  const Evaluation baseline = compare_with_baseline(run, *model, subset, own, device);
  page["baseline"] = baseline.scores.object;
  if (baseline.scores.object.is_null()) page["notes"].push_back(baseline.scores.lines);
  if (baseline.logits.logits.defined()) {
    add_forecasts(*model, opened.videos, baseline.logits, "baseline", page);
  }
  if (const TensorMap prototypes = model->prototypes(); !prototypes.empty()) {
    page["neighbours"] = compare_neighbours(prototypes, names_of(model->classes), 3)["classes"];
  }
  if (!run.finished()) page["notes"].push_back("Training has not finished.");
  add_curves(run, page);
  page["held_out_note"] = epoch_note(model->settings(), "Orange is the loss");
  page["commands"] = field(run.read_config(), "commands");

  const size_t data = kPage.find("@DATA@"), script = kPage.find("@SCRIPT@");
  write_file(out, [&](std::ostream& file) {
    file << kPage.substr(0, data);
    for (const char letter : dump(page)) {
      letter == '<' ? file << "\\u003c" : file << letter;  // so no label can end the script
    }
    file << kPage.substr(data + 6, script - data - 6) << kScript << kPage.substr(script + 8);
  });
  return baseline.scores;
}

}  // namespace fg
