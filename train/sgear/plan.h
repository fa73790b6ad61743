// From what the user asked for to checked data and complete settings. Nothing here writes into the run.
#pragma once

#include "train/run/request.h"
#include "train/sgear/run.h"

namespace fg::sgear {

class Plan {
 public:
  explicit Plan(const TrainingRequest& request);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  RunConfig config;
  Subsets subsets;
  Media media;
  std::span<const Track> train, val, test;  // the last two may be empty
  std::vector<Clip> clips, test_clips;

 private:
  void read_request(const TrainingRequest& request);
  void follow_earlier_stages();
  void open_data(const TrainingRequest& request);
  void cut();
};

}  // namespace fg::sgear
