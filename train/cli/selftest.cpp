#include "train/checks/selftest.h"
#include "train/cli/command_line.h"

namespace fg::cli {

Status selftest(CommandLine& line) {
  std::string only;
  line.option("name", only, "NAME", "Run only the checks whose name contains this, such as softmax");
  line.parse();

  const std::vector<Device> devices = line.has("--device") ? std::vector{line.device} : available_devices();
  std::vector<Check> checks = selftest_checks(devices, line.seed.value_or(0));
  std::erase_if(checks, [&](const Check& check) { return check.name.find(only) == std::string::npos; });
  if (checks.empty()) throw InputError("no check has ", in_quotes(only), " in its name.");

  std::map<std::string, std::pair<int64_t, int64_t>> tallies;  // passed and run, by group
  std::vector<std::string> failures;
  {
    Progress progress(std::ssize(checks), "checks");
    for (const Check& check : checks) {
      const CheckResult result = check.run();
      tallies[check.group].first += result ? 1 : 0;
      tallies[check.group].second += 1;
      if (!result) failures.push_back(text(check.group, ", ", check.name, ": ", result.message));
      progress.advance(1, check.group);
    }
  }

  std::string lines;
  Json groups;
  for (const auto& [group, tally] : tallies) {
    lines += text(tally.first, " of ", tally.second, "  ", group, '\n');
    groups[group] = {{"passed", tally.first}, {"run", tally.second}};
  }
  for (const std::string& failure : failures) lines += "FAILED " + failure + '\n';
  line.print(
      {{"passed", failures.empty()}, {"checks", checks.size()}, {"groups", groups}, {"failed", failures}},
      text(lines, checks.size() - failures.size(), " passed, ", failures.size(), " failed\n"));
  return failures.empty() ? kSuccess : kFailure;
}

}  // namespace fg::cli
