// float4 and its kin. Their alignment is the GPU's, which is how a misaligned access is found.
#pragma once

#include "core.h"

// clang-format off
#define __EMU_VECTORS(name, T)                                                         \
  struct name##1 { T x; };                                                             \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                                   \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; };        \
  __EMU_INLINE name##1 make_##name##1(T x) { return {x}; }                             \
  __EMU_INLINE name##2 make_##name##2(T x, T y) { return {x, y}; }                     \
  __EMU_INLINE name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }             \
  __EMU_INLINE name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define __EMU_ALL_VECTORS(name, T) struct name##3 { T x, y, z; }; __EMU_VECTORS(name, T)
// clang-format on

__EMU_VECTORS(uint, unsigned)  // core.h has uint3
__EMU_ALL_VECTORS(char, signed char)
__EMU_ALL_VECTORS(uchar, unsigned char)
__EMU_ALL_VECTORS(short, short)
__EMU_ALL_VECTORS(ushort, unsigned short)
__EMU_ALL_VECTORS(int, int)
__EMU_ALL_VECTORS(long, long)
__EMU_ALL_VECTORS(ulong, unsigned long)
__EMU_ALL_VECTORS(longlong, long long)
__EMU_ALL_VECTORS(ulonglong, unsigned long long)
__EMU_ALL_VECTORS(float, float)
__EMU_ALL_VECTORS(double, double)
