// Whether two configs, as config.json holds them, describe one run.
#pragma once

#include "train/run/run_folder.h"
#include "train/run/run_paths.h"

namespace fg {

// The settings that a resumed run may change. They bear on time and memory, and not on what is learnt.
inline const std::vector<std::string> kResumableKeys = {"micro_batch", "recompute", "cache_mb",
                                                        "checkpoint_minutes"};
bool is_resumable(const std::string& assignment);

// A digest of each run's weights and of each file, in sorted order.
Json digests_of(const std::vector<Path>& runs_or_files);

struct Difference {
  std::string what;  // such as "settings.lr"
  std::string first, second;
};

// The first member that both have with unlike values.
std::optional<Difference> first_difference(const Json& first, const Json& second);

// The same for two configs, apart from what may change between the start of a run and its end.
std::optional<Difference> difference_from_plan(Json planned, const Json& stored);

// A checkpoint carries copies of its run's config.json and inputs.safetensors. So it alone is enough to
// resume, and it cannot be taken for another run's.
void add_copies_of_run(const RunFolder& run, TensorMap& tensors, Metadata& notes);

// Writes those files again if they are missing or cut short.
// Throws InputError if config.json describes another run than the checkpoint does. Every rank calls it.
void prepare_to_resume(const Path& folder);

// Finished, with no checkpoint left to go on from.
bool is_complete(const RunFolder& run);

}  // namespace fg
