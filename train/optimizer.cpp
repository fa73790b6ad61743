#include "train/optimizer.h"

#include <cmath>
#include <numbers>

#include "autograd/node.h"
#include "engine/kernels.h"
#include "layers/module.h"

namespace fg {
namespace {

void require_within(const char* option, double value, double limit = INFINITY) {
  if (value >= 0 && value < limit) return;
  throw Error("optimizer: ", option, " is ", value, ", and must be at least 0 and less than ", limit);
}

}  // namespace

Optimizer::Optimizer(const std::vector<ParameterGroup>& groups, const std::vector<std::string>& slots) {
  state_ = {{"steps", zeros({}, {DType::float64})}, {"random", zeros({5}, {DType::float64})}};
  std::set<std::string> names;
  std::map<const Node*, const ParameterGroup*> homes;
  for (const ParameterGroup& group : groups) {
    if (std::isnan(group.lr)) {
      throw Error("optimizer: give each group a learning rate, as in {{model.parameters(), 0.001}}");
    }
    require_within("lr", group.lr);
    require_within("weight_decay", group.weight_decay);
    for (const auto& [given, weight] : group.parameters) {
      // Two layers in two groups may both have a "weight".
      const std::string name =
          names.contains(given) ? text("group ", &group - groups.data(), '/', given) : given;
      names.insert(name);
      const Node* node = weight.origin().node.get();
      if (node == nullptr || !node->is_parameter()) {
        throw Error("optimizer: ", name, " is not a parameter. Make it with parameter().");
      }
      const auto [home, is_new] = homes.emplace(node, &group);
      if (home->second != &group) {
        throw Error("optimizer: ", given, " is in another group too");
      }
      if (!is_new) continue;

      entries_.push_back({name, weight, group.lr, group.weight_decay});
      state_["skipped/" + name] = zeros({}, {DType::float64});
      for (const std::string& slot : slots) {
        state_[text(slot, '/', name)] = zeros(weight.shape(), weight.options());
      }
    }
  }
}

void Optimizer::step(double rate_factor) {
  require_within("the rate's factor", rate_factor);
  bool any_gradient = false;
  for (const Entry& entry : entries_) {
    if (entry.updated || grad(entry.weight).defined()) {
      any_gradient = true;
    } else if (entry.weight.origin().node->replaced) {
      throw Error("step: to() has replaced ", entry.name,
                  " since this optimiser was built. Move the model first, and then build its optimiser.");
    }
  }
  if (!any_gradient) {
    throw Error("step: no parameter has a gradient. Call zero_grad, backward and step in that order, ",
                "and build the optimiser from the parameters that the model has now.");
  }
  std::map<std::pair<DType, Device>, std::vector<Update>> launches;
  for (Entry& entry : entries_) {
    const Tensor& weight = entry.weight;
    if (grad(weight).defined()) {
      launches[{weight.dtype(), weight.device()}].push_back(next_update(entry, rate_factor));
    }
    if (!entry.updated) count("skipped/" + entry.name) += 1;
    entry.updated = false;
  }
  for (const auto& [options, updates] : launches) apply(updates);
  count("steps") += 1;
}

Optimizer::Update Optimizer::next_update(Entry& entry, double rate_factor) {
  const int64_t step = std::llround(count("steps") + 1 - count("skipped/" + entry.name));
  if (step < 1) throw Error("step: the optimiser's state was loaded without its count. Call set_steps too.");
  entry.updated = true;
  const Tensor gradient = kernels::contiguous(grad(entry.weight));
  return {entry.name, entry.weight, gradient, entry.lr * rate_factor, entry.weight_decay, step};
}

void detail::update_early(Optimizer& optimizer, const Node* parameter, double rate_factor) {
  for (Optimizer::Entry& entry : optimizer.entries_) {
    if (entry.weight.origin().node.get() != parameter || !grad(entry.weight).defined()) continue;
    optimizer.apply({optimizer.next_update(entry, rate_factor)});
    zero_grad(entry.weight);
  }
}

// The random key is kept as five words of 32 bits, which float64 holds exactly.
const TensorMap& Optimizer::state() const {
  const RandomKey key = upcoming_random_key();
  const uint32_t words[] = {static_cast<uint32_t>(key.seed >> 32), static_cast<uint32_t>(key.seed), key.batch,
                            key.site, key.first_sample};
  std::ranges::copy(words, Tensor(state_.at("random")).mutable_data<double>());
  return state_;
}

void Optimizer::load(const TensorMap& values) {
  copy_state(values, state_);
  const auto word = [&](int i) {
    return static_cast<uint32_t>(std::llround(state_.at("random").data<double>()[i]));
  };
  continue_draws_from({uint64_t{word(0)} << 32 | word(1), word(2), word(3), word(4)});
}

void Optimizer::zero_grad() const {
  for (const Entry& entry : entries_) fg::zero_grad(entry.weight);
}

Adam::Adam(const std::vector<ParameterGroup>& groups, const AdamOptions& options)
    : Optimizer(groups, {"mean", "square"}), options_(options) {
  require_within("beta1", options.beta1, 1);
  require_within("beta2", options.beta2, 1);
  require_within("epsilon", options.epsilon);
}

void Adam::apply(const std::vector<Update>& updates) {
  std::vector<fg::Update<AdamStep>> launch;
  for (const Update& update : updates) {
    AdamStep step{0, options_.beta1, options_.beta2, options_.epsilon, 0, 0, 0};
    // <lab 8 adam_constants>
    step.rate = update.lr / (1 - std::pow(options_.beta1, update.step));
    step.unbias = 1 / std::sqrt(1 - std::pow(options_.beta2, update.step));
    step.l2 = decoupled_ ? 0 : update.weight_decay;
    step.shrink = decoupled_ ? 1 - update.lr * update.weight_decay : 1;
    // </lab>
    launch.push_back(
        {step, update.gradient, update.weight, {slot("mean", update.name), slot("square", update.name)}});
  }
  kernels::adam(launch);
}

Sgd::Sgd(const std::vector<ParameterGroup>& groups, const SgdOptions& options)
    : Optimizer(groups, {"velocity"}), options_(options) {
  require_within("momentum", options.momentum);
}

void Sgd::apply(const std::vector<Update>& updates) {
  std::vector<fg::Update<SgdStep>> launch;
  for (const Update& update : updates) {
    const SgdStep step{update.lr, options_.momentum, update.weight_decay, options_.nesterov};
    launch.push_back({step, update.gradient, update.weight, {slot("velocity", update.name)}});
  }
  kernels::sgd(launch);
}

Schedule step_decay(double every, double factor) {
  if (!(every > 0)) throw Error("step_decay: the epochs between decays must be above 0, not ", every);
  constexpr double kRounding = 1e-9;  // 0.3 / 0.1 is just under 3
  return [=](double done) { return std::pow(factor, std::floor(done / every + kRounding)); };
}

// Up from 0 in a straight line over U batches, then down to 0 along half a cosine over the other C. As in
// S-GEAR's code, the cosine starts from the last batch of the warm-up, so its height is (U - 1) / U.
Schedule warmup_cosine(double warmup_epochs, double epochs, int64_t batches_per_epoch) {
  if (batches_per_epoch < 1) {
    throw Error("warmup_cosine: an epoch needs a batch, and has ", batches_per_epoch);
  }
  const auto in_batches = [=](double count) {
    return std::round(count * static_cast<double>(batches_per_epoch));
  };
  const double up = in_batches(warmup_epochs);
  const double down = std::max(in_batches(epochs) - up, 1.0);
  const double top = std::max(up - 1, 0.0);
  return [=](double done) -> double {
    const double batch = in_batches(done);
    // <lab 8 schedule>
    if (up > 1 && batch < up) return batch / up;
    const double height = up > 1 ? top / up : 1;
    return height * (1 + std::cos(std::numbers::pi * std::min((batch - top) / down, 1.0))) / 2;
    // </lab>
  };
}

}  // namespace fg
