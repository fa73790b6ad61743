#include "train/tasks/anticipation.h"

#include "autograd/ops.h"
#include "train/run/run_folder.h"

namespace fg {
namespace {

// [K, parts]: 1 where the action has that verb, or that noun.
Tensor membership(const std::vector<ActionClass>& classes, int64_t ActionClass::*part) {
  int64_t parts = 0;
  for (const ActionClass& action : classes) parts = std::max(parts, action.*part + 1);
  Tensor table = zeros({std::ssize(classes), parts});
  for (int64_t k = 0; k < std::ssize(classes); ++k) {
    table.mutable_data<float>()[k * parts + classes[k].*part] = 1;
  }
  return table;
}

}  // namespace

SampleLogits SampleLogits::read(const Path& path, int64_t num_classes) {
  const Safetensors file = read_safetensors(path);
  SampleLogits result;
  try {
    result.tau_a = parse_json(file.note("tau_a"), path.string());
    for (const Json& sample : parse_json(file.note("samples"), path.string())) {
      result.samples.push_back({sample.at(0), sample.at(1)});
    }
  } catch (const Json::exception& error) {
    throw InputError(path, " is damaged: ", error.what());
  }
  result.logits = zeros({std::ssize(result.samples), num_classes});
  load_state(file, "", {{"logits", result.logits}});
  return result;
}

void SampleLogits::write(const Path& path) const {
  Json list = Json::array();
  for (const auto& [id, start] : samples) list.push_back(Json::array({id, start}));
  write_safetensors(path, {{"logits", logits}}, {{"tau_a", dump(tau_a)}, {"samples", dump(list)}});
}

ActionScores fuse_scores(const std::vector<std::pair<SampleLogits, double>>& weighted,
                         const std::vector<ActionClass>& classes) {
  ActionScores fused;
  for (const auto& [model, weight] : weighted) {
    for (const auto& sample : model.samples) fused.rows.emplace(sample.id, fused.rows.size());
  }
  for (const auto& [model, weight] : weighted) {
    if (!std::isfinite(sum(model.logits).item())) throw Error("the model's logits are not finite");
    // A sample that the model lacks takes a row of zeros, added after its own.
    std::vector<double> own_rows(fused.rows.size(), static_cast<double>(model.samples.size()));
    for (size_t i = 0; i < model.samples.size(); ++i) {
      own_rows[fused.rows[model.samples[i].id]] = static_cast<double>(i);
    }
    TensorMap own = {{"action", model.logits}};
    if (classes[0].verb >= 0) {
      const Tensor probabilities = softmax(model.logits);
      own["verb"] = matmul(probabilities, membership(classes, &ActionClass::verb));
      own["noun"] = matmul(probabilities, membership(classes, &ActionClass::noun));
    }
    for (const auto& [part, scores] : own) {
      const Tensor padded = concat({scores, zeros({1, scores.size(1)}, scores.options())}, 0);
      const Tensor share =
          weight * gather(padded, from_values({std::ssize(own_rows)}, own_rows, {DType::int64}));
      fused.of[part] = fused.of.contains(part) ? fused.of[part] + share : share;
    }
  }
  return fused;
}

void ClassHits::add(int64_t label, bool hit) {
  auto& [hits, samples] = counts_[label];
  hits += hit ? 1 : 0;
  samples += 1;
}

double ClassHits::class_sum() const {
  double total = 0;
  for (const auto& [label, count] : counts_) total += count.first / count.second;
  return total;
}

}  // namespace fg
