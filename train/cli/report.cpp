#include "train/report/report.h"

#include "train/cli/commands.h"

namespace fg::cli {

Status report(const Arguments& arguments) {
  const RunFolder run(arguments.subject);
  require_free_output(arguments);
  const Path out = arguments.out.empty() ? run.report() : Path(arguments.out);
  write_report(run, places_in(arguments), arguments.subset, out, arguments.device);
  print(arguments, {{"report", out.string()}}, text("Wrote ", out.string(), ". Open it in a browser.\n"));
  return kSuccess;
}

}  // namespace fg::cli
