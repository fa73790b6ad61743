#include "train/tasks/thresholds.h"

#include "train/run/training.h"
#include "train/tasks/trained_model.h"

namespace fg {
namespace {

constexpr int64_t kEnoughActions = 20;  // for a class to have a threshold of its own
constexpr size_t kEnoughVideos = 5;     // to spare some

DetectionScores scores_of(const std::vector<Video>& truth, const Results& results,
                          const TrainingSettings& settings) {
  return score_detections(truth, results, settings.tious, /*with_intervals=*/false);
}

template <class Condition>
Results without(Results results, const Condition& is_unwanted) {
  for (auto& [video, detections] : results) std::erase_if(detections, is_unwanted);
  return results;
}

Json thresholds_by_class(const std::vector<Video>& videos, const Results& results,
                         const TrainingSettings& settings) {
  std::map<std::string, int64_t> counts;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) ++counts[segment.label];
  }
  Json by_class = Json::object();
  for (const auto& entry : counts) {
    if (entry.first.empty() || entry.second < kEnoughActions) continue;
    const auto is_other = [&](const Segment& segment) { return segment.label != entry.first; };
    std::vector<Video> truth = videos;
    for (Video& video : truth) std::erase_if(video.segments, is_other);
    by_class[entry.first] = scores_of(truth, without(results, is_other), settings).best_threshold();
  }
  return by_class;
}

Json rates_of(const std::vector<Video>& truth, const Results& results, const TrainingSettings& settings) {
  const auto is_weak = [&](const Detection& found) {
    return found.score < settings.threshold_of(found.label);
  };
  const DetectionScores scores = scores_of(truth, without(results, is_weak), settings);
  const auto place = std::ranges::find(scores.tious, scores.threshold_tiou) - scores.tious.begin();
  const auto hits = static_cast<double>(scores.true_positives[place]);
  const auto reported = static_cast<double>(scores.num_predictions + scores.num_absent_class_predictions);
  const auto actions = static_cast<double>(scores.num_ground_truth);
  return {{"precision", reported > 0 ? Json(hits / reported) : Json()},
          {"recall", hits / actions},
          {"f1", 2 * hits / (reported + actions)}};
}

std::string in_words(const Json& rates) {
  const auto percent = [&](const char* key) {
    return field(rates, key).is_number() ? decimals(100 * rates[key].get<double>(), 1) + '%' : "-";
  };
  return text("precision ", percent("precision"), ", recall ", percent("recall"), ", F1 ", percent("f1"));
}

// Every third group of the training videos becomes the validation subset.
Plan rehearsal_of(const Plan& plan) {
  Plan rehearsal{plan.request, plan.run, plan.subsets};
  rehearsal.request.resume = false;  // the loop restores what the checkpoint has
  rehearsal.is_rehearsal = true;
  const Groups groups(plan.train.videos);
  for (size_t i = 0; i < plan.train.videos.size(); ++i) {
    Dataset& part = groups.of_video[i] % 3 == 1 ? rehearsal.val : rehearsal.train;
    part.videos.push_back(plan.train.videos[i]);
    part.features.push_back(plan.train.features[i]);
  }
  return rehearsal;
}

// A copy of the model is trained without some videos, and chooses the thresholds on those.
bool rehearse(Model& model, Loop& loop, Plan rehearsal) {
  const Dataset held_out = std::exchange(rehearsal.val, {});
  std::cerr << "To choose thresholds, training is repeated without " << held_out.videos.size()
            << " of the videos\n";
  const std::unique_ptr<Model> copy = model.kind.make();
  copy->settings().set_all(model.settings().to_json(), "the settings");
  copy->settings().keep_epoch = "last";
  copy->classes = model.classes;
  copy->data = model.data;
  copy->num_samples = copy->count_samples(rehearsal);
  copy->initialize(rehearsal);
  loop.prefix = "rehearsal_";
  if (!copy->fit(loop, rehearsal)) return false;
  choose_report_threshold(*copy, held_out);
  model.settings().report_threshold = copy->settings().report_threshold;
  model.settings().thresholds = copy->settings().thresholds;
  return true;
}

}  // namespace

void choose_report_threshold(Model& model, const Dataset& known, const std::string& source) {
  TrainingSettings& settings = model.settings();
  if (!settings.detects() || settings.report_threshold > 0) return;
  const Results results = model.detect(known);
  settings.report_threshold = scores_of(known.videos, results, settings).best_threshold();
  settings.thresholds = {{"source", source}, {"num_videos", known.videos.size()}};
  if (source == "training") return;  // its scores are too good to promise, or to tell classes apart by
  settings.thresholds["by_class"] = thresholds_by_class(known.videos, results, settings);
  settings.thresholds["promised"] = rates_of(known.videos, results, settings);
}

bool settle_thresholds(Model& model, Loop& loop, const Plan& plan) {
  const TrainingSettings& settings = model.settings();
  if (!settings.detects() || settings.report_threshold > 0) return true;

  // The run of --init may have learnt from any of the videos, so none can be held out from it.
  // The folds of a cross-validation choose their thresholds together.
  const bool may_rehearse = settings.rehearse && model.init.empty() && model.data.cross_validation.folds == 0;
  if (may_rehearse && plan.val.videos.empty() && plan.train.videos.size() >= kEnoughVideos) {
    const Plan rehearsal = rehearsal_of(plan);
    if (has_labels(rehearsal.train.videos) && has_labels(rehearsal.val.videos)) {
      return rehearse(model, loop, rehearsal);
    }
  }
  choose_report_threshold(model, tuning_subset(plan), plan.val.videos.empty() ? "training" : "held_out");
  return true;
}

Printout reported_scores(const std::vector<Video>& truth, const Results& results,
                         const TrainingSettings& settings) {
  const Json& chosen = settings.thresholds;
  const Json &by_class = field(chosen, "by_class"), &promised = field(chosen, "promised");
  Printout out{rates_of(truth, results, settings)};
  out.lines = text("\nFrom the score ", settings.report_threshold, " up");
  if (!by_class.empty()) {
    out.lines += text(", or from its own threshold for ", counted(std::ssize(by_class), "class"));
  }
  out.lines += text(": ", in_words(out.object), ".\n");
  if (promised == out.object) {
    out.lines += "The thresholds were chosen on these same answers, so expect somewhat less on new videos.\n";
  } else if (!promised.is_null()) {
    out.lines += text("Training promised ", in_words(promised), ", from held-out videos (",
                      dump(field(chosen, "num_videos")), ").\n");
  } else if (field(chosen, "source") == "training") {
    out.lines +=
        "That score was chosen on the training videos, so it may be too high. A validation subset chooses "
        "better.\n";
  }
  out.object["class_thresholds"] = by_class.is_null() ? Json::object() : by_class;
  out.object["promised"] = promised;
  return out;
}

}  // namespace fg
