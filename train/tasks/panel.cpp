#include "train/tasks/panel.h"

#include <set>

#include "data/parse.h"
#include "train/tasks/trained_model.h"

namespace fg {

std::vector<RunFolder> answering_runs(const RunFolder& run, const Model& model, const ScoredSubset& subset) {
  if (!subset.needs_folds) return {run};
  std::vector<RunFolder> runs;
  for (int64_t fold = 1; fold <= model.data.cross_validation.folds; ++fold) runs.push_back(run.fold(fold));
  return runs;
}

std::vector<std::string> drawn_test_videos(Model& model) {
  std::vector<std::string> names;
  for (const auto& [video, subset] : model.data.split) {
    if (subset == model.settings().test_subset) names.push_back(video);
  }
  return names;
}

Panel::Panel(Model& face, std::vector<RunFolder> runs, const ScoredSubset& subset, Device device,
             std::vector<std::string> assignments)
    : Model(face.kind.name),
      face_(face),
      runs_(std::move(runs)),
      subset_(subset),
      device_(device),
      assignments_(std::move(assignments)) {
  classes = face.classes;
  data = face.data;
  skipped_stages = face.skipped_stages;
}

void Panel::ask_each(const std::function<void(Model&, const Dataset&)>& ask) const {
  std::multiset<std::string> answered;
  for (const RunFolder& run : runs_) {
    const std::unique_ptr<Model> model = read_model(run);
    require_same_classes(model->classes, run.path(), classes, "the run that it belongs to");
    std::vector<Video> videos = subset_.videos;
    if (subset_.needs_folds) {
      const Spellings own(drawn_test_videos(*model), video_key);
      std::erase_if(videos, [&](const Video& video) { return !own.knows(video.name); });
      if (videos.empty()) continue;
      require_unseen(videos, subset_.annotations, TrainedOn::of(run), run.path(), /*as_test=*/true);
    }
    const double trained_tau_a = model->settings().tau_a;
    change_settings(*model, assignments_, transformed(assignments_, key_of));
    model->settings().tau_a = trained_tau_a;
    model->move_data(data);
    model->load(run, device_);
    ask(*model, model->open(videos, subset_.annotations, Use::trained_model, device_));
    for (const Video& video : videos) answered.insert(video.name);
  }
  const std::vector<std::string> names = names_of(subset_.videos);
  if (answered == std::multiset(names.begin(), names.end())) return;
  throw InputError(runs_[0].path(),
                   " and the other folds do not test each video once. Copy the whole run folder.");
}

Results Panel::detect(const Dataset& /*data*/) {
  std::map<std::string, std::vector<Detection>> found;
  ask_each([&](Model& model, const Dataset& own) {
    for (auto& [video, detections] : model.detect(own)) found[video] = std::move(detections);
  });
  return transformed(subset_.videos,
                     [&](const Video& video) { return std::pair(video.name, found[video.name]); });
}

SampleLogits Panel::joined_logits(const std::function<SampleLogits(Model&, const Dataset&)>& ask) const {
  SampleLogits all{};
  std::vector<Tensor> logits;
  ask_each([&](Model& model, const Dataset& own) {
    const SampleLogits part = ask(model, own);
    all.samples.insert(all.samples.end(), part.samples.begin(), part.samples.end());
    all.tau_a = part.tau_a;
    logits.push_back(part.logits);
  });
  all.logits = concat(logits, 0);
  return all;
}

SampleLogits Panel::anticipate(const Dataset& /*data*/, double tau_a) {
  return joined_logits([&](Model& model, const Dataset& own) { return model.anticipate(own, tau_a); });
}

SampleLogits Panel::roll_out(const Dataset& /*data*/, double tau_a) {
  return joined_logits([&](Model& model, const Dataset& own) { return model.roll_out(own, tau_a); });
}

Json Panel::dense_scores(const Dataset& /*data*/) {
  throw InputError("--dense does not pool folds. Score each on its own, such as ", runs_[0].path().string());
}

}  // namespace fg
