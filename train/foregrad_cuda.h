// For kernels of your own; installed as <foregrad/cuda.h>. emucc builds them for the device emu, and nvcc for
// cuda. FG_GPU is the name of that device, and of the namespace with read, write and current_stream.
#pragma once

#include "engine/cuda/common.cuh"
