#pragma once

#include "../cooperative_groups.h"

namespace cooperative_groups {

// As in CUDA, `less` gives the smaller value and `greater` the larger.
#define __EMU_OPERATION(name, formula)                            \
  template <class T>                                              \
  struct name {                                                   \
    __EMU_INLINE T operator()(T a, T b) const { return formula; } \
  }
__EMU_OPERATION(plus, a + b);
__EMU_OPERATION(less, b < a ? b : a);
__EMU_OPERATION(greater, a < b ? b : a);
__EMU_OPERATION(bit_and, a& b);
__EMU_OPERATION(bit_or, a | b);
__EMU_OPERATION(bit_xor, a ^ b);

template <class T, class Combine = plus<T>>
__EMU_INLINE T inclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  for (unsigned distance = 1; distance < group.size(); distance *= 2) {
    const T earlier = group.shfl_up(value, distance);
    if (group.thread_rank() >= distance) value = combine(value, earlier);
  }
  return value;
}

template <class T, class Combine = plus<T>>
__EMU_INLINE T exclusive_scan(const coalesced_group& group, T value, Combine combine = {}) {
  const T earlier = group.shfl_up(inclusive_scan(group, value, combine), 1);
  return group.thread_rank() == 0 ? T{} : earlier;
}

}  // namespace cooperative_groups
