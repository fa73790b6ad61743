// What the tests share. They run from the top of the repository.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "autograd/gradcheck.h"
#include "autograd/ops.h"
#include "data/files.h"
#include "engine/random.h"

namespace fg {

using Values = std::vector<double>;

testing::AssertionResult passes(const CheckResult& result);
testing::AssertionResult near(const Tensor& actual, const Values& expected, double tolerance = 1e-6);
testing::AssertionResult contains(const std::string& whole, const std::string& part);

// What code that ignores strides would read. It may lie past the end of a broadcast tensor.
Tensor as_if_contiguous(const Tensor& x);

inline constexpr const char* kNothingThrown = "nothing was thrown";

// The message of the E that `action` throws.
template <class E = InputError, class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const E& error) {
    return error.what();
  }
  return kNothingThrown;
}

// The seed of the property tests: FOREGRAD_SEED, or 0.
uint64_t test_seed();

// Whether FOREGRAD_THOROUGH is set, which asks for many seeds.
bool is_thorough();

class Dice {
 public:
  int64_t operator()(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }

 private:
  std::mt19937_64 engine_{test_seed()};
};

// A folder that lasts as long as this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string operator/(const std::string& name) const { return path_ / name; }
  std::string write(const std::string& name, const std::string& content) const;

 private:
  Path path_;
};

std::string content_of(const Path& file);

// Real annotations and features belong to others and are not in this repository.
inline const Path kOutsideData = "../shared";
#define SKIP_WITHOUT_OUTSIDE_DATA() \
  if (!std::filesystem::exists(kOutsideData / "data")) GTEST_SKIP() << "needs real data in " << kOutsideData

}  // namespace fg
