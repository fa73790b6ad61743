#include "train/run/request.h"

#include "data/parse.h"
#include "train/distributed/sharing.h"
#include "train/run/provenance.h"

namespace fg {
namespace {

// A run that was killed before its first checkpoint reads what it started from once more.
void require_same_start(const RunFolder& run) {
  const Json config = run.read_config();
  std::vector<Path> sources;
  for (const char* key : {"init", "visual_prototypes", "language_prototypes"}) {
    const Json& place = field(field(config, "data"), key);
    if (place.is_string()) sources.emplace_back(place.get<std::string>());
  }
  if (!config.contains("started_from") || config["started_from"] == digests_of(sources)) return;
  throw InputError("the --init or --prototypes of ", run.path().string(),
                   " have changed since it began. It has no checkpoint yet, so train anew with --overwrite.");
}

// If not, the weights still make sense without their run, since ordinary features are never clipped.
bool shifts_features(const Safetensors& inputs) {
  if (!inputs.arrays.contains("feature_mean")) return false;
  const std::vector<double> means = inputs.tensor("feature_mean").values();
  return std::any_of(means.begin(), means.end(), [](double mean) { return mean != 0; });
}

}  // namespace

std::vector<Path> earlier_runs(const TrainingRequest& request) {
  if (request.resume) return {request.run};
  std::vector<Path> runs;
  if (!request.init.empty()) runs.push_back(request.init);
  for (const Path& source : request.prototypes) {
    if (std::filesystem::is_directory(source)) runs.push_back(source);
  }
  return runs;
}

RunFolder folder_for(const TrainingRequest& request) {
  RunFolder run(request.run);
  if (!request.resume) {
    if (ranks::leads()) run.reserve(request.overwrite);
    return run;
  }
  for (const std::string& assignment : request.assignments) {
    if (is_resumable(assignment)) continue;
    throw InputError("a resumed run keeps its settings, but for ",
                     some_of(kResumableKeys, kResumableKeys.size()), ". To change ",
                     in_quotes(key_of(assignment)), ", start a new run with --init ", request.run.string());
  }
  if (ranks::leads()) run.lock();
  return run;
}

Json config_for(const TrainingRequest& request, Json config) {
  std::vector<Path> sources = request.prototypes;
  sources.push_back(request.init);
  config["started_from"] = digests_of(sources);
  return config;
}

void begin_run(RunFolder& run, const TrainingRequest& request, const Json& config) {
  const Json whole = request.resume ? config : config_for(request, config);
  require_same_on_all_ranks(without_places(whole));
  if (request.resume && !std::filesystem::exists(run.checkpoint())) require_same_start(run);
  if (!request.resume && ranks::leads()) run.create(whole, request.overwrite);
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
  if (std::filesystem::exists(run.inputs())) {
    notes["has_inputs"] = "true";
    if (shifts_features(read_safetensors(run.inputs()))) notes["reads_shifted_features"] = "true";
  }
  if (!outcome.scores.is_null()) write_json(run.scores(), outcome.scores);
  write_safetensors(run.model(), weights, notes);
  run.take_over();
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
