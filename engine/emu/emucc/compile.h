// Turns one source file into an object whose every access to memory calls the emulator first.
#pragma once

#include <string>
#include <vector>

namespace fg::emucc {

using Words = std::vector<std::string>;

struct Compilation {
  Words compiler;       // the host compiler's command
  std::string headers;  // the folder of cuda_runtime.h
  Words flags;          // for the host compiler: -std, -I, -D, -W, -fPIC and so on. -g is overruled.
  Words dependencies;   // -MMD, -MF and the like, for the preprocessor alone
  int arch = 800;       // __CUDA_ARCH__
  std::string optimisation = "-O0";  // for a file without CUDA
  bool cuda = true;          // false for plain C++, which is only checked for its use of device memory
  bool relocatable = false;  // -rdc: __device__ variables are shared between files
  std::string source, object;
  std::string scratch;  // a path to which endings are added for temporary files
};

// Throws Error if a step fails. The compiler has then said why.
void compile(const Compilation& job);

// Runs a command without a shell. Throws Error if it fails.
void run(const Words& command);
inline bool verbose = false;  // prints each command

}  // namespace fg::emucc
