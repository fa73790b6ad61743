// A tiny data set in the layout of EPIC-Kitchens-100: lists, folders of frames, and features.
#pragma once

#include "tests/train/program.h"

namespace fg {

// Videos last 12 s at 4 frames a second. An action starts every 2 s, and the second before it gives it away.
class Kitchen {
 public:
  Kitchen();

  // Each frame and row of features from `first` on becomes noise.
  void scramble(const std::string& video, int64_t first) const { write_video(video, first); }

  Words train(const std::string& run, bool from_frames, const Words& more = {}) const;

  const Scratch folder;
  const std::string lists = folder / "lists", frames = folder / "frames", features = folder / "features";

 private:
  void write_video(const std::string& video, int64_t first_of_noise) const;
};

// The content of each file in a ZIP archive, by name.
std::map<std::string, Json> unzipped(const Path& archive);

}  // namespace fg
