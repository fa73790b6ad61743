// The exceptions of foregrad. Each takes the parts of its message: throw Error("got ", 3, " rows").
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace fg {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  [[maybe_unused]] const auto print = [&](const auto& part) {
    if constexpr (requires { part.native(); }) {
      out << part.native();  // a path, without the quotes that << would add
    } else {
      out << part;
    }
  };
  (print(parts), ...);
  return out.str();
}

struct Error : std::runtime_error {
  template <class... Parts>
  explicit Error(const Parts&... parts) : std::runtime_error(text(parts...)) {}
};

// An op was given tensors that do not fit it or each other.
struct ShapeError : Error {
  using Error::Error;
};

// A file, flag or setting is wrong. The command line exits with status 2.
struct InputError : Error {
  using Error::Error;
};

// A CUDA kernel or call broke a rule, on a GPU or on the emulator.
struct KernelError : Error {
  using Error::Error;
};

}  // namespace fg
