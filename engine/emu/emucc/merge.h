// nvcc compiles a file twice, with __CUDA_ARCH__ for the device and without it for the host. emucc
// preprocesses it twice, and compiles one text in which each function has the body for the side that runs it.
#pragma once

#include "engine/emu/emucc/tokens.h"

namespace fg::emucc {

Tokens merge_sides(const Tokens& device, const Tokens& host);

}  // namespace fg::emucc
