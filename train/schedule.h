// A schedule turns the epochs done so far, a fraction, into the factor for the learning rates.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numbers>

#include "engine/error.h"

namespace fg {

using Schedule = std::function<double(double epochs_done)>;

inline Schedule step_decay(double every, double factor = 0.1) {
  if (!(every > 0)) throw Error("step_decay: the epochs between decays must be above 0, not ", every);
  constexpr double kRounding = 1e-9;  // 0.3 / 0.1 is just under 3
  return [=](double done) { return std::pow(factor, std::floor(done / every + kRounding)); };
}

// Up from 0 in a straight line over U batches, then down to 0 along half a cosine over the other C. As in
// S-GEAR's code, the cosine starts from the last batch of the warm-up, so its height is (U - 1) / U.
inline Schedule warmup_cosine(double warmup_epochs, double epochs, int64_t batches_per_epoch) {
  if (batches_per_epoch < 1) {
    throw Error("warmup_cosine: an epoch needs a batch, and has ", batches_per_epoch);
  }
  const auto in_batches = [=](double count) {
    return std::round(count * static_cast<double>(batches_per_epoch));
  };
  const double up = in_batches(warmup_epochs);
  const double down = std::max(in_batches(epochs) - up, 1.0);
  const double top = std::max(up - 1, 0.0);
  return [=](double done) -> double {
    const double batch = in_batches(done);
    // <lab 8 schedule>
    if (up > 1 && batch < up) return batch / up;
    const double height = up > 1 ? top / up : 1;
    return height * (1 + std::cos(std::numbers::pi * std::min((batch - top) / down, 1.0))) / 2;
    // </lab>
  };
}

}  // namespace fg
