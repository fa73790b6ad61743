#pragma once

#include "cuda_fp16.h"

using __nv_bfloat16 = __emu::Float16<8>;
using __nv_bfloat162 = __emu::Pair<__nv_bfloat16>;
using __nv_bfloat16_raw = __nv_bfloat16::Raw;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

__EMU_FLOAT16(__nv_bfloat16, __nv_bfloat162, bfloat16)
