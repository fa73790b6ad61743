#include <iomanip>

#include "autograd/gradcheck.h"
#include "data/json.h"
#include "train/cli/commands.h"
#include "train/hat/golden.h"

namespace fg::cli {
namespace {

constexpr double kTolerance = 1e-4;  // of each tensor's largest element

struct Verdict {
  std::string name;
  CheckResult result;
};

// Worst first. A tensor that only one side has is a failure too.
std::vector<Verdict> compare_all(const TensorMap& ours, const Safetensors& golden) {
  std::vector<Verdict> verdicts;
  for (const auto& [name, array] : golden.arrays) {
    if (name.starts_with("weight/") || name.starts_with("input/")) continue;
    verdicts.push_back({name, ours.contains(name) ? compare(ours.at(name), array.to_tensor(), kTolerance)
                                                  : CheckResult{INFINITY, "the model has no such tensor"}});
  }
  for (const auto& [name, tensor] : ours) {
    if (!golden.arrays.contains(name)) verdicts.push_back({name, {INFINITY, "the file lacks this tensor"}});
  }
  std::stable_sort(verdicts.begin(), verdicts.end(),
                   [](const auto& a, const auto& b) { return a.result.worst > b.result.worst; });
  return verdicts;
}

}  // namespace

Status verify(const Arguments& arguments) {
  const Safetensors golden = read_safetensors(arguments.subject);
  if (!golden.arrays.contains("loss/total")) {
    throw InputError(arguments.subject, " is not the golden file of a model: it has no tensor loss/total");
  }
  const std::vector<Verdict> verdicts = compare_all(hat::recompute_golden(golden, arguments.device), golden);

  std::vector<std::string> failed;
  std::string lines = "The largest errors, as a share of each tensor's largest element:\n";
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const auto& [name, result] = verdicts[i];
    if (!result) failed.push_back(name);
    if (i >= (result ? 3 : 20)) continue;
    lines += text(std::scientific, std::setprecision(1), std::setw(10), result.worst * kTolerance, "  ", name,
                  result ? "" : ": " + result.message, '\n');
  }
  lines += failed.empty()
               ? text("passed: all ", verdicts.size(), " tensors are within ")
               : text("FAILED: ", failed.size(), " of ", verdicts.size(), " tensors are not within ");
  print(arguments,
        {{"passed", failed.empty()},
         {"device", text(arguments.device)},
         {"tensors", verdicts.size()},
         {"tolerance", kTolerance},
         {"worst", {{"tensor", verdicts[0].name}, {"error", verdicts[0].result.worst * kTolerance}}},
         {"failed", failed}},
        text(lines, kTolerance, " of the golden values, on ", arguments.device, '\n'));
  return failed.empty() ? kSuccess : kFailure;
}

}  // namespace fg::cli
