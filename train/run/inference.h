// While one lives, nothing is recorded on the tape, and each weight is packed for its products only once.
#pragma once

#include "autograd/tape.h"

namespace fg {

struct Inference {
  NoGrad no_grad;
};

}  // namespace fg
