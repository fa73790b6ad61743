#include <iomanip>

#include "train/cli/command_line.h"
#include "train/pretrained/pretrained.h"

namespace fg::cli {
namespace {

GoldenKind kind_of(const Safetensors& golden) {
  const Json config =
      golden.metadata.contains("config") ? parse_json(golden.note("config"), golden.path.string()) : Json();
  std::vector<GoldenKind> kinds = {{"backbone", recompute_pretrained_golden, 1e-4},
                                   {"encoder", recompute_pretrained_golden, 1e-4}};
  for (const ModelKind& model : models()) {
    if (model.golden && golden.arrays.contains("loss/total")) kinds.insert(kinds.begin(), *model.golden);
  }
  for (const GoldenKind& kind : kinds) {
    if (config.contains(kind.key)) return kind;
  }
  throw InputError(golden.path,
                   " is not the golden file of a model: it has no tensor loss/total, or no model's config");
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
    const bool is_scalar = name.starts_with("grad/") && expected.numel() == 1;
    const double tolerance =
        kind.tolerance + (is_scalar ? kind.scalar_slack / std::max(std::abs(expected.item()), 1e-30) : 0);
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

Status verify(CommandLine& line) {
  Path file;
  line.option("golden", file, "FILE", "One of those in tests/golden");
  line.require({"golden"});
  line.parse();

  const Safetensors golden = read_safetensors(file);
  const GoldenKind kind = kind_of(golden);
  const std::vector<Verdict> verdicts = compare_all(kind.recompute(golden, line.device), golden, kind);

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
  line.print({{"passed", failed.empty()},
              {"device", text(line.device)},
              {"tensors", verdicts.size()},
              {"tolerance", kind.tolerance},
              {"worst", {{"tensor", verdicts[0].name}, {"error", verdicts[0].error()}}},
              {"failed", failed}},
             text(lines, kind.tolerance, " of the golden values, on ", line.device, '\n'));
  return failed.empty() ? kSuccess : kFailure;
}

}  // namespace fg::cli
