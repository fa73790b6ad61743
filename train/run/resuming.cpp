#include "train/run/run_folder.h"

#include "engine/ranks.h"

namespace fg {
namespace {

void repair_from_checkpoint(const RunFolder& run) {
  const Safetensors checkpoint = read_safetensors(run.checkpoint());
  if (!checkpoint.metadata.contains("config")) return;  // foregrad 0.1.0 made no copies
  const Json config = parse_json(checkpoint.note("config"), "the config in " + checkpoint.path.string());
  if (read_json_or_null(run.config()).is_null()) write_json(run.config(), config, /*indent=*/2);
  if (const auto difference = difference_from_plan(config, read_json(run.config()))) {
    throw InputError(checkpoint.path, " belongs to another run than config.json does: ", difference->what,
                     " is ", difference->first, " in it, and ", difference->second,
                     " in config.json. Remove config.json to go on with the checkpoint's run.");
  }
  if (checkpoint.metadata.contains("has_inputs")) {
    write_safetensors(run.inputs(), checkpoint.group("inputs/"));
  }
}

}  // namespace

void add_copies_of_run(const RunFolder& run, TensorMap& tensors, Metadata& notes) {
  if (fs::exists(run.config())) notes["config"] = dump(read_json(run.config()));
  if (fs::exists(run.inputs())) {
    notes["has_inputs"] = "true";
    add_group(tensors, "inputs/", read_safetensors(run.inputs()).group());
  }
}

void prepare_to_resume(const Path& folder) {
  if (ranks::leads() && fs::is_directory(folder)) {
    RunFolder run(folder);
    run.lock();
    if (fs::exists(run.checkpoint())) repair_from_checkpoint(run);
  }
  ranks::barrier();
}

bool is_complete(const RunFolder& run) { return !fs::exists(run.checkpoint()) && run.finished(); }

bool is_resumable(const std::string& assignment) {
  return std::find(kResumableKeys.begin(), kResumableKeys.end(), key_of(assignment)) != kResumableKeys.end();
}

Json digests_of(const std::vector<Path>& runs_or_files) {
  std::vector<std::string> digests;
  for (const Path& source : runs_or_files) {
    if (source.empty()) continue;
    const Path file = fs::is_directory(source) ? RunFolder(source).model() : source;
    if (fs::is_fifo(file)) continue;  // it can be read only once
    Digest digest;
    digest.add_file(file);
    digests.push_back(digest.hex());
  }
  std::sort(digests.begin(), digests.end());
  return digests;
}

std::optional<Difference> first_difference(const Json& first, const Json& second) {
  if (!first.is_object() || !second.is_object()) {
    if (first == second) return {};
    return Difference{"", excerpt(first), excerpt(second)};
  }
  for (const auto& [key, value] : first.items()) {
    if (!second.contains(key)) continue;
    if (std::optional<Difference> found = first_difference(value, second.at(key))) {
      found->what = found->what.empty() ? key : key + '.' + found->what;
      return found;
    }
  }
  return {};
}

std::optional<Difference> difference_from_plan(Json planned, const Json& stored) {
  planned.erase("format_version");  // a resumed run takes the present one
  planned.erase("commands");        // and adds its own
  if (field(planned, "settings").is_object()) {
    Json& settings = planned["settings"];
    for (const std::string& key : kResumableKeys) settings.erase(key);
    // Early releases kept no digest of a backbone, or no size of its frames.
    if (field(field(stored, "settings"), "extractor_digest") == "none") settings.erase("extractor_digest");
    if (field(field(stored, "settings"), "image_size") == 0) settings.erase("image_size");
    // Training chooses some when it ends: report_threshold, and KEY if choose_KEY is set.
    for (const Json before = settings; const auto& [key, value] : before.items()) {
      if (key.starts_with("choose_") && value == true) settings.erase(key.substr(key.find('_') + 1));
    }
    if (field(settings, "report_threshold") == 0) settings.erase("report_threshold");
  }
  return first_difference(without_places(planned), without_places(stored));
}

}  // namespace fg
