// Every parser of ours, for the mutation tests and for libFuzzer.
// Each must accept its input or throw InputError.
#pragma once

#include <vector>

#include "data/files.h"

namespace fg {

struct Parser {
  std::string seed;  // in tests/fuzz/seeds
  std::string file;  // where it reads its input, under a scratch folder
  std::function<void(const Path& file)> parse;
};

const std::vector<Parser>& parsers();

// Whether it accepts `content`.
bool accepts(const Parser& parser, std::string_view content, const Path& scratch);

}  // namespace fg
