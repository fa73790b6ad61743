// Many programs include this out of habit. The driver API that it stands for (cuInit and so on) is missing.
#pragma once

#include <stdint.h>
#include <stdlib.h>

#include "cuda_runtime.h"

#define CUDA_VERSION CUDART_VERSION
