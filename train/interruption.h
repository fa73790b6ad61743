// While one lives, Ctrl-C and SIGTERM do not end the process, but ask it to stop. A second Ctrl-C does end
// it.
#pragma once

#include <csignal>

namespace fg {

class Interruption {
 public:
  Interruption() {
    for (size_t i = 0; i < 2; ++i) {
      before_[i] = std::signal(kSignals[i], [](int number) {
        received_ = number;
        std::signal(SIGINT, SIG_DFL);
      });
    }
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() {
    for (size_t i = 0; i < 2; ++i) std::signal(kSignals[i], before_[i]);
  }

  static int received() { return received_; }  // the signal's number, or 0

 private:
  static constexpr int kSignals[] = {SIGINT, SIGTERM};
  static inline volatile std::sig_atomic_t received_ = 0;
  void (*before_[2])(int);
};

}  // namespace fg
