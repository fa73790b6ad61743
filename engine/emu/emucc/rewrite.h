// Turns CUDA's additions to C++ into calls of emu/launch.h. Every token keeps its line.
#pragma once

#include "engine/emu/emucc/tokens.h"

namespace fg::emucc {

// If `relocatable`, other files may use this one's __device__ variables.
void rewrite_cuda(Tokens& tokens, bool relocatable);

}  // namespace fg::emucc
