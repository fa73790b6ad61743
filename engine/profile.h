// Where the time goes: each kernel's calls, time, arithmetic and memory traffic.
#pragma once

#include <chrono>
#include <map>
#include <string>

#include "engine/tensor.h"

namespace fg {

struct KernelCost {
  int64_t calls = 0;
  double seconds = 0;
  double flops = 0;  // of matrix products, at 2 a multiply-add
  double bytes = 0;  // of its arguments and results, each counted once
};

using KernelCosts = std::map<std::string, KernelCost>;

// While one lives, this thread's kernels are timed. It waits for a GPU after each, which slows that down.
class Profile {
 public:
  Profile();
  const KernelCosts& costs() const { return costs_; }

  std::string table() const;  // the slowest first

 private:
  KernelCosts costs_;
  detail::Scoped<KernelCosts*> in_use_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

// Tells a living Profile what a kernel's arguments do not show: its arithmetic, and tensors inside a struct.
void count_work(const char* kernel, double flops, double bytes = 0);
double bytes_of(const Tensor& x);

}  // namespace fg
