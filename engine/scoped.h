// Gives a variable another value for as long as it lives. Every mode, such as NoGrad, is one of these.
#pragma once

#include <utility>

namespace fg::detail {

template <class T>
class Scoped {
 public:
  Scoped(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, std::move(value))) {}
  Scoped(const Scoped&) = delete;
  Scoped& operator=(const Scoped&) = delete;
  ~Scoped() { variable_ = std::move(outer_); }

 private:
  T& variable_;
  T outer_;
};

}  // namespace fg::detail
