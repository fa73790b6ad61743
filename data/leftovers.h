// Partial files, which must not outlive this process.
#pragma once

#include "data/files.h"

namespace fg {

// From now on Ctrl-C, SIGTERM and the like remove the file of each living Leftover before they end the
// process. A signal runs no destructor, so nothing else would.
void clear_leftovers_on_signals();

class Leftover {
 public:
  explicit Leftover(const Path& file_or_empty_folder);
  Leftover(const Leftover&) = delete;
  Leftover& operator=(const Leftover&) = delete;
  ~Leftover();

 private:
  size_t slot_;
};

}  // namespace fg
