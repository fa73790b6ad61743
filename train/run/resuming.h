// A checkpoint carries copies of its run's config.json and inputs.safetensors. So it alone is enough to
// resume, and it cannot be taken for another run's.
#pragma once

#include "train/run/run_folder.h"

namespace fg {

void add_copies_of_run(const RunFolder& run, TensorMap& tensors, Metadata& notes);

// Writes those files again if they are missing or cut short.
// Throws InputError if config.json describes another run than the checkpoint does. Every rank calls it.
void prepare_to_resume(const Path& folder);

// Finished, with no checkpoint left to go on from.
bool is_complete(const RunFolder& run);

}  // namespace fg
