// How readers tell the user what is wrong: everything in one pass, and nothing dropped in silence.
#pragma once

#include <iostream>
#include <string>
#include <vector>

#include "data/lists.h"
#include "engine/error.h"

namespace fg {

// Prints a line on standard error.
template <class... Parts>
void warn(const Parts&... parts) {
  std::cerr << text("warning: ", parts..., '\n');
}

// A user's text in quotes, cut short and with its control characters escaped.
std::string in_quotes(const std::string& value);

// "a, b, c and 4 more"
std::string some_of(const std::vector<std::string>& items, size_t limit = 3);

template <class Names>
std::string some_quoted(const Names& names, size_t limit = 3) {
  return some_of(transformed(names, in_quotes), limit);
}

// "1 video", "2 videos"
std::string counted(int64_t count, const std::string& noun);

// Returns what `step` does. If that throws InputError, `place` is put before the message.
template <class Step>
auto with_place(const std::string& place, const Step& step) {
  try {
    return step();
  } catch (const InputError& error) {
    throw InputError(place, ": ", error.what());
  }
}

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

// With *** for the password in each URL, and for parameters such as ?token=.
std::string without_passwords(const std::string& message);

// Each control character as an escape of JSON's, such as \u001b, so that JSON keeps its meaning.
// A byte that is no UTF-8 becomes \x9b or the like.
std::string printable(const std::string& word);

// The same with the line breaks kept, and without passwords.
std::string safe_to_print(const std::string& message);

// From now on, all that is written to std::cout and std::cerr passes through safe_to_print.
void guard_standard_streams();

}  // namespace fg
