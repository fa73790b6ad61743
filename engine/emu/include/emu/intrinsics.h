// How the threads of a kernel work together: barriers, votes, shuffles and atomics.
#pragma once

#include <type_traits>

#include "arithmetic.h"

// Barriers and __activemask tell their callers apart by the line of the call.
#define __EMU_LINE int line = __builtin_LINE()

// ---- Barriers and fences

__EMU_INLINE void __syncthreads(__EMU_LINE) { __emu::barrier(line); }
__EMU_INLINE int __syncthreads_count(int vote, __EMU_LINE) { return __emu::barrier(line, vote != 0); }
__EMU_INLINE int __syncthreads_or(int vote, __EMU_LINE) { return __emu::barrier(line, vote != 0) != 0; }
__EMU_INLINE int __syncthreads_and(int vote, __EMU_LINE) { return __emu::barrier(line, vote == 0) == 0; }
__EMU_INLINE void __syncwarp(unsigned mask = ~0U) { __emu::sync_warp(mask); }
__EMU_INLINE void __threadfence_block() { __emu::fence(/*whole_device=*/false); }
__EMU_INLINE void __threadfence() { __emu::fence(/*whole_device=*/true); }
__EMU_INLINE void __threadfence_system() { __threadfence(); }
__EMU_INLINE void __nanosleep(unsigned) { __emu::yield(); }
[[noreturn]] __EMU_INLINE void __trap() { __emu::fail("trap", "the kernel called __trap()"); }

// ---- Votes. The forms without _sync are those of old books: they take the lanes that arrive together.

__EMU_INLINE unsigned __activemask(__EMU_LINE) { return __emu::active_lanes(line); }
__EMU_INLINE unsigned __ballot_sync(unsigned mask, int vote) { return __emu::ballot(mask, vote != 0); }
__EMU_INLINE int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
__EMU_INLINE int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote == 0) == 0; }
__EMU_INLINE int __uni_sync(unsigned mask, int vote) {
  return __all_sync(mask, vote) | !__any_sync(mask, vote);
}
__EMU_INLINE unsigned __ballot(int vote, __EMU_LINE) { return __ballot_sync(__activemask(line), vote); }
__EMU_INLINE int __any(int vote, __EMU_LINE) { return __any_sync(__activemask(line), vote); }
__EMU_INLINE int __all(int vote, __EMU_LINE) { return __all_sync(__activemask(line), vote); }

template <class T>
__EMU_INLINE unsigned __match_any_sync(unsigned mask, T value) {
  return __emu::match(mask, __emu::to_bits(value));
}

template <class T>
__EMU_INLINE unsigned __match_all_sync(unsigned mask, T value, int* all_agree) {
  *all_agree = __match_any_sync(mask, value) == __ballot_sync(mask, 1);
  return *all_agree ? mask : 0;
}

// ---- Shuffles. `width` cuts the warp into segments. A lane whose source is out of reach keeps its own
// value.

namespace __emu {

enum class Shuffle { index, up, down, butterfly };

template <class T>
__EMU_INLINE T shuffle(Shuffle kind, unsigned mask, T value, unsigned operand, int width) {
  static_assert(sizeof(T) <= 8, "a shuffle moves one number");
  if (width < 1 || width > warpSize || (width & (width - 1)) != 0) {
    fail("bad mask", "the width of a shuffle must be 1, 2, 4, 8, 16 or 32");
  }
  const int own = lane(), first = own & -width, last = first + width - 1, step = operand % warpSize;
  int source = first + step % width;
  if (kind == Shuffle::up) source = own - step >= first ? own - step : own;
  if (kind == Shuffle::down) source = own + step <= last ? own + step : own;
  if (kind == Shuffle::butterfly) source = (own ^ step) <= last ? own ^ step : own;
  const bool may_be_unused = kind == Shuffle::up || kind == Shuffle::down;
  return Word<T>(shuffle(mask, to_bits(value), source, may_be_unused)).value;
}

template <class T, class Combine>
__EMU_INLINE T reduce_lanes(unsigned mask, T value, Combine combine) {
  unsigned rest = ballot(mask, true);
  T total = shuffle(Shuffle::index, mask, value, __ffs(rest) - 1, warpSize);
  while ((rest &= rest - 1) != 0) {
    total = combine(total, shuffle(Shuffle::index, mask, value, __ffs(rest) - 1, warpSize));
  }
  return total;
}

}  // namespace __emu

