#include "train/sgear/neighbours.h"

#include "data/parse.h"
#include "data/stores/embeddings.h"
#include "data/terminal.h"
#include "train/cli/commands.h"

namespace fg::cli {

Status neighbours(const Arguments& arguments) {
  const RunFolder run(arguments.subject);
  const sgear::TrainedModel model = sgear::TrainedModel::load(run, sgear::RunConfig::read(run), Device::cpu);
  const Tensor language = arguments.prototypes.empty()
                              ? model.inputs.language
                              : read_embeddings(arguments.prototypes[0], model.config.classes);
  Json object = compare_neighbours(model, language, arguments.top);
  const auto percent = [](const Json& share) { return decimals(100 * share.get<double>(), 0) + '%'; };
  const auto listed = [&](const Json& names) { return printable(some_of(names, arguments.top)); };

  std::string lines;
  for (const Json& entry : std::exchange(object["classes"], Json::array())) {
    if (!arguments.label.empty() && folded(arguments.label) != folded(entry["class"])) continue;
    object["classes"].push_back(entry);
    lines += text(printable(entry["class"]), "\n  visual    ", listed(entry["visual"]), '\n');
    if (language.defined()) {
      lines += text("  language  ", listed(entry["language"]), "\n  in both   ", percent(entry["agreement"]),
                    '\n');
    }
  }
  if (lines.empty()) {
    throw InputError("the run has no class ", in_quotes(arguments.label), ". The nearest is ",
                     nearest(arguments.label, names_of(model.config.classes)), ".");
  }
  print(
      arguments, object,
      language.defined()
          ? text(lines, "\nOver all classes, ", percent(object["agreement"]), " of the ", object["top"],
                 " nearest are in both lists. Chance gives ", percent(object["chance"]), ".\n")
          : lines +
                "\nThe run has no language prototypes to compare with. Give some with --prototypes FILE.\n");
  return kSuccess;
}

}  // namespace fg::cli
