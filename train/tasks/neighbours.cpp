#include "train/tasks/anticipation.h"

#include "autograd/ops.h"

namespace fg {
namespace {

using Neighbours = std::vector<std::vector<std::string>>;

// For each class, the `count` others whose prototypes have the largest cosine with its own.
Neighbours nearest_classes(const Tensor& prototypes, const std::vector<std::string>& names, int64_t count) {
  const NoGrad no_grad;
  const Tensor directions = normalize(prototypes, 2, 1e-8);
  const std::vector<double> ranked = top_k(linear(directions, directions), count + 1).values();
  Neighbours all(names.size());
  for (size_t i = 0; i < ranked.size(); ++i) {
    const size_t own = i / (count + 1), other = std::llround(ranked[i]);
    if (other != own && std::ssize(all[own]) < count) all[own].push_back(names[other]);
  }
  return all;
}

}  // namespace

Json compare_neighbours(const TensorMap& prototypes, const std::vector<std::string>& names, int64_t count) {
  const Tensor language = prototypes.contains("language") ? prototypes.at("language") : Tensor();
  const int64_t others = std::ssize(names) - 1;
  count = std::min(count, others);
  const Neighbours by_sight = nearest_classes(prototypes.at("visual"), names, count);
  const Neighbours by_words = language.defined() ? nearest_classes(language, names, count) : Neighbours();

  Json object = {{"top", count},
                 {"agreement", nullptr},
                 {"chance", static_cast<double>(count) / static_cast<double>(others)}};
  double total = 0;
  for (size_t k = 0; k < names.size(); ++k) {
    Json& entry = object["classes"].emplace_back(Json{{"class", names[k]}, {"visual", by_sight[k]}});
    if (!language.defined()) continue;
    const auto in_both = [&](const std::string& name) {
      return std::find(by_words[k].begin(), by_words[k].end(), name) != by_words[k].end();
    };
    const double shared =
        static_cast<double>(std::count_if(by_sight[k].begin(), by_sight[k].end(), in_both)) /
        static_cast<double>(count);
    entry.update({{"language", by_words[k]}, {"agreement", shared}});
    total += shared;
    object["agreement"] = total / static_cast<double>(names.size());
  }
  return object;
}

}  // namespace fg
