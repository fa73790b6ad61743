// These programs see only the installed headers, and link only libforegrad.a. Together they use every name in
// docs/reference.md but those of trained runs, which tests/docs.py checks.
#pragma once

#include <foregrad/foregrad.h>

#include <cmath>
#include <iostream>

inline int failures = 0;

inline void expect_that(bool holds, const char* file, int line, const char* claim) {
  if (holds) return;
  std::cerr << file << ':' << line << ": this is false: " << claim << '\n';
  ++failures;
}
#define EXPECT(...) expect_that(static_cast<bool>(__VA_ARGS__), __FILE__, __LINE__, #__VA_ARGS__)

// Whether x has these elements, in row-major order.
inline bool is(const fg::Tensor& x, const std::vector<double>& expected) {
  return std::ranges::equal(x.values(), expected, [](double a, double b) { return std::abs(a - b) <= 1e-5; });
}

// Whether `action` throws an E whose message has these words.
template <class E, class Action>
bool throws(const char* words, const Action& action) {
  try {
    action();
  } catch (const E& error) {
    return std::string(error.what()).find(words) != std::string::npos;
  }
  return false;
}
