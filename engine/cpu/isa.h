// One binary for every CPU. A hot loop is a lambda, and Set::run inlines it into a function compiled for that
// instruction set. No other code gets those instructions, so none can leak onto an older machine.
#pragma once

#include <string>
#include <vector>

namespace fg::cpu {

enum class Isa { portable, neon, avx2, avx512 };

std::string name_of(Isa isa);
std::vector<Isa> supported_isas();  // the best comes last, and is the default
Isa current_isa();
void force_isa(const std::string& name);  // throws InputError if this CPU lacks it

// The GEMM's register tile is 6 rows by kTileVectors vectors: 24 of 32 registers, or 12 of 16.
template <int VectorBytes, int TileVectors>
struct Registers {
  static constexpr int kVectorBytes = VectorBytes, kTileVectors = TileVectors;

  template <class Body>
  [[gnu::flatten, gnu::noinline]] static void run(const Body& body) {
    body();
  }
};

// One register of T, as the compiler's vector type: + and * work on all its lanes.
template <class T, class Set>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Set::kVectorBytes)));  // NOLINT: GCC ignores it after `using`
};

using Portable = Registers<16, 2>;
using Neon = Registers<16, 4>;  // every 64-bit Arm has NEON, so it needs no target of its own

struct Avx2 : Registers<32, 2> {
#ifdef __x86_64__
  template <class Body>
  [[gnu::target("avx2,fma"), gnu::flatten, gnu::noinline]] static void run(const Body& body) {
    body();
  }
#endif
};

struct Avx512 : Registers<64, 4> {
#ifdef __x86_64__
  template <class Body>
  [[gnu::target("avx512f,avx512dq,avx512vl,avx512bw,fma"), gnu::flatten, gnu::noinline]] static void run(
      const Body& body) {
    body();
  }
#endif
};

// Calls body(Set{}) for the current instruction set.
template <class Body>
void with_isa(const Body& body) {
#if defined(__x86_64__)
  if (current_isa() == Isa::avx512) return body(Avx512{});
  if (current_isa() == Isa::avx2) return body(Avx2{});
#elif defined(__aarch64__)
  if (current_isa() == Isa::neon) return body(Neon{});
#endif
  body(Portable{});
}

// Runs body() with its `omp simd` loops vectorised for the current instruction set.
template <class Body>
void vectorised(const Body& body) {
  with_isa([&]<class Set>(Set) { Set::run(body); });
}

}  // namespace fg::cpu
