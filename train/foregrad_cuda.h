// For kernels of your own; installed as <foregrad/cuda.h>. A host compiler builds them for emu, and nvcc for
// cuda. FG_GPU is the name of that device, and of the namespace with Span,
// SharedMemory, launch, read and write.
#pragma once

#include "engine/cuda/common.cuh"
