#include "train/cli/commands.h"

#include <iostream>

#include "data/faults.h"
#include "data/json.h"
#include "train/settings.h"

namespace fg::cli {

void print(const Arguments& arguments, const Json& object, const std::string& readable) {
  std::cout << (arguments.json ? dump(object) + '\n' : readable) << std::flush;
  if (!std::cout) throw Error("cannot write to standard output");
}

std::vector<std::string> assignments_with_seed(const Arguments& arguments) {
  std::vector<std::string> assignments = arguments.assignments;
  if (arguments.seed) assignments.push_back(text("seed=", *arguments.seed));
  return assignments;
}

void allow_only(const Arguments& arguments, const std::vector<std::string>& keys) {
  for (const std::string& assignment : arguments.assignments) {
    if (std::find(keys.begin(), keys.end(), key_of(assignment)) != keys.end()) continue;
    throw InputError("this command cannot change ", key_of(assignment), ". Its --set takes ",
                     some_of(keys, keys.size()), ".");
  }
}

void require_free_output(const Arguments& arguments) {
  if (arguments.out.empty()) return;
  const Path out = std::filesystem::absolute(arguments.out);
  if (std::filesystem::is_directory(out) || !std::filesystem::is_directory(out.parent_path())) {
    throw InputError("--out is ", in_quotes(arguments.out), "; it must name a file in a folder that exists");
  }
  if (std::filesystem::exists(out) && !arguments.overwrite) {
    throw InputError(arguments.out, " exists. Choose another name, or replace it with --overwrite.");
  }
}

std::string subset_to_score(const Arguments& arguments, const std::string& test_subset) {
  if (arguments.subset.empty() && test_subset == "none") {
    throw InputError("the run has no test subset. Name one with --subset.");
  }
  return arguments.subset.empty() ? test_subset : arguments.subset;
}

}  // namespace fg::cli
