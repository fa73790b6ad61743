// How readers tell the user what is wrong: everything in one pass, and nothing dropped in silence.
#pragma once

#include <string>
#include <vector>

#include "engine/error.h"

namespace fg {

// Prints a line on standard error.
void warn(const std::string& message);

// A user's text in quotes, cut short and with its control characters escaped.
std::string in_quotes(const std::string& value);

// "a, b, c and 4 more"
std::string some_of(const std::vector<std::string>& items, size_t limit = 3);

// "1 video", "2 videos"
std::string counted(int64_t count, const std::string& noun);

class Faults {
 public:
  template <class... Parts>
  void add(const Parts&... parts) {
    messages_.push_back(text(parts...));
  }

  // Runs `step`, and collects its InputError if it throws one.
  template <class Step>
  void attempt(const Step& step) {
    try {
      step();
    } catch (const InputError& error) {
      add(error.what());
    }
  }

  void throw_if_any() const;

 private:
  std::vector<std::string> messages_;
};

}  // namespace fg
