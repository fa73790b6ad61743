// What `bench` times: the papers' full-size models on random data,
// through the code that `train` and `eval` run.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/device.h"

namespace fg {

struct Workload {
  int64_t batch, parameters;
  std::string unit;  // what a batch counts
  std::function<void()> run;
  int64_t period = 1;  // runs after which the work repeats
};

// A `batch` of 0 is the case's own. `assignments` change the model's settings.
Workload make_workload(const std::string& name, int64_t batch, const std::vector<std::string>& assignments,
                       Device device);

}  // namespace fg
