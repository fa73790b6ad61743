// What the CUDA headers are built on: a thread's place, barriers, warp operations, atomics and fences.
// Every program includes it, so it keeps to C++17, light headers and reserved names.
#pragma once

#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): these are CUDA's names

// In a .cu file these words outlive the preprocessor, so that emucc can act on them.
#if defined(__CUDACC__) && !defined(__clang_analyzer__)
#define __EMU_KEYWORD(word) word
#else
#define __EMU_KEYWORD(word)
#endif
#define __global__ __EMU_KEYWORD(__global__)
#define __device__ __EMU_KEYWORD(__device__)
#define __host__ __EMU_KEYWORD(__host__)
#define __shared__ __EMU_KEYWORD(__shared__)
#define __constant__ __EMU_KEYWORD(__constant__)
#define __managed__ __EMU_KEYWORD(__managed__)
#define __launch_bounds__(...) __EMU_KEYWORD(__launch_bounds__(__VA_ARGS__))

// For the device functions of our headers. Once inlined, they are reported at the line that calls them.
#define __EMU_INLINE inline __attribute__((always_inline))

struct uint3 {
  unsigned x, y, z;
};

struct dim3 {
  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}  // NOLINT
  constexpr dim3(uint3 size) : x(size.x), y(size.y), z(size.z) {}                       // NOLINT
  constexpr operator uint3() const { return {x, y, z}; }                                // NOLINT
  unsigned x, y, z;
};

#ifdef __CUDACC__  // constant for a kernel, so that reading them needs no check
extern const __thread uint3 threadIdx asm("__emu_thread_index"), blockIdx asm("__emu_block_index");
extern const __thread dim3 blockDim asm("__emu_block_size"), gridDim asm("__emu_grid_size");
#endif
constexpr int warpSize = 32;

namespace __emu {

using uint64_t = __UINT64_TYPE__;  // old programs define their own, so <stdint.h> stays out

bool in_kernel();
int lane();

// Reports a fault of this thread, or of the host, as "kind: problem".
[[noreturn]] void fail(const char* kind, const char* problem);

// __syncthreads. Returns how many threads brought a true vote. All must come from the same line.
int barrier(int line, bool vote = false);

// Each of these waits for the lanes of `mask`.
// A shuffle from a lane that takes no part is a fault, unless the result `may_be_unused`.
uint64_t shuffle(unsigned mask, uint64_t value, int source_lane, bool may_be_unused);
unsigned ballot(unsigned mask, bool vote);
unsigned match(unsigned mask, uint64_t value);  // the lanes that brought the same value
void sync_warp(unsigned mask);                  // the only one that makes writes visible

// For mma.h. All 32 lanes must come, from one line.
struct Line {
  Line(int number = __builtin_LINE()) : number(number) {}  // NOLINT: as a default argument, the caller's
  int number;
};
struct Fragments {  // one lane's share
  float a[16], b[16], sums[8];
};
int begin_matrix_access(const void* first, size_t stride_bytes, int layout, int line);  // returns the lane
void multiply_fragments(Fragments& own, int cols, int depth, int line);                 // sums += a b

unsigned active_lanes(int line);  // those that reach this line together
void fence(bool whole_device);
void yield();  // lets other threads run

// A plain read may race with a compare-and-swap, whose loop starts with one. An exchange may be a first
// write.
enum class Atomic { update, exchange, compare_and_swap };
uint64_t begin_atomic(void* address, size_t bytes, Atomic kind);  // checks the access, and loads
uint64_t commit_atomic(void* address, size_t bytes, uint64_t expected, uint64_t desired);  // what it found

template <class T>
struct Word {  // a value of up to 8 bytes, as bits
  union {
    uint64_t bits;
    T value;
  };
  __EMU_INLINE explicit Word(uint64_t bits) : bits(bits) {}
};

template <class T>
__EMU_INLINE uint64_t to_bits(T value) {
  Word<T> word(0);
  word.value = value;
  return word.bits;
}

// *address = change(*address) in one step. Returns the old value.
template <class T, class Change>
__EMU_INLINE T atomic(T* address, Change change, Atomic kind = Atomic::update) {
  uint64_t found = begin_atomic(address, sizeof(T), kind), expected = 0;
  do {
    expected = found;
    found = commit_atomic(address, sizeof(T), expected, to_bits<T>(change(Word<T>(expected).value)));
  } while (found != expected);
  return Word<T>(found).value;
}

}  // namespace __emu
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
