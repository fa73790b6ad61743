#include "data/stores/hdf5_library.h"

#include <dlfcn.h>

namespace fg::hdf5 {
namespace {

void* library() {
  static void* const handle = [] {
    for (const char* version : {".so", ".so.320", ".so.310", ".so.200", ".so.103", ".dylib"}) {
      for (const std::string name : {"libhdf5_serial", "libhdf5"}) {
        if (void* opened = dlopen((name + version).c_str(), RTLD_NOW)) return opened;
      }
    }
    return static_cast<void*>(nullptr);
  }();
  return handle;
}

// HDF5's H5E_error2_t.
struct ErrorRecord {
  Handle error_class, major, minor;
  unsigned line;
  const char *function, *file, *description;
};

// What the library says of its last failure, from the deepest cause outwards, a line for each.
std::string error_stack() {
  using Visit = int (*)(unsigned, const ErrorRecord*, void*);
  const Visit append = [](unsigned /*depth*/, const ErrorRecord* error, void* lines) {
    *static_cast<std::string*>(lines) += text(error->description == nullptr ? "" : error->description, '\n');
    return 0;
  };
  std::string lines;
  reinterpret_cast<int (*)(Handle, int, Visit, void*)>(symbol("H5Ewalk2"))(kDefault, /*upward*/ 0, append,
                                                                           &lines);
  return lines;
}

std::string version() {
  unsigned major = 0, minor = 0, release = 0;
  call("H5get_libversion", &major, &minor, &release);
  return text(major, '.', minor, '.', release);
}

}  // namespace

void* find_symbol(const char* name) { return library() == nullptr ? nullptr : dlsym(library(), name); }

void* symbol(const char* name) {
  if (void* found = find_symbol(name)) return found;
  throw InputError(
      "reading it needs the HDF5 library, 1.10.5 or later. Install it, for example with `sudo apt-get "
      "install libhdf5-dev`.");
}

std::string last_failure() {
  const std::string stack = error_stack();
  const auto says = [&](const char* words) { return stack.find(words) != std::string::npos; };
  const std::string cause = stack.substr(0, stack.find('\n'));
  if (says("unable to lock")) {
    return "it is locked, as it is while another program has it open for writing. Close it there. On a file "
           "system that has no locks, set HDF5_USE_FILE_LOCKING=FALSE.";
  }
  if (says("already open for write")) {
    return "another program has it open for writing, or ended without closing it. Close it there, or run "
           "`h5clear -s` on it.";
  }
  if (says("signature not found")) return "it is not an HDF5 file";
  if (says("truncated file")) return "the file is truncated. Copy or make it again.";
  if (says("version")) {
    return text("its format is newer than the installed HDF5 library, ", version(), " (", cause,
                "). Write it without libver='latest', or install a newer library.");
  }
  if (says("external file") || says("external link")) {
    return text("it links to another file, which cannot be opened (", cause, "). Copy that file too.");
  }
  if (says("not found") || says("doesn't exist")) {
    return text("it links to something that is not there (", cause, ")");
  }
  return text("the HDF5 library cannot read it, so it may be damaged (", cause, ")");
}

}  // namespace fg::hdf5
