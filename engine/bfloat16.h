// bfloat16 is the upper half of a float32: the same range, with 8 bits of precision in place of 24.
#pragma once

#include <cstring>

#include "engine/host_device.h"

namespace fg {

// The bits of the nearest one, with ties to even. NaN stays NaN.
FG_HOST_DEVICE uint32_t bfloat16_bits(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof bits);
  return x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
}

FG_HOST_DEVICE float from_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

FG_HOST_DEVICE float rounded_to_bfloat16(float x) { return from_bits(bfloat16_bits(x) << 16); }

// Two of them in the room of one float32, so that tensors and packing can carry them.
FG_HOST_DEVICE float bfloat16_pair(float first, float second) {
  return from_bits(bfloat16_bits(first) | bfloat16_bits(second) << 16);
}

}  // namespace fg
