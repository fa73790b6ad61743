// A schedule turns the epochs done so far, a fraction, into the factor for the learning rates.
#pragma once

#include <cmath>
#include <functional>
#include <numbers>

namespace fg {

using Schedule = std::function<double(double epochs_done)>;

inline Schedule step_decay(double every, double factor = 0.1) {
  return [=](double done) { return std::pow(factor, std::floor(done / every)); };
}

// Up from 0 in a straight line, then down to 0 along half a cosine.
inline Schedule warmup_cosine(double warmup, double total) {
  return [=](double done) {
    return done < warmup ? done / warmup
                         : (1 + std::cos(std::numbers::pi * (done - warmup) / (total - warmup))) / 2;
  };
}

}  // namespace fg
