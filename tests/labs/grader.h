// A lab is a list of tasks. Each runs in a process of its own, and passes if it returns.
#pragma once

#include <cmath>

#include "autograd/gradcheck.h"
#include "autograd/ops.h"
#include "engine/random.h"
#include "layers/transformer.h"
#include "train/optimizer.h"

namespace fg::lab {

struct Task {
  const char* name;
  int points;
  void (*check)();
  const char* advice;  // shown with any failure
};

struct Lab {
  explicit Lab(std::vector<Task> tasks);
};

using Values = std::vector<double>;
inline constexpr Options kExact{DType::float64, Device::reference}, kEmu{DType::float32, Device::emu};

// Fails the task with this hint, unless `holds`.
template <class... Parts>
void require(bool holds, const Parts&... hint) {
  if (!holds) throw Error(hint...);
}
void require_close(const Tensor& actual, const Tensor& expected, const std::string& what,
                   double tolerance = 1e-5);
bool close(double a, double b, double tolerance = 1e-9);

template <class Action>
bool refuses(const Action& action) {
  try {
    action();
  } catch (const ShapeError&) {
    return true;
  }
  return false;
}

// These follow the run's seed.
int64_t roll(int64_t low, int64_t high);
double draw(double low, double high);

// The gradients of f's inputs, when its output's is dy.
Grads gradients_of(const TensorFunction& f, Args inputs, const Tensor& dy);

// Trains `model` on a loss, and prints the loss as it falls.
void fit(const Module& model, int steps, double lr, const std::function<Tensor()>& loss);
Tensor one_hot(const Values& labels, int64_t classes, Options options);
void require_accuracy(const Tensor& logits, const Values& labels, double least);

// Points of a disc, and of a ring around it. No straight line parts them.
struct Rings {
  explicit Rings(Options options);
  Tensor points;  // [64, 2]
  Values labels;
};
void train_on_rings(Options options);

}  // namespace fg::lab
