// What keeps a write from harming anything else. replace_file, in files.h, does the writing.
#pragma once

#include "data/files.h"

namespace fg {

// While one lives, its file may not be read under any name, since it is about to be replaced.
class Output {
 public:
  explicit Output(const Path& file);
  Output(Output&&) = delete;
  ~Output();

 private:
  Path file_;
};

// Throws InputError if `input` is an Output. Whatever reads a user's file calls it, as map_file does.
void require_not_output(const Path& input);

// Keeps other processes of foregrad from writing in a folder while it lives.
// If one is, it `waits` for that one, or else throws InputError.
class FolderLock {
 public:
  explicit FolderLock(const Path& folder, bool waits = false);

 private:
  std::shared_ptr<void> folder_;
};

// When `file` is next written, it takes the mode and the group that `earlier` has now.
void inherit_mode(const Path& file, const Path& earlier);

// From now on Ctrl-C, SIGTERM and the like remove the partial file of each living Leftover before they end
// the process. A signal runs no destructor, so nothing else would.
void clear_leftovers_on_signals();

class Leftover {
 public:
  explicit Leftover(const Path& file_or_empty_folder);
  Leftover(Leftover&&) = delete;
  ~Leftover();

 private:
  size_t slot_;
};

}  // namespace fg
