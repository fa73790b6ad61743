// emucc includes this in every .cu file. A .cpp file that includes it gets the host's half.
//
// These headers bring in no name that NVIDIA's do not, but for reserved ones. A flag such as -DN=4 comes
// before them, so they use no short name in capitals but T.
#pragma once

#ifndef __cplusplus
#error "emucc's CUDA headers need C++: rename this file to .cpp or .cu"
#endif

// Programs test these, and NVIDIA's helper_cuda.h does.
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__

#define CUDARTAPI
#define CUDART_CB
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __builtin_align__(bytes) __align__(bytes)
#define __forceinline__ inline
#define __grid_constant__

#ifdef __CUDACC__
#pragma GCC system_header
#define __NVCC__
#define __CUDACC_VER_MAJOR__ 12
#define __CUDACC_VER_MINOR__ 8
#define __noinline__
#ifndef __clang__  // std::copy uses this, and GCC would expand it unchecked
extern "C" void* __emu_memmove(void*, const void*, __SIZE_TYPE__);
#define __builtin_memmove __emu_memmove
#endif
#endif

#include <limits.h>

#include "emu/api.h"
#include "emu/device.h"
#include "emu/launch.h"
#include "emu/vectors.h"

#ifdef __CUDACC__
#include <assert.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

// The emulator answers these calls, and passes them on to the C library outside a kernel.
extern "C" {
int printf(const char*, ...) asm("__emu_printf");
clock_t clock() noexcept asm("__emu_clock");
void __assert_fail(const char*, const char*, unsigned, const char*) noexcept asm("__emu_assert_fail");
}
long long clock64() asm("__emu_clock64");

#include "emu/arithmetic.h"
#include "emu/intrinsics.h"
#endif
