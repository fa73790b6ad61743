// How a fault reaches the user. A report reads "file:line: who: kind: what is wrong".
#pragma once

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "engine/emu/include/emu/runtime.h"

namespace fg::emu {

// The emu device sets this. Reports are then KernelErrors, every launch is checked, the order of threads
// varies, and a thread may not return before a barrier that others wait at.
inline bool in_library = false;

// Throws, or prints the report and ends the program.
[[noreturn]] void report(const std::string& message);

// For a call that a GPU would refuse too. A program goes on with `error`, and exits with a failure at its
// end.
cudaError_t refuse(cudaError_t error, const std::string& message);

// For a fault after which a program can go on, such as a race. It prints the report once for each pair of
// places, and exits with a failure at its end.
void report_and_go_on(const void* place, const void* other_place,
                      const std::function<std::string()>& describe);

void note(const std::string& message);  // to standard error

double setting(const char* variable, double otherwise);  // from the environment

// "file:line" for each return address, passing over code inlined from our headers or the system's.
// It asks addr2line, which comes with the compiler's assembler and linker.
std::vector<std::string> source_lines(const std::vector<const void*>& addresses);
inline std::string source_line(const void* address) { return source_lines({address})[0]; }

// Where the program called the runtime.
struct CallSite {
  static CallSite here();
  const void* address() const;  // of the innermost frame that is the program's
  std::string line() const { return source_line(address()); }
  const void* key() const;  // tells it from other places

  std::array<void*, 16> frames{};  // std::copy alone is five deep, where the compiler does not inline it
};

}  // namespace fg::emu
