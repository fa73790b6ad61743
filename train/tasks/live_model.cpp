#include "train/tasks/trained_model.h"

namespace fg {

LiveModel::LiveModel(const RunFolder& run, const std::vector<std::string>& assignments, bool confident,
                     Device device)
    : model_(read_model(run)) {
  const TrainingSettings& settings = model_->settings();
  std::vector<std::string> keys = {"step_seconds", "window_seconds", "folder_rate",
                                   "extractor",    "crop",           "crop_axis"};
  if (settings.detects()) keys.emplace_back("report_threshold");
  change_settings(*model_, assignments, keys);
  if (settings.step_seconds < 1e-6) {
    throw InputError("say how long a row of features lasts, with --set step_seconds=SECONDS");
  }
  if (confident && !settings.detects()) {
    throw InputError("--confident is for detection, and this run anticipates");
  }
  confident_ = confident || settings.was_asked("report_threshold");
  const bool had_threshold = settings.report_threshold > 0;
  model_->load(run, device);
  if (confident && had_threshold && settings.report_threshold == 0) {
    throw InputError(
        "the run's thresholds do not fit these settings. Give one with --set report_threshold=X.");
  }
}

void LiveModel::start(int64_t batch) { streamer_ = model_->stream(model_->settings().clock(), batch); }

std::vector<Json> LiveModel::push(Step step) {
  const NoGrad no_grad;
  Answers answers;
  streamer_->push(std::move(step), answers);
  return records_of(answers);
}

std::vector<Json> LiveModel::finish() {
  const NoGrad no_grad;
  Answers answers;
  streamer_->finish(answers);
  return records_of(answers);
}

std::vector<Json> LiveModel::records_of(const Answers& answers) const {
  constexpr int64_t kLabels = 5;
  const TrainingSettings& settings = model_->settings();
  std::vector<Json> records;
  for (const Detection& detection : answers.detections) {
    if (!confident_ || detection.score >= settings.threshold_of(detection.label)) {
      records.push_back(record_of(detection));
    }
  }
  for (const Forecast& forecast : answers.forecasts) {
    const Tensor probabilities =
        softmax(reshape(forecast.logits.to(Options{}), {1, std::ssize(model_->classes)}));
    if (!std::isfinite(sum(probabilities).item())) throw Error("the model's output is not finite");
    const double time = settings.clock().seconds_at(static_cast<double>(forecast.steps_seen));
    Json record = {{"time", rounded_seconds(time)}, {"tau_a", settings.tau_a}};
    for (const double best : top_k(probabilities, std::min(kLabels, probabilities.numel())).values()) {
      record["labels"].push_back(model_->classes[std::llround(best)].name);
      record["scores"].push_back(probabilities.data<float>()[std::llround(best)]);
    }
    records.push_back(record);
  }
  return records;
}

}  // namespace fg
