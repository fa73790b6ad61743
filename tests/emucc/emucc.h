// Runs emucc as a user does. It lies beside the foregrad program.
#pragma once

#include "tests/train/program.h"

namespace fg {

inline Path build_folder() { return std::filesystem::absolute(program()).parent_path(); }

inline Outcome run_emucc(const Words& arguments) {
  return outcome_of(Words{build_folder() / "emucc"} + arguments);
}

}  // namespace fg
