#include <iomanip>

#include "autograd/gradcheck.h"
#include "train/cli/commands.h"
#include "train/hat/golden.h"
#include "train/pretrained/golden.h"
#include "train/sgear/golden.h"

namespace fg::cli {
namespace {

struct GoldenKind {
  TensorMap (*recompute)(const Safetensors&, Device);
  double tolerance;  // of each tensor's largest element
  double gate_slack =
      0;  // more, in absolute terms, for a gradient of one element: it is a sum that can nearly cancel
};

GoldenKind kind_of(const Safetensors& golden) {
  const Json config =
      golden.metadata.contains("config") ? parse_json(golden.note("config"), golden.path.string()) : Json();
  if (golden.arrays.contains("loss/total")) {
    return config.contains("path") ? GoldenKind{sgear::recompute_golden, 2e-5, 2e-6}
                                   : GoldenKind{hat::recompute_golden, 1e-4};
  }
  if (config.contains("backbone") || config.contains("encoder")) return {recompute_pretrained_golden, 1e-4};
  throw InputError(golden.path.string(), " is not the golden file of a model: it has no tensor loss/total");
}

struct Verdict {
  std::string name;
  CheckResult result;
  double tolerance = 1;
  double error() const { return result.worst * tolerance; }
};

// Worst first. A tensor that only one side has is a failure too.
std::vector<Verdict> compare_all(const TensorMap& ours, const Safetensors& golden, const GoldenKind& kind) {
  std::vector<Verdict> verdicts;
  for (const auto& [name, array] : golden.arrays) {
    if (name.starts_with("weight/") || name.starts_with("input/")) continue;
    const Tensor expected = array.to_tensor();
    const bool is_gate = name.starts_with("grad/") && expected.numel() == 1;
    const double tolerance =
        kind.tolerance + (is_gate ? kind.gate_slack / std::max(std::abs(expected.item()), 1e-30) : 0);
    verdicts.push_back({name,
                        ours.contains(name) ? compare(ours.at(name), expected, tolerance)
                                            : CheckResult{INFINITY, "the model has no such tensor"},
                        tolerance});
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
  const GoldenKind kind = kind_of(golden);
  const std::vector<Verdict> verdicts = compare_all(kind.recompute(golden, arguments.device), golden, kind);

  std::vector<std::string> failed;
  std::string lines = "The largest errors, as a share of each tensor's largest element:\n";
  for (size_t i = 0; i < verdicts.size(); ++i) {
    const auto& [name, result, tolerance] = verdicts[i];
    if (!result) failed.push_back(name);
    if (i >= (result ? 3 : 20)) continue;
    lines += text(std::scientific, std::setprecision(1), std::setw(10), verdicts[i].error(), "  ", name,
                  result ? "" : ": " + result.message, '\n');
  }
  lines += failed.empty()
               ? text("passed: all ", verdicts.size(), " tensors are within ")
               : text("FAILED: ", failed.size(), " of ", verdicts.size(), " tensors are not within ");
  print(arguments,
        {{"passed", failed.empty()},
         {"device", text(arguments.device)},
         {"tensors", verdicts.size()},
         {"tolerance", kind.tolerance},
         {"worst", {{"tensor", verdicts[0].name}, {"error", verdicts[0].error()}}},
         {"failed", failed}},
        text(lines, kind.tolerance, " of the golden values, on ", arguments.device, '\n'));
  return failed.empty() ? kSuccess : kFailure;
}

}  // namespace fg::cli
