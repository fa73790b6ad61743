// The commands. main.cpp parses the line; each returns its exit status, or throws.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/files.h"
#include "data/json_fwd.h"
#include "engine/device.h"

namespace fg::cli {

enum Status { kSuccess = 0, kFailure = 1, kBadInput = 2 };

struct Arguments {
  Device device = Device::cpu;
  bool device_given = false, json = false, overwrite = false;
  std::optional<int64_t> seed;
  std::string subject;  // the word after the command: a model, a run, a file or a benchmark
  std::string annotations, features, predictions, out, resume, init, recipe, subset;
  std::vector<std::string> assignments;
  int64_t max_steps = INT64_MAX, batch = 128, iters = 10, warmup = 3;
};

// Writes a command's result to standard output, in the form that was asked for.
void print(const Arguments& arguments, const Json& object, const std::string& readable);

// The --set assignments, with --seed as one more.
std::vector<std::string> assignments_with_seed(const Arguments& arguments);

// Throws InputError if --set names any key but these.
void allow_only(const Arguments& arguments, const std::vector<std::string>& keys);

Status demo(const Arguments& arguments);
Status train(const Arguments& arguments);
Status eval(const Arguments& arguments);
Status score(const Arguments& arguments);
Status recipes(const Arguments& arguments);
Status verify(const Arguments& arguments);
Status selftest(const Arguments& arguments);
Status bench(const Arguments& arguments);

}  // namespace fg::cli
