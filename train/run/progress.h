// Progress on standard error. A terminal gets one line that is redrawn, and a file a line every ten seconds.
#pragma once

#include <chrono>
#include <string>

namespace fg {

class Stopwatch {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

std::string decimals(double value, int places);
std::string with_commas(int64_t value);
std::string as_duration(double seconds);  // "12 s", "3 min 05 s", "2 h 10 min"
std::string as_bytes(double bytes);       // "12 MiB", "3.4 GiB"

class Progress {
 public:
  Progress(int64_t total, std::string unit) : total_(total), unit_(std::move(unit)) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Prints `status`, the rate and the time left, if that is due. A line that `stays` is always printed.
  void advance(int64_t amount, const std::string& status, bool stays = false);

 private:
  Stopwatch watch_;
  int64_t total_, done_ = 0;
  std::string unit_;
  double last_shown_ = 0;
};

}  // namespace fg
