// Pretrained models: a folder, or a name on the Hugging Face Hub, fetched once with the curl program.
#pragma once

#include "data/files.h"

namespace fg {

// The folder that holds model.safetensors and whichever of `other_files` the model has.
// $HF_ENDPOINT names a mirror.
Path model_folder(const std::string& name_or_folder, const std::vector<std::string>& other_files);

}  // namespace fg
