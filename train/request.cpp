#include "train/request.h"

#include "data/faults.h"
#include "data/safetensors.h"

namespace fg {

RunFolder folder_for(const TrainingRequest& request) {
  RunFolder run(request.run);
  if (request.resume) {
    for (const std::string& assignment : request.assignments) {
      if (key_of(assignment) == "micro_batch" || key_of(assignment) == "cache_mb") continue;
      throw InputError("a resumed run keeps its settings, but for those of memory. To change ",
                       in_quotes(key_of(assignment)), ", start a new run with --init ", request.run.string());
    }
    run.lock();
    return run;
  }
  run.require_free(request.overwrite);
  std::vector<Path> sources = request.prototypes;
  sources.push_back(request.init);
  for (const Path& source : sources) {
    std::error_code error;
    if (!std::filesystem::equivalent(source, request.run, error)) continue;
    throw InputError(source.string(),
                     " is both read and written, so its weights would be lost. Write to another folder.");
  }
  return run;
}

void conclude(const RunFolder& run, const TensorMap& weights, const TrainingOutcome& outcome) {
  Metadata notes = {{"steps", text(outcome.steps)}, {"epoch", text(outcome.kept_epoch)}};
  if (!outcome.finished) notes["unfinished"] = "true";
  write_safetensors(run.model(), weights, notes);
  if (outcome.finished) std::filesystem::remove(run.checkpoint());
}

std::vector<Video> test_videos(const Annotations& annotations, const std::string& subset) {
  if (subset == "none") return {};
  try {
    std::vector<Video> videos = annotations.subset(subset);
    require_segments(videos, annotations.path);
    return videos;
  } catch (const InputError& error) {
    throw InputError(error.what(),
                     ". Choose the subset to score with --set test_subset=NAME, or test_subset=none.");
  }
}

void settle_step(StepLength steps, Settings& settings, const Path& data) {
  const auto step = [&] { return settings.to_json().at("step_seconds").get<double>(); };
  const auto implied = steps.implied();
  if (!implied && step() == 0) {
    throw InputError(data.string(),
                     ": the annotations give no durations. Say how long a row of features or a frame lasts, "
                     "with --set step_seconds=SECONDS.");
  }
  if (step() == 0) settings.set("step_seconds", *implied, Source::data);
  if (const auto other = steps.contradicting(step())) settings.take_from("step_seconds", *other, data);
  steps.complete_durations(step());
}

void require_step(StepLength steps, double step_seconds, const Path& data) {
  if (step_seconds == 0) {
    throw InputError(data.string(), ": say how long a row or a frame lasts, with --set step_seconds=SECONDS");
  }
  if (const auto implied = steps.contradicting(step_seconds)) {
    throw InputError(data.string(), ": the model was trained at ", step_seconds,
                     " s a step, and these files imply ", *implied,
                     " s. Use data at its rate, or go on regardless with --set step_seconds=", *implied, ".");
  }
  steps.complete_durations(step_seconds);
}

}  // namespace fg
