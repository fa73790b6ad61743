// Sentence embeddings from a pretrained MPNet.
#pragma once

#include <vector>

#include "engine/tensor.h"

namespace fg {

inline constexpr const char* kDefaultEncoder = "sentence-transformers/all-mpnet-base-v2";

// [sentences, width] on the CPU: the mean of the last layer over each sentence's tokens, not scaled to unit
// length. `encoder` is a folder that transformers saved, or a name on the Hugging Face Hub.
Tensor embed_sentences(const std::string& encoder, const std::vector<std::string>& sentences, Device device);

}  // namespace fg
