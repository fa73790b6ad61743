// Ours: a hidden Markov model of the order of actions. It follows a new video along the label sequences of
// the training videos, so it knows what came next there after the same history.
#pragma once

#include "data/safetensors.h"
#include "train/inputs/rows.h"

namespace fg::sgear {

// For K classes, the kind of a step is k while action k is under way, K + k after it, and 2 K before any.
// min(kind, K) is its class, where K is the background. A step that is not labelled has -1.
std::vector<int64_t> step_kinds(const Dataset& data, size_t video, const std::vector<ActionClass>& classes);

// The hidden states. The training videos, one after another, are cut into pieces of steps of one kind.
struct ActionOrder {
  ActionOrder() = default;
  ActionOrder(const Dataset& data, const std::vector<ActionClass>& classes, double tau_a);
  ActionOrder(const Safetensors& inputs, int64_t num_classes);  // throws InputError if they do not fit

  TensorMap tensors() const;
  bool empty() const { return kinds.empty(); }

  int64_t num_classes = 0;
  std::vector<int64_t> kinds, steps;                // of each piece
  std::vector<int64_t> onset_pieces, onset_labels;  // of each action: the piece that lies tau_a before it
};

// The forward algorithm, on one video.
class OrderFilter {
 public:
  OrderFilter(const ActionOrder& order, double pace);  // `pace` is an action's time in steps

  // Takes the logits [K + 1] of the next step's class, and gives the log-probability [K] of each action that
  // may start tau_a later.
  std::vector<double> add(const std::vector<double>& logits);

 private:
  void advance();
  void observe(const std::vector<double>& logits);
  std::vector<double> forecast() const;
  std::vector<double> shared_by_kind(std::vector<double> values) const;
  std::vector<double> leaving() const;

  const ActionOrder& order_;
  double temper_;
  std::vector<double> pieces_of_kind_, log_prior_;  // [2 K + 1], [K + 1]
  std::vector<double> lengths_, belief_;            // of each piece
};

}  // namespace fg::sgear
