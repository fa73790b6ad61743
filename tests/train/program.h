// Runs the foregrad program as a user does. FOREGRAD names it.
#pragma once

#include "data/json.h"
#include "tests/support.h"

namespace fg {

using Words = std::vector<std::string>;
Words operator+(Words words, const Words& more);
Words sets(const Words& assignments);  // each after --set

struct Outcome {
  int status;
  std::string out, err;
};
std::string program();
bool is_installed(const std::string& name);
Outcome piped_from(const Words& source, const Words& arguments);  // `source` is a program and one argument
Outcome outcome_of(const Words& command);
Outcome foregrad(const Words& arguments, const Words& environment = {});  // each is NAME=VALUE

// What it prints with --json. Throws if it fails.
Json result_of(const Words& arguments);

// Status 2, nothing on standard output, and `cause` in the message.
testing::AssertionResult refused(const Words& arguments, const std::string& cause);

std::vector<Json> log_of(const Path& run);

// The content of a run's file. From log.jsonl it leaves out the seconds, which no other run repeats.
std::string repeatable_content(const Path& file);

}  // namespace fg
