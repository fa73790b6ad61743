// nvcc's command line, sorted by who needs each part.
#pragma once

#include "engine/emu/emucc/compile.h"

namespace fg::emucc {

enum class Goal { program, objects, library, device_link, preprocess, dependencies, version, help };

struct Options {
  Goal goal = Goal::program;
  Compilation compilation;  // what all sources share
  std::string standard = "-std=gnu++17";
  std::string language;  // of -x, or else a file's ending decides
  Words inputs, link_flags;
  std::string output, output_folder;
  bool run = false;
  Words run_arguments;
};

// Throws InputError for a flag that is unknown, or that asks for what emucc cannot make.
Options parse_options(Words arguments);

// The parts of `list` between any of `separators`. Quotes and a backslash protect a separator.
Words split(const std::string& list, std::string_view separators);

}  // namespace fg::emucc
