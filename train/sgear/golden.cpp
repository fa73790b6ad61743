#include "train/sgear/sgear.h"

namespace fg::sgear {
namespace {

constexpr int kTracedSteps = 5, kRolledOutSteps = 3;

TensorMap read_golden_inputs(const Safetensors& golden, const Config& config) {
  const int64_t size = std::max<int64_t>(golden.tensor("input/label").numel(), 1), frames = config.num_frames,
                side = config.image_size;
  const int64_t language_width =
      std::max<int64_t>(golden.tensor("input/language_prototypes").numel() / config.num_classes, 1);
  TensorMap inputs = {{config.path, zeros(config.from_frames() ? Shape{size, frames, 3, side, side}
                                                               : Shape{size, frames, config.feature_dim})},
                      {"label", zeros({size})},
                      {"past_labels", zeros({size, frames})},
                      {"language_prototypes", zeros({config.num_classes, language_width})}};
  load_state(golden, "input/", inputs);
  return inputs;
}

TensorMap outputs_of(const Network& network, const Tensor& clips) {
  const NoGrad no_grad;
  const Output out = network(clips);
  TensorMap ours = {{"tokens", out.tokens},
                    {"cls", out.cls},
                    {"context", out.context},
                    {"pa", out.pa},
                    {"pa_index", out.pa_index},
                    {"fused", out.fused},
                    {"z", out.z},
                    {"similarity", out.similarity},
                    {"mixed", out.mixed},
                    {"logits", out.logits},
                    {"past_logits", out.past_logits},
                    {"rollout_logits", network(clips, kRolledOutSteps).logits}};
  for (size_t i = 0; i < out.tca.size(); ++i) ours[text("tca_", i)] = out.tca[i];
  return ours;
}

}  // namespace

TensorMap recompute_golden(const Safetensors& golden, Device device) {
  RunSettings settings;
  settings.set_all(parse_json(golden.note("config"), golden.path.string()), golden.path.string());
  settings.complete();
  settings.validate();
  const TensorMap inputs = read_golden_inputs(golden, settings.config);
  const Batch batch = {{"clips", inputs.at(settings.config.path)},
                       {"label", inputs.at("label")},
                       {"past_labels", inputs.at("past_labels")}};
  Network network(settings.config);
  load_state(golden, "weight/", network.state());
  network.to({.device = device});

  TensorMap ours;
  add_group(ours, "output/", outputs_of(network, batch.at("clips").to(network.options())));
  NetworkLearner learner(settings, network, inputs.at("language_prototypes"));
  std::vector<double> trace;
  for (int step = 0; step < kTracedSteps; ++step) {
    const Losses losses = train_step(learner, {batch}, {.keeps_gradients = true});
    trace.push_back(losses.total);
    if (step > 0) continue;
    ours["loss/total"] = full({1}, losses.total);
    for (const auto& [name, value] : losses.terms) ours["loss/" + name] = full({1}, value);
    for (const auto& [name, weight] : network.parameters()) ours["grad/" + name] = grad(weight);
  }
  ours["trace/loss"] = from_values({kTracedSteps}, trace);
  std::erase_if(ours, [](const auto& entry) { return !entry.second.defined(); });
  return ours;
}

}  // namespace fg::sgear
