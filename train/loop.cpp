#include "train/loop.h"

#include <cstring>
#include <iomanip>

#include "data/json.h"
#include "data/parse.h"
#include "engine/kernels.h"
#include "engine/random.h"
#include "train/progress.h"
#include "train/weights.h"

namespace fg {
namespace {

double number_in(const Safetensors& file, const std::string& key) {
  const auto number = parse_number(file.note(key));
  if (!number || std::abs(*number) > 1e15) throw InputError(file.path.string(), ": '", key, "' is damaged");
  return *number;
}

// Beside the weights, all that the next step depends on.
TensorMap training_state(Learner& learner) {
  TensorMap state;
  add_group(state, "optimizer/", learner.optimizer().state());
  add_group(state, "statistics/", learner.statistics());
  return state;
}

}  // namespace

Loop::Loop(RunFolder run, const LoopOptions& options, int64_t max_steps)
    : run_(std::move(run)), options_(options) {
  if (std::filesystem::exists(run_.checkpoint())) {
    resumed_ = read_safetensors(run_.checkpoint());
    steps_ = static_cast<int64_t>(number_in(*resumed_, "steps"));
    notes_ = resumed_->metadata;
  }
  last_step_ = steps_ + std::min(max_steps, INT64_MAX / 2);
}

bool Loop::fit(const Phase& phase) {
  const int64_t batches = ceil_div(phase.samples.count, options_.batch_size);
  const int64_t phase_end = phase_start_ + options_.epochs * batches;
  kept_ = {};
  if (steps_ > phase_start_) restore(phase, /*unfinished=*/steps_ < phase_end);
  if (steps_ < std::min(phase_end, last_step_)) train(phase, batches);
  if (steps_ < phase_end) return false;

  if (!kept_.weights.empty()) phase.learner.model().load(kept_.weights);
  phase.learner.optimizer().zero_grad();
  add_group(past_weights_, phase.name + "/weights/", phase.learner.model().state());
  phase_start_ = phase_end;
  return true;
}

void Loop::train(const Phase& phase, int64_t batches) {
  const int64_t count = phase.samples.count, size = options_.batch_size;
  const int64_t end = std::min(phase_start_ + options_.epochs * batches, last_step_);
  const auto samples_in = [&](int64_t steps) { return steps / batches * count + steps % batches * size; };
  Progress progress(samples_in(end - phase_start_) - samples_in(steps_ - phase_start_), "samples");
  if (!log_.is_open()) open_log();

  while (steps_ < end) {
    const int64_t epoch = (steps_ - phase_start_) / batches, first = (steps_ - phase_start_) % batches;
    const std::vector<int64_t> order = shuffled_order(count, options_.seed, epoch);
    phase.learner.model().set_training(true);
    if (first == 0) phase.learner.begin_epoch();

    double loss_sum = 0;
    for (int64_t batch = first; batch < batches && steps_ < end; ++batch) {
      const auto indices = std::span(order).subspan(batch * size, std::min(size, count - batch * size));
      const double rate_factor =
          phase.schedule(static_cast<double>(steps_ - phase_start_) / static_cast<double>(batches));
      const Losses losses =
          train_step(phase.learner, phase.samples.batch(indices),
                     {static_cast<uint64_t>(options_.seed), steps_ + 1, options_.micro_batch, rate_factor});
      ++steps_;
      log(phase, epoch + 1, losses, rate_factor);

      loss_sum += losses.total;
      const bool stays =
          steps_ == end || (batch + 1 == batches && (epoch + 1) % ceil_div(options_.epochs, 10) == 0);
      progress.advance(
          std::ssize(indices),
          text(phase.name, "  epoch ", epoch + 1, '/', options_.epochs, "  batch ", batch + 1, '/', batches,
               "  loss ", decimals(loss_sum / static_cast<double>(batch + 1 - first), 4)),
          stays);
      if (batch + 1 == batches) end_epoch(phase, epoch + 1);
    }
    save(phase);
  }
}

void Loop::end_epoch(const Phase& phase, int64_t epoch) {
  if (!phase.rating) {
    kept_.epoch = epoch;
    return;
  }
  const double rating = phase.rating();
  if (rating <= kept_.rating) return;
  kept_ = {{}, rating, epoch};
  for (const auto& [name, x] : phase.learner.model().state()) kept_.weights[name] = kernels::clone(x.to({}));
}

void Loop::save(const Phase& phase) {
  TensorMap tensors = past_weights_;
  add_group(tensors, phase.name + "/weights/", phase.learner.model().state());
  add_group(tensors, phase.name + "/training/", training_state(phase.learner));
  add_group(tensors, phase.name + "/kept/", kept_.weights);
  notes_["steps"] = text(steps_);
  notes_[phase.name + "/kept_epoch"] = text(kept_.epoch);
  if (!kept_.weights.empty()) notes_[phase.name + "/rating"] = text(std::setprecision(17), kept_.rating);
  write_safetensors(run_.checkpoint(), tensors, notes_);
}

void Loop::restore(const Phase& phase, bool unfinished) {
  const Safetensors& file = resumed_.value();
  kept_.epoch = static_cast<int64_t>(number_in(file, phase.name + "/kept_epoch"));
  kept_.weights = file.group(phase.name + "/kept/");
  if (!kept_.weights.empty()) kept_.rating = number_in(file, phase.name + "/rating");
  load_state(file, phase.name + "/weights/", phase.learner.model().state());
  if (!unfinished) return;
  load_state(file, phase.name + "/training/", training_state(phase.learner));
  phase.learner.optimizer().set_steps(steps_ - phase_start_);
}

// The log may be ahead of the checkpoint. Those steps are about to be taken again.
void Loop::open_log() {
  std::ifstream old(run_.log());
  write_file(run_.log(), [&](std::ostream& out) {
    std::string line;
    for (int64_t step = 0; step < steps_ && std::getline(old, line) && !old.eof(); ++step) {
      out << line << '\n';
    }
  });
  log_.open(run_.log(), std::ios::app);
}

void Loop::log(const Phase& phase, int64_t epoch, const Losses& losses, double rate_factor) {
  const Json line = {{"step", steps_},       {"phase", phase.name},   {"epoch", epoch},
                     {"loss", losses.total}, {"terms", losses.terms}, {"rate_factor", rate_factor}};
  if (!(log_ << dump(line) << '\n' << std::flush)) {
    throw Error("cannot write ", run_.log().string(), ": ", std::strerror(errno));
  }
}

}  // namespace fg