#define __EMU_SHUFFLE(name, kind)                                                              \
  template <class T>                                                                           \
  __EMU_INLINE T name##_sync(unsigned mask, T value, unsigned operand, int width = warpSize) { \
    return __emu::shuffle(__emu::Shuffle::kind, mask, value, operand, width);                  \
  }                                                                                            \
  template <class T>                                                                           \
  __EMU_INLINE T name(T value, unsigned operand, int width = warpSize, __EMU_LINE) {           \
    return name##_sync(__activemask(line), value, operand, width);                             \
  }
__EMU_SHUFFLE(__shfl, index)
__EMU_SHUFFLE(__shfl_up, up)
__EMU_SHUFFLE(__shfl_down, down)
__EMU_SHUFFLE(__shfl_xor, butterfly)

#define __EMU_REDUCE(name, T, formula)                                         \
  __EMU_INLINE T __reduce_##name##_sync(unsigned mask, T value) {              \
    return __emu::reduce_lanes(mask, value, [](T a, T b) { return formula; }); \
  }
__EMU_REDUCE(add, int, a + b)
__EMU_REDUCE(min, int, min(a, b))
__EMU_REDUCE(max, int, max(a, b))
__EMU_REDUCE(add, unsigned, a + b)
__EMU_REDUCE(min, unsigned, min(a, b))
__EMU_REDUCE(max, unsigned, max(a, b))
__EMU_REDUCE(and, unsigned, a& b)
__EMU_REDUCE(or, unsigned, a | b)
__EMU_REDUCE(xor, unsigned, a ^ b)

// ---- Atomics. Each is a template, so that it gives way to a program's own, as for doubles on old cards.

#define __EMU_ATOMIC_IN(name, T, kind, formula, ...)                        \
  template <int = 0>                                                        \
  __EMU_INLINE T name(T* address, __VA_ARGS__) {                            \
    return __emu::atomic(                                                   \
        address, [=](T old) -> T { return formula; }, __emu::Atomic::kind); \
  }
#define __EMU_ATOMIC_OF(name, ...)   \
  __EMU_ATOMIC_IN(name, __VA_ARGS__) \
  __EMU_ATOMIC_IN(name##_block, __VA_ARGS__) __EMU_ATOMIC_IN(name##_system, __VA_ARGS__)
#define __EMU_ATOMIC(name, T, formula) __EMU_ATOMIC_OF(name, T, update, formula, T value)
#define __EMU_EXCHANGE(T) __EMU_ATOMIC_OF(atomicExch, T, exchange, value, T value)
#define __EMU_CAS(T) \
  __EMU_ATOMIC_OF(atomicCAS, T, compare_and_swap, old == expected ? value : old, T expected, T value)
#define __EMU_ORDER_AND_BITS(T)               \
  __EMU_ATOMIC(atomicMin, T, min(old, value)) \
  __EMU_ATOMIC(atomicMax, T, max(old, value)) \
  __EMU_ATOMIC(atomicAnd, T, old& value)      \
  __EMU_ATOMIC(atomicOr, T, old | value) __EMU_ATOMIC(atomicXor, T, old ^ value)
#define __EMU_INTEGER_ATOMICS(T) \
  __EMU_ATOMIC(atomicAdd, T, old + value) __EMU_EXCHANGE(T) __EMU_CAS(T) __EMU_ORDER_AND_BITS(T)

__EMU_INTEGER_ATOMICS(int)
__EMU_INTEGER_ATOMICS(unsigned)
__EMU_INTEGER_ATOMICS(__emu::ull)
__EMU_ORDER_AND_BITS(long long)
__EMU_CAS(unsigned short)
__EMU_EXCHANGE(float)
__EMU_ATOMIC(atomicAdd, float, old + value)
__EMU_ATOMIC(atomicAdd, double, old + value)
__EMU_ATOMIC(atomicSub, int, old - value)
__EMU_ATOMIC(atomicSub, unsigned, old - value)
__EMU_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
__EMU_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)

// ---- Hints for caches and for the optimiser, which change nothing here

// clang-format off
#define __EMU_LOAD(name) template <class T> __EMU_INLINE T name(const T* address) { return *address; }
#define __EMU_STORE(name) \
  template <class T> __EMU_INLINE void name(T* address, std::common_type_t<T> value) { *address = value; }
__EMU_LOAD(__ldg) __EMU_LOAD(__ldca) __EMU_LOAD(__ldcg) __EMU_LOAD(__ldcs) __EMU_LOAD(__ldlu) __EMU_LOAD(__ldcv)
__EMU_STORE(__stwb) __EMU_STORE(__stcg) __EMU_STORE(__stcs) __EMU_STORE(__stwt)
#define __builtin_assume(condition) ((void)0)
    // clang-format on
