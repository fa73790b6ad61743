// A run as `predict` and `stream` use it: steps go in, and JSON records come out.
#pragma once

#include "train/model.h"

namespace fg {

class LiveModel {
 public:
  // A detector that is `confident` reports only from its report_threshold up.
  LiveModel(const RunFolder& run, const std::vector<std::string>& assignments, bool confident, Device device);

  Model& model() const { return *model_; }

  // Begins a video. It answers after every `batch` steps. Larger batches are faster, and give the same
  // records.
  void start(int64_t batch);

  std::vector<Json> push(Step step);
  std::vector<Json> finish();

 private:
  std::vector<Json> records_of(const Answers& answers) const;

  std::unique_ptr<Model> model_;
  std::unique_ptr<Streamer> streamer_;
  double least_score_ = 0;
};

}  // namespace fg
