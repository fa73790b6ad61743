#include "train/run/loop.h"

#include <cstring>
#include <future>

#include "autograd/ops.h"
#include "data/parse.h"
#include "engine/kernels.h"
#include "engine/random.h"

namespace fg {
namespace {

double number_in(const Safetensors& file, const std::string& key) {
  const auto number = parse_number(file.note(key));
  if (!number || std::abs(*number) > 1e15) throw InputError(file.path, ": '", key, "' is damaged");
  return *number;
}

// Beside the weights, all that the next step depends on.
TensorMap training_state(Learner& learner) {
  TensorMap state;
  add_group(state, "optimizer/", learner.optimizer().state());
  state.erase("optimizer/steps");  // the loop's own count of steps gives both
  state.erase("optimizer/random");
  add_group(state, "statistics/", learner.statistics());
  return state;
}

// This rank's part of a batch. Rank 0 always has a sample.
std::span<const int64_t> own_share(std::span<const int64_t> batch) {
  const auto start = [&](int64_t rank) { return ceil_div(rank * std::ssize(batch), ranks::place().count); };
  const int64_t rank = ranks::place().rank;
  return batch.subspan(start(rank), start(rank + 1) - start(rank));
}

// Of each batch of a step.
std::vector<std::span<const int64_t>> own_shares(std::span<const int64_t> indices, int64_t batch_size) {
  std::vector<std::span<const int64_t>> shares;
  for (int64_t first = 0; first < std::ssize(indices); first += batch_size) {
    shares.push_back(own_share(indices.subspan(first, std::min(batch_size, std::ssize(indices) - first))));
  }
  return shares;
}

}  // namespace

Loop::Loop(RunFolder run, const LoopOptions& options, int64_t max_steps)
    : run_(std::move(run)), options_(options) {
  // Rank 0 decides, since the others may see the checkpoint of a run that is being replaced.
  const bool has_checkpoint = fs::exists(run_.checkpoint());
  const bool resumes = ranks::largest(ranks::leads() && has_checkpoint ? 1 : 0) > 0;
  if (resumes && has_checkpoint) {
    resumed_ = read_safetensors(run_.checkpoint());
    steps_ = static_cast<int64_t>(number_in(*resumed_, "steps"));
    notes_ = resumed_->metadata;
  }
  last_step_ = steps_ + std::min(max_steps, INT64_MAX / 2);
  require_agreement("the checkpoint's step", steps_);
  require_agreement("the step to stop at", last_step_);
  if (ranks::place().count > options.batch_size) {
    warn(ranks::place().count, " ranks share batches of ", options.batch_size,
         ", so some have nothing to do. Raise batch_size, or use fewer.");
  }
}

bool Loop::fit(Phase phase) {
  phase.name = prefix + phase.name;
  const int64_t steps_per_epoch = ceil_div(phase.samples.count, options_.batch_size * options_.accumulation);
  const int64_t phase_end = phase_start_ + options_.epochs * steps_per_epoch;
  require_agreement("the number of samples", phase.samples.count);
  kept_ = {};
  if (steps_ > phase_start_) restore(phase, /*unfinished=*/steps_ < phase_end);
  require_same_weights(phase.learner.model().state());
  try {
    if (steps_ < std::min(phase_end, last_step_)) train(phase, steps_per_epoch);
  } catch (const InputError&) {
    throw;
  } catch (const Error& error) {
    if (!fs::exists(run_.checkpoint())) throw;
    throw Error(error.what(), "\nThe run keeps its last good checkpoint. ", run_.how_to_finish());
  }
  replay_.reset();
  if (phase_start_ == 0) first_kept_epoch_ = kept_.epoch;
  if (Interruption::anywhere() || steps_ < phase_end) return false;
  if (after_first_phase && phase_start_ == 0 && steps_ == phase_end) after_first_phase();

  if (!kept_.weights.empty()) phase.learner.model().load(kept_.weights);
  phase.learner.model().set_training(false);
  phase.learner.optimizer().zero_grad();
  add_group(past_weights_, phase.name + "/weights/", phase.learner.model().state());
  phase_start_ = phase_end;
  return true;
}

void Loop::train(const Phase& phase, int64_t steps_per_epoch) {
  const int64_t count = phase.samples.count, size = options_.batch_size * options_.accumulation;
  const int64_t batches = ceil_div(count, options_.batch_size);
  const int64_t end = std::min(phase_start_ + options_.epochs * steps_per_epoch, last_step_);
  const auto samples_in = [&](int64_t steps) {
    return steps / steps_per_epoch * count + steps % steps_per_epoch * size;
  };
  Progress progress(samples_in(end - phase_start_) - samples_in(steps_ - phase_start_), "samples");
  if (ranks::leads() && !log_.is_open()) open_log();
  if (ranks::joined()) exchange_.emplace(phase.learner.model());

  const Interruption interruption;
  bool goes_on = true;
  while (goes_on) {
    const int64_t epoch = (steps_ - phase_start_) / steps_per_epoch,
                  first = (steps_ - phase_start_) % steps_per_epoch;
    const std::vector<int64_t> order = shuffled_order(count, options_.seed, epoch);
    const auto indices_of = [&](int64_t i) {
      return std::span(order).subspan(i * size, std::min(size, count - i * size));
    };
    phase.learner.model().set_training(true);
    if (first == 0) phase.learner.begin_epoch();

    double loss_sum = 0;
    std::vector<std::pair<PendingLosses, double>> unread;  // with the rate's factor
    Stopwatch since_read;
    for (int64_t i = first; i < steps_per_epoch && goes_on; ++i) {
      const bool ends_epoch = i + 1 == steps_per_epoch;
      std::future<void> ahead;  // its errors come up again when `batch` does the same work
      if (phase.samples.prepare && !ends_epoch) {
        ahead =
            std::async(std::launch::async, [&, next = own_shares(indices_of(i + 1), options_.batch_size)] {
              for (const auto share : next) phase.samples.prepare(share);
            });
      }

      // The schedule moves with each batch, and a step takes the rate of its last.
      const int64_t batches_done = epoch * batches + std::min((i + 1) * options_.accumulation, batches) - 1;
      const double rate_factor =
          phase.schedule(static_cast<double>(batches_done) / static_cast<double>(batches));
      unread.emplace_back(step(phase, indices_of(i), rate_factor), rate_factor);

      goes_on = !Interruption::anywhere() && steps_ < end;

      // Reading a loss waits for a GPU, so that is done only twice a second.
      const bool saves = !ends_epoch && since_saved_.seconds() >= 60 * options_.checkpoint_minutes;
      if (!on_host(unread[0].first.values.device()) && since_read.seconds() < 0.5 && !ends_epoch && !saves &&
          goes_on) {
        continue;
      }
      for (const auto& [pending, factor] : unread) {
        const Losses losses = pending.get();
        Json line = {{"step", pending.step},
                     {"phase", phase.name},
                     {"epoch", epoch + 1},
                     {"loss", losses.total},
                     {"terms", losses.terms},
                     {"rate_factor", factor},
                     {"lr", factor * phase.learner.optimizer().lr()}};
        if (const auto norm = pending.gradient_norm.get()) line["gradient_norm"] = *norm;
        if (ends_epoch && pending.step == steps_) line.update(end_epoch(phase, epoch + 1));
        log(std::move(line));
        loss_sum += losses.total;
      }
      progress.advance(
          samples_in(steps_ - phase_start_) - samples_in(steps_ - phase_start_ - std::ssize(unread)),
          text(phase.name, "  epoch ", epoch + 1, '/', options_.epochs, "  step ", i + 1, '/',
               steps_per_epoch, "  loss ", decimals(loss_sum / static_cast<double>(i + 1 - first), 4)),
          /*stays=*/steps_ == end || (ends_epoch && (epoch + 1) % ceil_div(options_.epochs, 5) == 0));
      unread.clear();
      since_read = {};
      if (saves) save(phase);
    }
    save(phase);
  }
}

PendingLosses Loop::step(const Phase& phase, std::span<const int64_t> indices, double rate_factor) {
  const auto seed = static_cast<uint64_t>(options_.seed);
  StepOptions options{seed, steps_ + 1, options_.micro_batch, rate_factor, exchange_ ? &*exchange_ : nullptr};
  options.replay = replay_ ? &*replay_ : &replay_.emplace(phase.learner);
  std::vector<Batch> batches;
  for (const auto share : own_shares(indices, options_.batch_size)) {
    const RandomScope augmentation(~seed, steps_ + 1,
                                   options.first_samples.emplace_back(share.data() - indices.data()));
    batches.push_back(
        phase.samples.batch(share.empty() ? indices.first(1) : share));  // for its shapes, if empty
    for (auto& [name, x] : batches.back()) x = slice(x, 0, 0, std::ssize(share));
  }
  PendingLosses losses = start_step(phase.learner, batches, options);
  ++steps_;
  return losses;
}

Json Loop::end_epoch(const Phase& phase, int64_t epoch) {
  if (!phase.keeps_best) kept_.epoch = epoch;
  const bool due = phase.keeps_best || (options_.epochs - epoch) % ceil_div(options_.epochs, 10) == 0;
  const bool rates = phase.rating && due;
  Json measures = Json::object();
  if (!rates && phase.held_out.count == 0) return measures;
  replay_.reset();  // room for scoring, and for the packed weights
  phase.learner.optimizer().zero_grad();
  if (phase.held_out.count > 0) measures["held_out_loss"] = held_out_loss(phase);
  if (rates) measures["score"] = rate(phase, epoch);
  return measures;
}

// The training loss, with no dropout, of the same evenly spread samples each time. There are a sixteenth as
// many as an epoch trains on, within limits, so it takes about 2% of the epoch's time.
double Loop::held_out_loss(const Phase& phase) const {
  const int64_t count =
      std::min(phase.held_out.count, std::clamp<int64_t>(phase.samples.count / 16, 64, kMostHeldOut));
  std::vector<int64_t> indices(count);
  for (int64_t i = 0; i < count; ++i) indices[i] = i * phase.held_out.count / count;

  // The model itself stays in training, so that it runs the heads that only the loss reads.
  Learner& learner = phase.learner;
  const Members members(learner.model());
  for (Module* layer : members.modules()) {
    if (layer != &learner.model()) layer->set_training(false);
  }

  const NoGrad no_grad;
  const RandomScope own_draws(options_.seed);
  const std::vector<LossTerm> terms = learner.terms(phase.held_out.batch(std::span(indices).first(1)));
  std::vector<double> sums(terms.size()), counts(terms.size());
  const std::span<const int64_t> share = own_share(indices);
  const int64_t size =
      options_.micro_batch > 0 ? options_.micro_batch : ceil_div(options_.batch_size, ranks::place().count);
  for (int64_t first = 0; first < std::ssize(share); first += size) {
    const std::span<const int64_t> part = share.subspan(first, std::min(size, std::ssize(share) - first));
    const RandomScope crops(options_.seed, 0, part.data() - indices.data());
    const Batch batch = phase.held_out.batch(part);
    const std::vector<LossTerm> its_terms = learner.terms(batch);
    const std::vector<Tensor> its_sums = learner.forward(learner.inputs(batch));
    for (size_t i = 0; i < terms.size(); ++i) {
      sums[i] += its_sums[i].item();
      counts[i] += its_terms[i].count;
    }
  }
  ranks::sum(sums);
  ranks::sum(counts);
  double loss = 0;
  for (size_t i = 0; i < terms.size(); ++i) loss += terms[i].weight * sums[i] / std::max(counts[i], 1.0);
  return loss;
}

double Loop::rate(const Phase& phase, int64_t epoch) {
  phase.learner.model().set_training(false);
  const double rating = phase.rating();
  if (!phase.keeps_best || rating <= kept_.rating) return rating;
  kept_ = {{}, rating, epoch};
  for (const auto& [name, x] : phase.learner.model().state()) {
    kept_.weights[name] = kernels::clone(x.to(Options{}));
  }
  return rating;
}

void Loop::save(const Phase& phase) {
  since_saved_ = {};
  if (!ranks::leads()) return;
  TensorMap tensors = past_weights_;
  add_group(tensors, phase.name + "/weights/", phase.learner.model().state());
  add_group(tensors, phase.name + "/training/", training_state(phase.learner));
  add_group(tensors, phase.name + "/kept/", kept_.weights);
  for (const NoGrad no_grad; const auto& [name, x] : tensors) {
    if (!std::isfinite(sum(x).item())) {
      throw Error("training diverged: after step ", steps_, ", ", name, " is not finite. Try a lower lr.");
    }
  }
  notes_["steps"] = text(steps_);
  notes_[phase.name + "/kept_epoch"] = text(kept_.epoch);
  if (!kept_.weights.empty()) notes_[phase.name + "/rating"] = text(std::setprecision(17), kept_.rating);
  add_copies_of_run(run_, tensors, notes_);
  write_safetensors(run_.checkpoint(), tensors, notes_);
  run_.take_over();
  since_saved_ = {};
}

void Loop::restore(const Phase& phase, bool unfinished) {
  const Safetensors& file = resumed_.value();
  kept_.epoch = static_cast<int64_t>(number_in(file, phase.name + "/kept_epoch"));
  kept_.weights = file.group(phase.name + "/kept/");
  if (!kept_.weights.empty()) kept_.rating = number_in(file, phase.name + "/rating");
  load_state(file, phase.name + "/weights/", phase.learner.model().state());
  if (!unfinished) return;
  const TensorMap state = training_state(phase.learner);
  TensorMap stored = file.group(phase.name + "/training/");
  for (const auto& [name, x] : state) {
    if (name.starts_with("optimizer/skipped/")) {
      stored.emplace(name, zeros({}));  // format 1 has no such counts
    }
  }
  load_state(stored, state, file.path);
  phase.learner.optimizer().set_steps(steps_ - phase_start_);
}

// The log may be ahead of the checkpoint. Those steps are about to be taken again.
void Loop::open_log() {
  std::ifstream old(run_.log());
  std::string last;
  write_file(run_.log(), [&](std::ostream& out) {
    std::string line;
    for (int64_t step = 0; step < steps_ && std::getline(old, line) && !old.eof(); ++step) {
      out << line << '\n';
      last = line;
    }
  });
  Faults no_such_line;
  no_such_line.attempt(
      [&] { earlier_seconds_ = as_number(field(parse_json(last, ""), "seconds")).value_or(0); });
  log_.open(run_.log(), std::ios::app);
}

void Loop::log(Json line) {
  if (!ranks::leads()) return;
  line["seconds"] = std::round(1000 * (earlier_seconds_ + since_begun_.seconds())) / 1000;
  if (!(log_ << dump(line) << '\n' << std::flush)) {
    throw Error("cannot write ", run_.log(), ": ", std::strerror(errno));
  }
}

}  // namespace fg
