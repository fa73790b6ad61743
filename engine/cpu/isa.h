// One binary for every CPU. A hot loop is a lambda, and Set::run inlines it into a function compiled for that
// instruction set. No other code gets those instructions, so none can leak onto an older machine.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace fg::cpu {

enum class Isa { portable, neon, avx2, avx512 };

std::string name_of(Isa isa);
std::vector<Isa> supported_isas();  // the best comes last, and is the default
Isa current_isa();
void force_isa(const std::string& name);  // throws InputError if this CPU lacks it

bool has_bfloat16();  // the current set can multiply it

inline constexpr int64_t kCacheLine = 64;

// The GEMM's register tile is 6 rows by kTileVectors vectors: 24 of 32 registers, or 12 of 16.
template <int VectorBytes, int TileVectors>
struct Registers {
  static constexpr int kVectorBytes = VectorBytes, kTileVectors = TileVectors;

  template <class Body>
  [[gnu::flatten, gnu::noinline]] static void run(const Body& body) {
    body();
  }

  // sum += a b, for a number a.
  template <class Vector, class T>
  [[gnu::always_inline]] static void multiply_add(Vector& sum, const T& a, const Vector& b) {
    sum += a * b;
  }

  // The first `count` lanes only. A load sets the others to 0.
  template <class Vector, class T>
  static void load_first(Vector& v, const T* from, int64_t count) {
    v = Vector{};
    std::memcpy(&v, from, count * sizeof(T));
  }
  template <class Vector, class T>
  static void store_first(T* to, const Vector& v, int64_t count) {
    std::memcpy(to, &v, count * sizeof(T));
  }

  // Of 64-bit lanes. x86 has an instruction for it, which GCC does not find by itself.
  template <class Wide>
  static void multiply_low_halves(Wide& out, const Wide& x, const Wide& y) {
    out = (x & UINT32_MAX) * (y & UINT32_MAX);
  }
};

// One register of T, as the compiler's vector type: + and * work on all its lanes.
template <class T, class Set>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Set::kVectorBytes)));  // NOLINT: GCC ignores it after `using`
};

// Vectors go by reference: by value, their calling convention would depend on the instruction set.
template <class Vector>
[[gnu::always_inline]] inline void load(Vector& v, const void* from) {
  std::memcpy(&v, from, sizeof v);
}
template <class Vector>
[[gnu::always_inline]] inline void store(void* to, const Vector& v) {
  std::memcpy(to, &v, sizeof v);
}

// Lane i of `out` is lane Index[i] of x and y laid end to end.
template <size_t... Index, class Vector>
[[gnu::always_inline]] inline void shuffle(Vector& out, const Vector& x, const Vector& y) {
#ifdef __clang__
  out = __builtin_shufflevector(x, y, Index...);
#else
  out = __builtin_shuffle(x, y, decltype(x < y){Index...});
#endif
}

using Portable = Registers<16, 2>;
using Neon = Registers<16, 4>;  // every 64-bit Arm has NEON, so it needs no target of its own

struct Avx2 : Registers<32, 2> {
#ifdef __x86_64__
  template <class Body>
  [[gnu::target("avx2,fma"), gnu::flatten, gnu::noinline]] static void run(const Body& body) {
    body();
  }
  // The GEMM needs 15 of the 16 registers. If GCC may choose among the three forms of this instruction, it
  // moves sums between registers and to the stack, which costs a tenth of the speed.
  template <class Vector>
  [[gnu::target("avx2,fma")]] static void multiply_add(Vector& sum, const float& a, const Vector& b) {
    Vector in_register = sum;  // GCC would keep an array's element in memory
    asm("vfmadd231ps %2, %1, %0" : "+x"(in_register) : "x"(a - Vector{}), "x"(Vector(b)));
    sum = in_register;
  }
  template <class Wide>
  [[gnu::target("avx2")]] static void multiply_low_halves(Wide& out, const Wide& x, const Wide& y) {
    asm("vpmuludq %2, %1, %0" : "=x"(out) : "x"(x), "x"(y));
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
  template <class Vector>
  [[gnu::target("avx512f")]] static void load_first(Vector& v, const float* from, int64_t count) {
    const auto mask = static_cast<uint16_t>((1U << count) - 1);
    asm("vmovups %1, %0%{%2%}%{z%}" : "=v"(v) : "m"(*reinterpret_cast<const float(*)[16]>(from)), "Yk"(mask));
  }
  template <class Vector>
  [[gnu::target("avx512f")]] static void store_first(float* to, const Vector& v, int64_t count) {
    const auto mask = static_cast<uint16_t>((1U << count) - 1);
    asm("vmovups %1, %0%{%2%}" : "+m"(*reinterpret_cast<float(*)[16]>(to)) : "v"(v), "Yk"(mask));
  }
  template <class Wide>
  [[gnu::target("avx512f")]] static void multiply_low_halves(Wide& out, const Wide& x, const Wide& y) {
    asm("vpmuludq %2, %1, %0" : "=v"(out) : "v"(x), "v"(y));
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

// The most that this machine can do, measured on all threads. Each is the best of several tries.
double measure_peak_gflops();  // float32 multiply-adds on registers alone
double measure_read_gbps();    // reading memory far larger than the caches

}  // namespace fg::cpu
