// The norm of a step's whole gradient. The optimiser's kernels read every gradient anyway, so they also sum
// its squares, and the norm costs no second pass over memory.
#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "engine/tensor.h"

namespace fg {

class GradientNorm {
 public:
  // One number from each launch. That of a GPU is left there, so that the host need not wait.
  void add(const Tensor& sum_of_squares) {
    if (on_host(sum_of_squares.device())) {
      known_ = known_.value_or(0) + sum_of_squares.item();
    } else {
      pending_.push_back(sum_of_squares);
    }
  }

  // Waits for a GPU. There is none if no kernel has updated a weight.
  std::optional<double> get() const {
    if (!known_ && pending_.empty()) return {};
    double total = known_.value_or(0);
    for (const Tensor& one : pending_) total += one.item();
    return std::sqrt(total);
  }

 private:
  std::optional<double> known_;
  std::vector<Tensor> pending_;
};

// If set, this thread's calls of kernels::adam and kernels::sgd add to it.
inline thread_local GradientNorm* gathered_norm = nullptr;

}  // namespace fg
