#include "train/tasks/trained_model.h"

#include "train/cli/command_line.h"

namespace fg::cli {

Status report(CommandLine& line) {
  Path folder, out;
  DataPlaces moved;
  std::string subset;
  line.run_option(folder);
  line.data_options(moved, /*videos_with_features=*/true);
  line.option("--subset", subset, "NAME", "The subset to show [the run's test_subset]");
  line.out_option(out, "The page [RUN/report.html]");
  line.parse();

  const RunFolder run(folder);
  if (out.empty()) out = run.report();
  const Printout baseline = write_report(run, moved, subset, out, line.device);
  line.print({{"report", out.string()}, {"baseline", baseline.object}},
             text(baseline.lines, "\nWrote ", out, ". Open it in a browser.\n"));
  return kSuccess;
}

}  // namespace fg::cli
