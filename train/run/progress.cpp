#include "train/run/progress.h"

#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <iomanip>
#include <iostream>

#include "engine/ranks.h"

namespace fg {
namespace {

bool on_terminal() { return isatty(STDERR_FILENO) != 0; }

// Past std::cerr, which would escape it.
void erase_line() {
  if (on_terminal() && ranks::leads()) std::fputs("\r\33[K", stderr);
}

}  // namespace

std::string decimals(double value, int places) { return text(std::fixed, std::setprecision(places), value); }

std::string with_commas(int64_t value) {
  std::string digits = text(value);
  for (int64_t place = std::ssize(digits) - 3; place > (value < 0); place -= 3) digits.insert(place, 1, ',');
  return digits;
}

std::string as_duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  const auto padded = [](int64_t value) { return text(std::setfill('0'), std::setw(2), value); };
  if (whole < 60) return text(whole, " s");
  if (whole < 3600) return text(whole / 60, " min ", padded(whole % 60), " s");
  return text(whole / 3600, " h ", padded(whole / 60 % 60), " min");
}

std::string as_bytes(double bytes) {
  return bytes < 0x1p30 ? decimals(std::ceil(bytes / 0x1p20), 0) + " MiB"
                        : decimals(bytes / 0x1p30, 1) + " GiB";
}

Progress::~Progress() { erase_line(); }

void Progress::advance(int64_t amount, const std::string& status, bool stays) {
  done_ += amount;
  const double now = watch_.seconds(), rate = static_cast<double>(done_) / now;
  if (!stays && now - last_shown_ < (on_terminal() ? 0.2 : 10)) return;
  last_shown_ = now;
  erase_line();
  std::cerr << text(status, "  ", rate < 100 ? decimals(rate, 1) : with_commas(std::llround(rate)), ' ',
                    unit_, "/s  ", as_duration(static_cast<double>(total_ - done_) / rate), " left",
                    stays || !on_terminal() ? "\n" : "");
}

}  // namespace fg
