// What only a GPU does: products in bfloat16 and TF32, and graphs.
#include "train/checks/selftest.h"

#include <cmath>

#include "autograd/gpu_ops.h"
#include "engine/kernels.h"
#include "layers/table.h"
#include "models/gpt2.h"
#include "train/hat/hat.h"
#include "train/sgear/sgear.h"

namespace fg {
namespace {

Check check_in(Precision chosen, GpuGemm gemm, const std::string& group, const std::string& name,
               const std::function<CheckResult()>& run) {
  return {group, name, [=] {
            const auto before = std::pair(precision(), gpu_gemm());
            set_precision(chosen);
            set_gpu_gemm(gemm);
            CheckResult result;
            try {
              result = run();
            } catch (const Error& error) {
              result = {INFINITY, error.what()};
            }
            set_precision(before.first);
            set_gpu_gemm(before.second);
            return result;
          }};
}

void keep_worse(CheckResult& worst, const std::string& what, const CheckResult& one) {
  if (one.worst > worst.worst) worst = {one.worst, text(what, ": ", one.message)};
}

// ---- Precision

Tensor rounded(const Tensor& x) { return kernels::map(fn::ToBfloat16{}, x); }

// A product of numbers that bfloat16 holds loses nothing in any precision, so it must be as right as in
// float32. The gradient that reaches it is rounded too.
CheckResult exact_operands(const OpCase& op, Device device, uint64_t seed) {
  const auto function = [&](Args a) {
    const Tensor y = op.function(a);
    return record("round", y, {y}, [](const Tensor& dy) { return Grads{rounded(dy)}; });
  };
  return matches_reference(function, transformed(op.inputs, rounded), {.device = device}, seed);
}

// An op of several products rounds between them. It gets ten units of the last of the precision's bits.
CheckResult rounding_only(const OpCase& op, Device device, uint64_t seed) {
  constexpr double kInFloat32 = 2e-5;
  CheckResult result = matches_reference(op.function, op.inputs, {.device = device}, seed);
  result.worst *= kInFloat32 / (10 * (precision() == Precision::bf16 ? 0x1p-8 : 0x1p-11));
  return result;
}

// Multiplying by the identity shows what a product reads. It must be x rounded, whichever kernel wrote the
// bfloat16 copy.
CheckResult bfloat16_copies(Device device, uint64_t seed) {
  const RandomScope scope(seed);
  const Options options{.device = device};
  const Tensor identity = table_of(12, 12, options, std::equal_to());
  CheckResult worst;
  const auto check = [&](const char* what, const Tensor& x) {
    const Tensor rows = kernels::as_rows(x);
    keep_worse(worst, what, compare(kernels::matmul(rows, identity), rounded(rows.to(Device::cpu)), 0));
  };
  const Tensor x = parameter(normal({5, 12}, options)), gain = normal({12}, options);
  const auto check_both_ways = [&](const char* what, const std::function<Tensor(const Tensor&)>& f) {
    const Tensor y = f(record("check", x, {x}, [&](const Tensor& dx) {
      check(what, dx);
      return Grads{dx};
    }));
    check(what, y);
    backward(sum(y * normal(y.shape(), options)));
  };
  check("the cast", x);
  check("the cast of a slice", reshape(slice(normal({25}, options), 0, 1, 24), {2, 12}));
  check("concat", concat({normal({5, 3}, options), normal({5, 9}, options)}, 1));
  check_both_ways("gelu", [](const Tensor& a) { return gelu(a); });
  check_both_ways("gelu_dropout", [](const Tensor& a) { return gelu_dropout(a, 0.3); });
  check_both_ways("add_norm", [&](const Tensor& a) { return add_norm(gain, a, 0.3, gain, gain, 1e-5); });
  Sgd({{{{"x", x}}, /*lr=*/0.1}}).step();
  check("the update", x);
  assign(x, 3 * x.detach());
  check("the cast after a write", x);
  return worst;
}

// ---- Graphs

struct Trainee {
  std::shared_ptr<Learner> learner;
  std::function<Batch(int64_t size)> batch;
};

Trainee hat_trainee(Device device) {
  hat::RunSettings settings;
  settings.assign({"num_classes=3", "feat_dim=8", "hidden_dim=8", "ffn_dim=8", "short_len=4", "history_len=0",
                   "anchors=2,4", "enc_layers=1", "enc_heads=1", "dec_layers=1", "dec_heads=1", "lr=0.01"});
  hat::Network network(settings.config);
  network.to(device);
  const auto batch = [config = settings.config](int64_t size) {
    const std::vector<hat::Action> actions = {{{uniform({}, 0, 3).item(), 4}, 1}};  // the matches vary
    const std::vector<hat::Moment> moments(size, {actions, 4});
    return hat::as_batch(normal({size, 4, 8}), hat::make_targets(config, moments));
  };
  return {std::make_shared<hat::NetworkLearner>(settings, network), batch};
}

Trainee sgear_trainee(Device device) {
  sgear::RunSettings settings;
  settings.assign({"path=features", "num_frames=3", "num_classes=5", "dim=8", "head_dim=4", "feature_dim=8",
                   "decoder_dim=8", "decoder_depth=1", "decoder_heads=1", "decoder_positions=4", "lr=0.01"});
  settings.complete();
  sgear::Network network(settings.config);
  network.to(device);
  const auto batch = [](int64_t size) {
    return Batch{{"clips", normal({size, 3, 8})},
                 {"label", uniform({size}, 0, 4)},
                 {"past_labels", uniform({size, 3}, 0, 4)}};
  };
  return {std::make_shared<sgear::NetworkLearner>(settings, network, Tensor()), batch};
}

Trainee gpt2_trainee(Device device) {
  Gpt2 network({.vocabulary = 11, .positions = 4, .width = 8, .depth = 1, .heads = 1, .dropout = 0.2});
  network.to(device);
  return {gpt2_learner(network), [](int64_t size) {
            return Batch{{"tokens", uniform({size, 5}, 0, 10).to(DType::int64)}};
          }};
}

// Eleven steps on new batches, with dropout and a schedule, and then a short batch. The ten in between come
// from the graph. Every loss, weight and statistic must have the bits that they have without one.
CheckResult replayed_training(Trainee (*make)(Device), Device device, uint64_t seed) {
  const auto train = [&](bool replays) {
    const RandomScope scope(seed);
    const auto [learner, batch] = make(device);
    StepReplay replay(*learner);
    TensorMap results;
    for (int64_t step = 1; step <= 12; ++step) {
      const StepOptions options{.seed = seed,
                                .number = step,
                                .rate_factor = warmup_cosine(3, 14, 1)(static_cast<double>(step)),
                                .replay = replays ? &replay : nullptr};
      results[text("the losses of step ", step)] =
          start_step(*learner, {batch(step < 12 ? 2 : 1)}, options).values;
    }
    if (replays && replay.launches() != 10) {
      throw Error(replay.launches(), " steps were replayed, and not 10");
    }
    results.merge(learner->model().state());
    results.merge(learner->statistics());
    return results;
  };
  const TensorMap eager = train(false), replayed = train(true);
  CheckResult worst;
  for (const auto& [name, x] : eager) keep_worse(worst, name, compare(replayed.at(name), x, 0));
  return worst;
}

CheckResult replayed_inference(Device device, uint64_t seed) {
  const RandomScope scope(seed);
  const NoGrad no_grad;
  EncoderLayer layer({.width = 8, .heads = 1, .ffn_width = 12});
  layer.to(device);
  Replay replay([&](const Tensor& x) { return std::vector{layer(x)}; }, device);
  CheckResult worst;
  for (int call = 1; call <= 3; ++call) {
    const Tensor x = normal({1, 3, 8});
    keep_worse(worst, text("call ", call), compare(replay(x)[0], layer(x.to(device)), 0));
  }
  return worst;
}

}  // namespace

std::vector<Check> precision_checks(Device device, const std::vector<OpCase>& cases, uint64_t seed) {
  std::vector<Check> checks;
  for (const Precision chosen : {Precision::bf16, Precision::tf32}) {
    const std::string group = text(device, " in ", chosen);
    for (const OpCase& op : cases) {
      const auto exact = [=] { return exact_operands(op, device, seed); };
      const bool is_one_product = op.name.starts_with("matmul") || op.name.starts_with("conv") ||
                                  op.name == "patch_conv" ||
                                  (op.name.starts_with("linear") && op.name != "linear_residual");
      if (is_one_product) {
        checks.push_back(check_in(chosen, GpuGemm::cublas, group, op.name, exact));
        if (!op.name.starts_with("conv")) {
          checks.push_back(check_in(chosen, GpuGemm::own, group, op.name + " with our GEMM", exact));
        }
      } else if (op.name.starts_with("attention") || op.name == "linear_residual") {
        checks.push_back(check_in(chosen, GpuGemm::cublas, group, op.name,
                                  [=] { return rounding_only(op, device, seed); }));
      }
    }
  }
  checks.push_back(check_in(Precision::bf16, GpuGemm::cublas, text(device, " in bf16"), "rounded copies",
                            [=] { return bfloat16_copies(device, seed); }));
  return checks;
}

// The emulator is slow, and takes each model in one precision.
std::vector<Check> replay_checks(Device device, uint64_t seed) {
  const std::tuple<const char*, Trainee (*)(Device), Precision> models[] = {
      {"hat", hat_trainee, Precision::bf16},
      {"sgear", sgear_trainee, Precision::fp32},
      {"gpt2", gpt2_trainee, Precision::tf32}};
  std::vector<Check> checks;
  for (const Precision chosen : {Precision::fp32, Precision::tf32, Precision::bf16}) {
    const auto add = [&](const char* name, const std::function<CheckResult()>& run) {
      checks.push_back(
          check_in(chosen, GpuGemm::cublas, text(device, " graphs"), text(name, " in ", chosen), run));
    };
    add("inference", [=] { return replayed_inference(device, seed); });
    for (const auto& [name, make, on_emu] : models) {
      if (device == Device::emu && chosen != on_emu) continue;
      add(name, std::bind_front(replayed_training, make, device, seed));
    }
  }
  return checks;
}

}  // namespace fg
