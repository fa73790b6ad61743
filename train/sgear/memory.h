// Ours: what S-GEAR keeps of all the rows before its window. docs/sgear.md gives the reasons.
#pragma once

#include "models/sgear/network.h"
#include "train/linear/regression.h"

namespace fg::sgear {

inline constexpr int64_t kMostOrderedClasses = 300;  // a step costs 4 K^2 multiplications

// A hidden Markov model of the order of actions, which is counted from the training labels. For K classes it
// has S = 2 K + 1 states: action k is under way (k), it is the last that ended (K + k), or none has begun.
struct ActionOrder {
  ActionOrder() = default;
  explicit ActionOrder(int64_t classes);  // all zero, to be loaded
  ActionOrder(const Dataset& data, const std::vector<ActionClass>& classes, double tau_a);

  TensorMap tensors() const;

  Tensor transitions;  // [S, S]: the chance of each state at the next step
  Tensor onsets;       // [S, K]: the chance that each action starts tau_a later
  Tensor log_prior;    // [K + 1]: of each class of step. The last is the background
};

// The state of each step of video i, or -1 where it is not labelled. min(state, K) is the step's class.
std::vector<int64_t> order_states(const Dataset& data, size_t i, const std::vector<ActionClass>& classes);

// What is known at one step.
struct Recollection {
  Tensor means;     // [1, 4 D]: the row, and three running means
  Tensor expected;  // [1, K]: the log-probability of each coming action, by the order of actions alone
};

// Follows one video.
class Memory {
 public:
  // With an empty `order`, nothing is expected.
  Memory(const Network& network, const Standardizer& standardizer, ActionOrder order, const Clock& clock);

  Recollection add(const std::vector<float>& row);

 private:
  RowMemory means_;
  ActionOrder order_;
  double temper_;
  Tensor weight_, bias_;  // the network's classifier of single steps, on the CPU
  Tensor belief_;         // [1, S]
};

}  // namespace fg::sgear
