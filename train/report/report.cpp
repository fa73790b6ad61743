#include "train/report/report.h"

#include <fstream>
#include <iomanip>
#include <numeric>

#include "data/stores/units.h"
#include "data/text/names.h"
#include "engine/random.h"
#include "train/hat/run.h"
#include "train/run/statistics.h"
#include "train/sgear/neighbours.h"
#include "train/sgear/predictor.h"
#include "train/tasks/anticipation_metrics.h"

namespace fg {
namespace {

// Each file is one raw string literal.
constexpr std::string_view kPage =
#include "train/report/page.html"
    ;
constexpr std::string_view kScript =
#include "train/report/page.js"
    ;

// The loss as means of at most 200 stretches of steps, and the score of each epoch that has one.
void add_curves(const RunFolder& run, Json& page) {
  std::vector<double> losses;
  page["loss"] = page["epochs"] = Json::array();
  std::ifstream log(run.log());
  for (std::string line; std::getline(log, line) && !log.eof();) {
    const Json step = parse_json(line, run.log().string());
    if (field(step, "phase") != "network") break;
    losses.push_back(as_number(field(step, "loss")).value_or(0));
    if (field(step, "score").is_number()) page["epochs"].push_back({field(step, "epoch"), step["score"]});
  }
  const int64_t stretch = ceil_div(std::ssize(losses), 200);
  for (int64_t end = stretch; stretch > 0 && end <= std::ssize(losses); end += stretch) {
    page["loss"].push_back({end, std::accumulate(losses.begin() + end - stretch, losses.begin() + end, 0.0) /
                                     static_cast<double>(stretch)});
  }
}

std::string link_to(const Path& file, const Path& page) {
  std::string link = "./";
  for (const unsigned char letter :
       std::filesystem::proximate(file, std::filesystem::absolute(page).parent_path()).string()) {
    link += std::isalnum(letter) != 0 || letter == '/' || letter == '.'
                ? text(letter)
                : text('%', std::hex, std::setfill('0'), std::setw(2), int{letter});
  }
  return link;
}

// Bars are [start, end, label] and, for what was found, its score.
Json timelines(const std::vector<Video>& videos, const Path& folder, const Path& out) {
  const auto files = std::filesystem::is_directory(folder) ? find_by_name(folder, videos)
                                                           : std::map<std::string, std::vector<Path>>();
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
    if (found != files.end() && found->second.size() == 1 &&
        !std::filesystem::is_directory(found->second[0])) {
      entry["file"] = link_to(found->second[0], out);
    }
  }
  return all;
}

// The segments to base a trivial model on:
// those of training, or of all videos if these annotations have none.
std::vector<Segment> known_segments(const Annotations& annotations, const std::string& train_subset) {
  std::vector<Segment> of_training, all;
  for (const Video& video : annotations.videos) {
    for (const Segment& segment : video.segments) {
      if (!segment.label.empty()) {
        (same_subset(video.subset, train_subset) ? of_training : all).push_back(segment);
      }
    }
  }
  return of_training.empty() ? all : of_training;
}

// A detector that sees nothing: it claims a class everywhere, in pieces of one length, with random scores.
Results blind_detections(const std::vector<Video>& videos, const std::string& label, double length) {
  constexpr double kMostPieces = 500;  // in one video
  Results results;
  for (const Video& video : videos) {
    std::vector<Detection>& found = results.emplace_back(video.name, std::vector<Detection>()).second;
    const double duration = video.duration.value();
    const double pieces = std::min(std::ceil(duration / length), kMostPieces);
    for (double start = 0; const double score : uniform({std::llround(pieces)}).values()) {
      found.push_back({{start, start + length, label}, score, {}});
      start += std::max(length, duration / pieces);
    }
  }
  return results;
}

// Its scores at each class's median length. It takes one class at a time, as its detections are many.
Json blind_scores(const std::vector<Video>& videos, const std::vector<Segment>& known,
                  const DetectionScores& model) {
  std::map<std::string, std::vector<double>> lengths;
  for (const Segment& segment : known) lengths[segment.label].push_back(segment.end - segment.start);
  const RandomScope scope(0);
  std::vector<Video> of_class = videos;
  std::vector<double> map(model.tious.size());
  Json ap;
  for (const auto& entry : model.ap) {
    const std::string& label = entry.first;
    for (size_t i = 0; i < videos.size(); ++i) {
      of_class[i].segments.clear();
      std::copy_if(videos[i].segments.begin(), videos[i].segments.end(),
                   std::back_inserter(of_class[i].segments),
                   [&](const Segment& segment) { return segment.label == label; });
    }
    Results found;
    if (lengths.contains(label)) {
      found = blind_detections(videos, label, std::max(median(lengths[label]), 1e-3));
    }
    const std::vector<double> own =
        score_detections(of_class, found, model.tious, /*with_intervals=*/false).map;
    append(ap, label) = own;
    for (size_t i = 0; i < own.size(); ++i) map[i] += own[i] / static_cast<double>(model.ap.size());
  }
  return {{"map", map}, {"average_map", mean_of(map)}, {"ap", ap}};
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

Json hat_page(const RunFolder& run, const DataPlaces& moved, const std::string& asked, const Path& out,
              Device device) {
  hat::RunConfig config = hat::RunConfig::read(run);
  const Path videos = follow(moved, config.data);
  const ScoredSubset scored = hat::subset_to_score(run, config, asked);
  const Annotations& annotations = scored.annotations;
  const std::string& subset = scored.name;
  const hat::Dataset data = hat::open_subset(config, scored, device);
  const hat::Detector detector = hat::load_detector(run, config, device);
  if (config.settings.extractor == "none") {
    require_trained_units(detector.standardizer, data.features, data.videos);
  }
  const hat::Evaluation evaluation(detector, data, subset);
  const std::vector<Segment> known = known_segments(annotations, config.settings.train_subset);

  Json page = {{"model", "hat"},
               {"classes", config.classes},
               {"scores", evaluation.to_json()},
               {"baseline", blind_scores(data.videos, known, evaluation.scores)},
               {"threshold", config.settings.report_threshold},
               {"epoch_score", epoch_note(config.settings, "Average offline mAP")},
               {"videos", timelines(data.videos, videos, out)}};
  page["notes"] = {
      text("Subset ", subset, ": ", counted(std::ssize(data.videos), "video"), " and ",
           counted(evaluation.scores.num_ground_truth, "segment"), ". ", evaluation.method(), scored.note()),
      "The trivial baseline claims every class everywhere, at its usual length."};
  for (size_t i = 0; i < data.videos.size(); ++i) {
    for (const Detection& found : evaluation.results[i].second) {
      if (found.score < config.settings.report_threshold) continue;
      page["videos"][i]["found"].push_back({found.start, found.end, found.label, found.score});
    }
  }
  return page;
}

Json sgear_page(const RunFolder& run, const DataPlaces& moved, const std::string& asked, const Path& out,
                Device device) {
  sgear::RunConfig config = sgear::RunConfig::read(run);
  const Path folder = follow(moved, config.data);
  const ScoredSubset scored = sgear::subset_to_score(run, config, asked);
  const Annotations& annotations = scored.annotations;
  const std::string& subset = scored.name;
  require_segments(scored.videos, annotations.path);
  sgear::TrainedModel model = sgear::TrainedModel::load(run, config, device);
  const sgear::OpenSubset data(model, annotations, subset, device);
  const auto metrics_of = [&](const SampleLogits& logits) {
    return score_anticipation(fuse_scores({{logits, 1}}, config.classes), annotations, subset, logits.tau_a);
  };

  const SampleLogits logits = data.predictor.logits(config.settings.tau_a);
  const ClassNumbers numbers(config.classes);
  std::vector<double> counts(config.classes.size());
  for (const Segment& segment : known_segments(annotations, config.settings.train_subset)) {
    counts[numbers[segment.label]] += 1;
  }
  const Tensor prior = expand(log(from_values({std::ssize(counts)}, counts) + 1e-3), logits.logits.shape());

  std::vector<Video> videos;
  for (const sgear::Track& track : data.media.tracks) {
    videos.emplace_back(track.video).duration = static_cast<double>(track.frames) / track.rate;
  }
  Json page = {
      {"model", "sgear"},
      {"classes", names_of(config.classes)},
      {"scores", metrics_of(logits)},
      {"baseline", metrics_of({logits.samples, prior, logits.tau_a})},
      {"commonest", config.classes[std::max_element(counts.begin(), counts.end()) - counts.begin()].name},
      {"epoch_score", epoch_note(config.settings, config.settings.rated_by)},
      {"neighbours", sgear::compare_neighbours(model, model.inputs.language, 3)["classes"]},
      {"videos", timelines(videos, folder, out)}};
  page["notes"] = {
      text("Subset ", subset, ": ", counted(page["scores"]["num_samples"], "action"), ", each predicted ",
           config.settings.tau_a, " s before it starts. ", selection_note(config.settings.keep_epoch),
           scored.note()),
      text("The trivial baseline always names the commonest classes of training.",
           config.skipped.empty()
               ? ""
               : " Training skipped stages of the paper's, so scores do not compare with those.")};
  for (const double factor : {0.25, 0.5, 1.0, 1.5, 2.0}) {
    const double tau_a = factor * std::abs(config.settings.tau_a);
    Faults too_early;  // no action may have anything to observe so long before it
    too_early.attempt([&] {
      page["sweep"].push_back(
          {std::round(1e4 * tau_a) / 1e4,
           metrics_of(tau_a == logits.tau_a ? logits : data.predictor.logits(tau_a))["top1"]});
    });
  }

  const Tensor probabilities = softmax(logits.logits);
  const std::vector<double> best = top_k(probabilities, 1).values();
  const ActionScores rows = fuse_scores({{logits, 1}}, config.classes);
  for (size_t i = 0; i < videos.size(); ++i) {
    for (const Segment& segment : videos[i].segments) {
      if (!rows.rows.contains(segment.id) || segment.label.empty()) continue;
      const int64_t row = rows.rows.at(segment.id), k = std::llround(best[row]);
      page["videos"][i]["found"].push_back({segment.start, segment.end, config.classes[k].name,
                                            probabilities.data<float>()[row * std::ssize(counts) + k],
                                            segment.label});
    }
  }
  return page;
}

}  // namespace

void write_report(const RunFolder& run, const DataPlaces& moved, const std::string& subset, const Path& out,
                  Device device) {
  Json page = (run.model_name() == "hat" ? hat_page : sgear_page)(run, moved, subset, out, device);
  page["name"] = recording_name(run.path());
  if (!run.finished()) page["notes"].push_back("Training has not finished.");
  add_curves(run, page);

  const size_t data = kPage.find("@DATA@"), script = kPage.find("@SCRIPT@");
  write_file(out, [&](std::ostream& file) {
    file << kPage.substr(0, data);
    for (const char letter : dump(page)) {
      letter == '<' ? file << "\\u003c" : file << letter;  // so no label can end the script
    }
    file << kPage.substr(data + 6, script - data - 6) << kScript << kPage.substr(script + 8);
  });
}

}  // namespace fg
