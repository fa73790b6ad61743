#include "train/hat/hat.h"

namespace fg::hat {
namespace {

constexpr int kTracedSteps = 5;

Batch read_batch(const Safetensors& golden, const Config& config) {
  const Tensor features = golden.tensor("input/features");
  const int64_t size = std::max<int64_t>(features.rank() > 0 ? features.size(0) : 0, 1);
  Batch batch = as_batch(Tensor({size, config.window(), config.feat_dim}, {}),
                         make_targets(config, std::vector<Moment>(size)));
  load_state(golden, "input/", batch);
  return batch;
}

TensorMap first_step(NetworkLearner& learner, const Losses& losses) {
  const Output& out = learner.last_output();
  TensorMap ours = {{"output/reduced", out.reduced},
                    {"output/short_encoded", out.short_encoded},
                    {"output/anchor_features", out.anchor_features},
                    {"output/history_compressed", out.history_compressed},
                    {"output/history_refined", out.history_refined},
                    {"output/anchor_final", out.anchor_final},
                    {"output/class_logits", out.class_logits},
                    {"output/regression", out.regression},
                    {"output/snippet_logits", out.snippet_logits},
                    {"output/grad_class_logits", grad(out.class_logits)},
                    {"output/grad_snippet_logits", grad(out.snippet_logits)},
                    {"loss/total", full({1}, losses.total)}};
  for (const auto& [name, value] : losses.terms) ours["loss/" + name] = full({1}, value);
  for (const auto& [name, weight] : learner.model().parameters()) ours["grad/" + name] = grad(weight);
  std::erase_if(ours, [](const auto& entry) { return !entry.second.defined(); });
  return ours;
}

}  // namespace

TensorMap recompute_golden(const Safetensors& golden, Device device) {
  RunSettings settings;
  settings.set_all(parse_json(golden.note("config"), golden.path.string()), golden.path.string());
  settings.validate();
  const Batch batch = read_batch(golden, settings.config);
  Network network(settings.config);
  load_state(golden, "weight/", network.state());
  network.to({.device = device});

  NetworkLearner learner(settings, network);
  TensorMap ours;
  std::map<std::string, std::vector<Tensor>> traces;
  for (int step = 0; step < kTracedSteps; ++step) {
    const Losses losses = train_step(learner, {batch}, {.keeps_gradients = true});
    if (step == 0) ours = first_step(learner, losses);
    const auto ratios = [](const AdaptiveFocalLoss& loss) {
      return from_values({1, loss.ratios().numel()}, loss.ratios().values());
    };
    traces["trace/loss"].push_back(full({1}, losses.total));
    traces["trace/afl_ratio"].push_back(ratios(learner.loss().anchor_focal));
    traces["trace/afl_ratio_snippet"].push_back(ratios(learner.loss().snippet_focal));
  }
  for (const auto& [name, rows] : traces) ours[name] = concat(rows, 0);
  return ours;
}

}  // namespace fg::hat
