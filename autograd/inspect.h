// Two aids for learning and debugging.
#pragma once

#include "autograd/tape.h"

namespace fg {

// The tape behind y, for Graphviz: `dot -Tsvg`. Call it before backward, which takes the tape apart.
// Tensors in `names`, such as a module's parameters(), appear under their names.
std::string draw_tape(const Tensor& y, const TensorMap& names = {});

// While one lives, the first op on this thread that gives a NaN, forward or backward, throws an Error that
// names it. Every result is read, so all runs slowly.
class FindNan : detail::Scoped<bool> {
 public:
  FindNan();
  static bool active();
};

}  // namespace fg
