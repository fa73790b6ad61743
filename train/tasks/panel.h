// Several trained runs that are scored as one model, such as the folds of a cross-validation.
#pragma once

#include "train/model.h"

namespace fg {

// The runs that answer for `run` on this subset: its folds, or itself.
std::vector<RunFolder> answering_runs(const RunFolder& run, const Model& model, const ScoredSubset& subset);

// A fold answers for the videos that it held out. Only one run is in memory at a time.
class Panel : public Model {
 public:
  // It has the settings, classes and data of `face`. That and `subset` must outlive it.
  // `assignments` change the settings of each run, as those of `eval` do.
  Panel(Model& face, std::vector<RunFolder> runs, const ScoredSubset& subset, Device device,
        std::vector<std::string> assignments = {});

  // Each answers for the whole subset, in its order.
  Results detect(const Dataset& data) override;
  SampleLogits anticipate(const Dataset& data, double tau_a) override;
  SampleLogits roll_out(const Dataset& data, double tau_a) override;
  Json dense_scores(const Dataset& data) override;

  TrainingSettings& settings() override { return face_.settings(); }
  double roll_out_step() override { return face_.roll_out_step(); }

 private:
  void ask_each(const std::function<void(Model&, const Dataset&)>& ask) const;
  SampleLogits joined_logits(const std::function<SampleLogits(Model&, const Dataset&)>& ask) const;

  // A panel is only scored.
  void build() override { face_.build(); }
  Module& network() override { return face_.network(); }
  bool fit(Loop& /*loop*/, const Plan& /*plan*/) override { throw Error("a panel is not trained"); }
  std::unique_ptr<Streamer> stream(const Clock& /*clock*/, int64_t /*batch*/) override {
    throw Error("a panel does not stream");
  }

  Model& face_;
  std::vector<RunFolder> runs_;
  const ScoredSubset& subset_;
  Device device_;
  std::vector<std::string> assignments_;
};

// Those that the run's own split has in its test subset.
std::vector<std::string> drawn_test_videos(Model& model);

}  // namespace fg
