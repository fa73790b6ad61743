
#include "data/parse.h"
#include "data/stores/features.h"
#include "train/cli/command_line.h"

namespace fg::cli {

Status neighbours(CommandLine& line) {
  Path folder, language_file;
  std::string label;
  int64_t top = 5;
  line.run_option(folder);
  line.option("--class", label, "NAME", "Only this class");
  line.option("--top", top, 1, 1000, "Neighbours of a class [5]");
  line.option("--prototypes", language_file, "FILE", "Language prototypes [the run's]");
  line.parse();

  const RunFolder run(folder);
  const std::unique_ptr<Model> model = read_model(run);
  model->load(run, Device::cpu);
  TensorMap prototypes = model->prototypes();
  if (prototypes.empty()) {
    throw InputError(folder, " is a run of ", model->kind.name, ", which has no prototypes");
  }
  if (!language_file.empty()) prototypes["language"] = read_embeddings(language_file, model->classes);
  const bool has_language = prototypes.contains("language");
  Json object = compare_neighbours(prototypes, names_of(model->classes), top);
  const auto percent = [](const Json& share) { return decimals(100 * share.get<double>(), 0) + '%'; };
  const auto listed = [&](const Json& names) { return printable(some_of(names, top)); };

  std::string lines;
  for (const Json& entry : std::exchange(object["classes"], Json::array())) {
    if (!label.empty() && folded(label) != folded(entry["class"])) continue;
    object["classes"].push_back(entry);
    lines += text(printable(entry["class"]), "\n  visual    ", listed(entry["visual"]), '\n');
    if (has_language) {
      lines += text("  language  ", listed(entry["language"]), "\n  in both   ", percent(entry["agreement"]),
                    '\n');
    }
  }
  if (lines.empty()) {
    throw InputError("the run has no class ", in_quotes(label), ". The nearest is ",
                     nearest(label, names_of(model->classes)), ".");
  }
  line.print(
      object,
      has_language
          ? text(lines, "\nOver all classes, ", percent(object["agreement"]), " of the ", object["top"],
                 " nearest are in both lists. Chance gives ", percent(object["chance"]), ".\n")
          : lines +
                "\nThe run has no language prototypes to compare with. Give some with --prototypes FILE.\n");
  return kSuccess;
}

}  // namespace fg::cli
