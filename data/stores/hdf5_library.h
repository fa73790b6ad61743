// Calls into the HDF5 library, which is opened at first use. So no build needs it.
#pragma once

#include <string>

#include "engine/error.h"

namespace fg::hdf5 {

// From HDF5's headers, the same from version 1.10 on.
using Handle = int64_t;
inline constexpr Handle kDefault = 0;

// Null if the library, or this version of it, lacks the symbol.
void* find_symbol(const char* name);

// Throws InputError, which says how to install the library.
void* symbol(const char* name);

// Why the last call failed, and what to do about it.
std::string last_failure();

// The arguments must have the function's own types. A negative result is an error.
template <class Result = int, class... Arguments>
Result call(const char* name, Arguments... arguments) {
  const Result result = reinterpret_cast<Result (*)(Arguments...)>(symbol(name))(arguments...);
  if (std::is_signed_v<Result> && static_cast<int64_t>(result) < 0) throw InputError(last_failure());
  return result;
}

// For the functions whose last two arguments are a buffer for a name, and its size.
template <class... Arguments>
std::string call_for_name(const char* name, Arguments... arguments) {
  char buffer[4096] = {};
  call<int64_t>(name, arguments..., &buffer[0], sizeof buffer);
  return buffer;
}

// Closes a handle of any kind.
struct Opened {
  explicit Opened(Handle handle) : id(handle) {}
  Opened(Opened&&) = delete;
  ~Opened() { reinterpret_cast<int (*)(Handle)>(find_symbol("H5Idec_ref"))(id); }
  Handle id;
};

}  // namespace fg::hdf5
