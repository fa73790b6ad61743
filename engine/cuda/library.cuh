// NVIDIA's libraries are opened when first needed, so the binary starts on machines that lack them.
// FG_CALL(library, name) is the function: found at run time under nvcc, and a stand-in on the emulator.
#pragma once

#include "engine/cuda/platform.cuh"

#ifndef __EMUCC__
#include <dlfcn.h>

namespace fg::cuda {

inline bool can_load(const std::string& library) { return dlopen(library.c_str(), RTLD_NOW) != nullptr; }

inline void* find_symbol(const std::string& library, const char* name) {
  void* opened = dlopen(library.c_str(), RTLD_NOW);
  void* symbol = opened != nullptr ? dlsym(opened, name) : nullptr;
  if (symbol != nullptr) return symbol;
  const char* reason = dlerror();
  throw InputError("cannot load ", name, " from ", library, ": ",
                   reason != nullptr ? reason : "no reason given", ". Put its folder on LD_LIBRARY_PATH.");
}

}  // namespace fg::cuda

#define FG_CALL_AS(Type, library, name)                                                     \
  [] {                                                                                      \
    static_assert(sizeof(static_cast<Type>(&name)) > 0, "the header has no such function"); \
    static const auto function = reinterpret_cast<Type>(find_symbol(library, #name));       \
    return function;                                                                        \
  }()
#else
namespace fg::emu {
inline bool can_load(const std::string&) { return true; }
}  // namespace fg::emu

#define FG_CALL_AS(Type, library, name) static_cast<Type>(&(name))
#endif

#define FG_CALL(library, name) FG_CALL_AS(decltype(&(name)), library, name)
