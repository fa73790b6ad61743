#pragma once

#include "emu/float16.h"

using __half = __emu::Float16<5>;
using __half2 = __emu::Pair<__half>;
using __half_raw = __half::Raw;
using half = __half;
using half2 = __half2;

__EMU_FLOAT16(__half, __half2, half)
