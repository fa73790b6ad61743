#pragma once

#include "data/json.h"

namespace fg {

// A result in both forms that a command prints: the object of --json, and the lines for reading.
struct Printout {
  void add(const Printout& more) {
    if (!more.object.is_null()) object.update(more.object);
    lines += more.lines;
  }

  Json object = {};
  std::string lines = {};
};

}  // namespace fg
