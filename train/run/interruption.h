// While one lives, Ctrl-C, SIGTERM and SIGUSR1 (which mpirun passes on) do not end the process, but ask it to
// stop. A second Ctrl-C does end it.
#pragma once

#include <csignal>

#include "engine/ranks.h"

namespace fg {

class Interruption {
 public:
  Interruption() {
    for (size_t i = 0; i < std::size(kSignals); ++i) {
      before_[i] = std::signal(kSignals[i], [](int number) {
        received_ = number;
        std::signal(SIGINT, before_[0]);
      });
    }
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() {
    for (size_t i = 0; i < std::size(kSignals); ++i) std::signal(kSignals[i], before_[i]);
  }

  static int received() { return received_; }  // the signal's number, or 0

  // Whether any rank has received one. They all stop after the same step.
  static bool anywhere() {
    const auto number = static_cast<int>(ranks::largest(received_));
    if (number != 0) received_ = number;
    return number != 0;
  }

 private:
  static constexpr int kSignals[] = {SIGINT, SIGTERM, SIGUSR1};
  static inline volatile std::sig_atomic_t received_ = 0;
  static inline void (*before_[std::size(kSignals)])(int);
};

}  // namespace fg
