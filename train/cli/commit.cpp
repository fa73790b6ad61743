// This file is compiled by itself, so that a new commit rebuilds nothing else. The Makefile sets FG_COMMIT.
#include "train/cli/commit.h"

#ifndef FG_COMMIT
#define FG_COMMIT "unknown"
#endif

namespace fg::cli {

const char* commit_of_build() { return FG_COMMIT; }

}  // namespace fg::cli
