// A trained HAT: all that is needed to turn features into detections.
#pragma once

#include "data/labels/labels.h"
#include "data/stores/standardizer.h"
#include "data/windows.h"
#include "engine/replay.h"
#include "models/hat/detection.h"
#include "models/hat/network.h"
#include "train/hat/hat_settings.h"
#include "train/inputs/rows.h"

namespace fg::hat {

struct Detector {
  // The network's verdict on every step of each video, which is passed to `use` with the video's number.
  void predict(const Dataset& data, const std::function<void(size_t, const Predictions&)>& use) const;

  // Online if there is a suppression network, and otherwise by offline suppression.
  Results detect(const Dataset& data) const;
  std::vector<Detection> detect(const Predictions& predictions, const Clock& clock) const;

  Detection detection_of(const Proposal& proposal, const Clock& clock) const;

  RunSettings settings;
  std::vector<std::string> classes;
  Network network;
  std::optional<SuppressionNetwork> suppression;
  Standardizer standardizer = {};  // the part that the network has not absorbed
};

// Class probabilities and regressions of one video's steps. The weights must not change while it is in use.
class Predictor {
 public:
  // `windows` must outlive it.
  Predictor(const Network& network, const Windows& windows, Standardizer standardizer = {});

  // It is fastest when `first` follows the steps of the call before.
  Predictions operator()(int64_t first, int64_t count);

 private:
  const Windows& windows_;
  Standardizer standardizer_;
  Options options_;
  std::shared_ptr<SlidingNetwork> sliding_;
  Replay replay_;
  int64_t next_ = -1;
};

}  // namespace fg::hat
