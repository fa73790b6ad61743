// The training loop of every model. A run is one or more phases, whose steps are numbered in one sequence.
//
// The number of steps done is the whole position: it gives the phase, the epoch and the batch, and with the
// seed it gives the order of the samples and the dropout. So a resumed run has the bits of an unbroken one.
// With several ranks, each takes a part of every batch, and all hold the same weights and state.
#pragma once

#include <csignal>
#include <fstream>
#include <span>
#include "data/safetensors.h"
#include "engine/ranks.h"
#include "train/distributed/sharing.h"
#include "train/run/progress.h"
#include "train/run/run_folder.h"
#include "train/run/step.h"

namespace fg {

struct Samples {
  int64_t count;
  std::function<Batch(std::span<const int64_t> indices)> batch;
  // If set, it runs on another thread one step ahead of `batch`, to fill a cache.
  std::function<void(std::span<const int64_t> indices)> prepare = {};
};

inline constexpr int64_t kMostHeldOut = 1024;  // samples whose loss is measured after an epoch

struct Phase {
  std::string name;
  Learner& learner;
  Samples samples;
  Schedule schedule;
  // If set, it rates the model for the log after ten of the epochs. With `keeps_best` it rates after each,
  // and the first epoch with the highest rating is kept.
  std::function<double()> rating;
  bool keeps_best = false;
  Samples held_out = {};  // if there are any, the log has their loss after each epoch
};

struct LoopOptions {
  int64_t batch_size = 128, epochs = 5, seed = 7;
  int64_t micro_batch = 0;
  bool recompute = false;    // run each block again in the backward pass, in place of saving its activations
  int64_t accumulation = 1;  // batches whose gradients are summed for a step
  double checkpoint_minutes = 10;
};

class Loop {
 public:
  // Goes on from the folder's checkpoint if it has one, for at most `max_steps` more steps.
  Loop(RunFolder run, const LoopOptions& options, int64_t max_steps = INT64_MAX);

  // Trains the phase's model, or restores it if the checkpoint is past it. Call it for each phase in turn.
  // Returns false if `max_steps`, Ctrl-C or SIGTERM came first.
  bool fit(Phase phase);

  std::string prefix;  // of the names of the coming phases, which must differ from the earlier ones

  // Called while the run's checkpoint is that of the first phase's last step. After a kill it may be called
  // again.
  std::function<void()> after_first_phase;

  int64_t steps() const { return steps_; }
  int64_t kept_epoch() const { return first_kept_epoch_; }  // of the first phase, from 1

 private:
  struct Kept {
    TensorMap weights;
    double rating = -INFINITY;
    int64_t epoch = 0;
  };

  void train(const Phase& phase, int64_t steps_per_epoch);
  PendingLosses step(const Phase& phase, std::span<const int64_t> indices, double rate_factor);
  Json end_epoch(const Phase& phase, int64_t epoch);  // gives what the epoch's last line of the log adds
  double held_out_loss(const Phase& phase) const;
  double rate(const Phase& phase, int64_t epoch);
  void restore(const Phase& phase, bool unfinished);
  void save(const Phase& phase);
  void open_log();
  void log(Json line);

  RunFolder run_;
  LoopOptions options_;
  std::optional<Safetensors> resumed_;
  std::ofstream log_;
  int64_t steps_ = 0, last_step_, phase_start_ = 0, first_kept_epoch_ = 0;
  Kept kept_;
  std::optional<GradientExchange> exchange_;
  std::optional<StepReplay> replay_;
  TensorMap past_weights_;  // of earlier phases, which the checkpoint carries along
  Metadata notes_;
  Stopwatch since_saved_, since_begun_;
  double earlier_seconds_ = 0;  // of the commands before this one
};

// While one lives, Ctrl-C, SIGTERM and SIGUSR1 (which mpirun passes on) do not end the process, but ask it to
// stop. A second Ctrl-C does end it.
class Interruption {
 public:
  Interruption() {
    for (size_t i = 0; i < std::size(kSignals); ++i) {
      before_[i] = std::signal(kSignals[i], [](int number) {
        received_ = number;
        std::signal(SIGINT, before_[0]);
      });
    }
  }
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  ~Interruption() {
    for (size_t i = 0; i < std::size(kSignals); ++i) std::signal(kSignals[i], before_[i]);
  }

  static int received() { return received_; }  // the signal's number, or 0

  // Whether any rank has received one. They all stop after the same step.
  static bool anywhere() {
    const auto number = static_cast<int>(ranks::largest(received_));
    if (number != 0) received_ = number;
    return number != 0;
  }

 private:
  static constexpr int kSignals[] = {SIGINT, SIGTERM, SIGUSR1};
  static inline volatile std::sig_atomic_t received_ = 0;
  static inline void (*before_[std::size(kSignals)])(int);
};

}  // namespace fg
