#include "engine/cpu/isa.h"

#include <array>

#include "engine/error.h"

namespace fg::cpu {
namespace {

Isa& chosen() {
  static Isa isa = supported_isas().back();
  return isa;
}

}  // namespace

std::string name_of(Isa isa) {
  constexpr std::array kNames = {"portable", "neon", "avx2", "avx512"};
  return kNames[static_cast<int>(isa)];
}

std::vector<Isa> supported_isas() {
  std::vector<Isa> isas = {Isa::portable};
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) isas.push_back(Isa::avx2);
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw")) {
    isas.push_back(Isa::avx512);
  }
#elif defined(__aarch64__)
  isas.push_back(Isa::neon);
#endif
  return isas;
}

Isa current_isa() { return chosen(); }

bool has_bfloat16() {
#ifdef __x86_64__
  return current_isa() == Isa::avx512 && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

void force_isa(const std::string& name) {
  std::string offered;
  for (const Isa isa : supported_isas()) {
    if (name == name_of(isa)) {
      chosen() = isa;
      return;
    }
    offered += (offered.empty() ? "" : ", ") + name_of(isa);
  }
  throw InputError("this CPU has no instruction set '", name, "'. It has ", offered, ".");
}

}  // namespace fg::cpu
