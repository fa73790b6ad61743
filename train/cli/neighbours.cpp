// The paper's measure of semantics: do the classes that look alike also read alike?
#include "data/embeddings.h"
#include "data/parse.h"
#include "train/cli/commands.h"
#include "train/progress.h"
#include "train/sgear/run.h"

namespace fg::cli {
namespace {

using Neighbours = std::vector<std::vector<std::string>>;

// For each class, the `count` others whose prototypes have the largest cosine with its own.
Neighbours nearest_classes(const Tensor& prototypes, const std::vector<std::string>& names, int64_t count) {
  const NoGrad no_grad;
  const std::vector<double> ranked = top_k(sgear::cosine(prototypes, prototypes), count + 1).values();
  Neighbours all(names.size());
  for (size_t i = 0; i < ranked.size(); ++i) {
    const size_t own = i / (count + 1), other = std::llround(ranked[i]);
    if (other != own && std::ssize(all[own]) < count) all[own].push_back(names[other]);
  }
  return all;
}

double shared_part(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  const auto in_b = [&](const std::string& name) { return std::find(b.begin(), b.end(), name) != b.end(); };
  return static_cast<double>(std::count_if(a.begin(), a.end(), in_b)) / static_cast<double>(a.size());
}

}  // namespace

Status neighbours(const Arguments& arguments) {
  const RunFolder run(arguments.subject);
  const sgear::TrainedModel model = sgear::TrainedModel::load(run, sgear::RunConfig::read(run), Device::cpu);
  const Tensor language = arguments.prototypes.empty()
                              ? model.inputs.language
                              : read_embeddings(arguments.prototypes[0], model.config.classes);
  std::vector<std::string> names;
  for (const ActionClass& action : model.config.classes) names.push_back(action.name);
  const int64_t others = std::ssize(names) - 1, count = std::min(arguments.top, others);
  const Neighbours by_sight = nearest_classes(model.network.prototypes, names, count);
  const Neighbours by_words = language.defined() ? nearest_classes(language, names, count) : Neighbours();

  Json object = {{"top", count},
                 {"agreement", nullptr},
                 {"chance", static_cast<double>(count) / static_cast<double>(others)},
                 {"classes", Json::array()}};
  std::string lines;
  double agreement = 0;
  for (size_t k = 0; k < names.size(); ++k) {
    Json entry = {{"class", names[k]}, {"visual", by_sight[k]}};
    std::string block = text(names[k], "\n  visual    ", some_of(by_sight[k], count), '\n');
    if (language.defined()) {
      const double shared = shared_part(by_sight[k], by_words[k]);
      object["agreement"] = agreement += shared / static_cast<double>(names.size());
      entry.update({{"language", by_words[k]}, {"agreement", shared}});
      block += text("  language  ", some_of(by_words[k], count), "\n  in both   ", decimals(100 * shared, 0),
                    "%\n");
    }
    if (!arguments.label.empty() && folded(arguments.label) != folded(names[k])) continue;
    object["classes"].push_back(entry);
    lines += block;
  }
  if (lines.empty()) {
    throw InputError("the run has no class ", in_quotes(arguments.label), ". The nearest is ",
                     nearest(arguments.label, names), ".");
  }
  print(
      arguments, object,
      language.defined()
          ? text(lines, "\nOver all classes, ", decimals(100 * agreement, 1), "% of the ", count,
                 " nearest are in both lists. Chance gives ",
                 decimals(100 * object["chance"].get<double>(), 1), "%.\n")
          : lines +
                "\nThe run has no language prototypes to compare with. Give some with --prototypes FILE.\n");
  return kSuccess;
}

}  // namespace fg::cli
