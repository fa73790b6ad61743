// A trained run in a program of your own: rows of features or frames go in, and the records of
// `foregrad stream` come out. It is installed as <foregrad/run.h>, and docs/programs.md describes it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/tensor.h"

namespace fg {

// An action that was detected, or one that is expected. Times are seconds from the start of the video.
struct Record {
  double time = 0;            // up to which the model had seen the video
  double start = 0, end = 0;  // of the action. For one that is expected, both are time + tau_a

  // The best first. A detection has one, and a prediction up to five.
  std::vector<std::string> labels = {};
  std::vector<double> scores = {};

  std::string json = {};  // the line that `stream` prints
};

struct RunOptions {
  double frame_rate = 0;              // frames a second, which push_frame needs
  bool confident = false;             // as --confident
  std::vector<std::string> set = {};  // each as one --set KEY=VALUE
  Device device = Device::cpu;
};

// It follows one video at a time, in bounded memory. One thread at a time may use it.
class TrainedRun {
 public:
  // Throws InputError if the folder is no run, or an option does not suit it.
  explicit TrainedRun(const std::filesystem::path& folder, const RunOptions& options = {});
  TrainedRun(TrainedRun&&) noexcept;
  TrainedRun& operator=(TrainedRun&&) noexcept;
  ~TrainedRun();

  bool detects() const;  // if not, it anticipates
  std::vector<std::string> classes() const;
  int64_t row_width() const;    // 0 if the model reads only frames
  double step_seconds() const;  // how long a row lasts

  // Each returns the records that have become known, which are often none. A video is all rows or all frames.
  // Bad input throws InputError and is not taken, so the video can go on.
  std::vector<Record> push_row(std::span<const float> row);
  std::vector<Record> push_frame(std::span<const uint8_t> rgb, int64_t width, int64_t height);

  // Ends the video, and returns the last records, such as that of an action still in progress.
  std::vector<Record> finish();

  // Forgets the video, and begins another at time 0.
  void restart();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fg
