#pragma once

#include "scan.h"

namespace cooperative_groups {

template <class T, class Combine>
__EMU_INLINE T reduce(const coalesced_group& group, T value, Combine combine) {
  const unsigned size = group.size();
  if ((size & (size - 1)) != 0) return group.shfl(inclusive_scan(group, value, combine), size - 1);
  for (unsigned bit = size / 2; bit > 0; bit /= 2) value = combine(value, group.shfl_xor(value, bit));
  return value;
}

}  // namespace cooperative_groups
