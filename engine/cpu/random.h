// Philox on whole vectors: each lane runs one of its own.
#pragma once

#include <cstdint>

#include "engine/kernels.h"

namespace fg::cpu {

inline constexpr int64_t kRandomChunk = 512;

// The words of kRandomChunk or fewer elements of one sample, from element 4 * first_quad on.
void draw_words(RandomKey key, int64_t sample, int64_t first_quad, int64_t count,
                uint32_t (&words)[kRandomChunk]);

}  // namespace fg::cpu
