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

}  // namespace fg
