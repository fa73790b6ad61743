// How a run was made: "commands" in config.json has an entry for each command that trained it.
#pragma once

#include "train/run/run_folder.h"

namespace fg {

struct Invocation {
  std::string version, commit;
  std::vector<std::string> arguments;  // after the program's name
};
inline Invocation this_invocation;  // main() fills it in

// Adds this command's entry. It goes on from `steps_done`.
void record_command(const RunFolder& run, Device device, int64_t steps_done);

// "--out=/home/me/run" as "--out=.../run". A URL is cut likewise, and loses its password and its query.
std::string without_folders(const std::string& argument);

}  // namespace fg
