#include "train/request.h"

#include "data/parse.h"
#include "engine/ranks.h"

namespace fg {

RunFolder folder_for(const TrainingRequest& request) {
  RunFolder run(request.run);
  if (request.resume) {
    for (const std::string& assignment : request.assignments) {
      if (std::set<std::string>{"micro_batch", "recompute", "cache_mb", "checkpoint_minutes"}.contains(
              key_of(assignment))) {
        continue;
      }
      throw InputError(
          "a resumed run keeps its settings, but for micro_batch, recompute, cache_mb and "
          "checkpoint_minutes. To "
          "change ",
          in_quotes(key_of(assignment)), ", start a new run with --init ", request.run.string());
    }
    if (ranks::leads()) run.lock();
    return run;
  }
  if (ranks::leads()) run.require_free(request.overwrite);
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

double disk_bytes_for(int64_t parameters) { return 4 * (1 + 2 * 3) * static_cast<double>(parameters); }

void warn_of_little_disk(const Path& run, int64_t parameters) {
  std::error_code error;
  const auto available = static_cast<double>(std::filesystem::space(run, error).available);
  if (error || available >= disk_bytes_for(parameters)) return;
  warn(text("the run may need ", as_bytes(disk_bytes_for(parameters)), " of disk, and ", run.string(),
            " has ", as_bytes(available)));
}

void conclude(const RunFolder& run, const TensorMap& weights, const TrainingOutcome& outcome) {
  if (!ranks::leads()) return;
  Metadata notes = {{"steps", text(outcome.steps)}, {"epoch", text(outcome.kept_epoch)}};
  if (!outcome.finished) notes["unfinished"] = "true";
  if (!outcome.scores.is_null()) write_json(run.scores(), outcome.scores);
  write_safetensors(run.model(), weights, notes);
  if (outcome.finished) std::filesystem::remove(run.checkpoint());
}

TrainingOutcome outcome_of_finished(const RunFolder& run) {
  const Safetensors weights = run.weights();
  const auto noted = [&](const char* key) {
    return weights.metadata.contains(key)
               ? std::llround(std::clamp(parse_number(weights.note(key)).value_or(0), 0.0, 1e15))
               : 0;
  };
  return {true, noted("steps"), noted("epoch"),
          std::filesystem::exists(run.scores()) ? read_json(run.scores()) : Json(),
          "It was finished already.\n"};
}

}  // namespace fg
