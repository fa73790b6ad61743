// A made-up data set, for the demo and the tests.
#include "data/labels/labels.h"
#include "engine/random.h"

namespace fg {
namespace {

constexpr std::array kActions = {"chop", "pour", "rinse", "stir"};
constexpr double kStepSeconds = 0.5;

int64_t draw(int64_t low, int64_t high) {
  const double x = uniform({}, static_cast<double>(low), static_cast<double>(high + 1)).item();
  return std::min(high, static_cast<int64_t>(x));
}

// Adds actions to the noise in `features`. `patterns` is [actions, 2, width].
std::vector<Segment> act_out(const Tensor& patterns, Tensor& features) {
  const int64_t width = features.size(1);
  std::vector<Segment> segments;
  int64_t action = draw(0, kActions.size() - 1);
  for (int64_t start = draw(2, 10), length = draw(4, 14); start + length < features.size(0);
       length = draw(4, 14)) {
    action = (action + (draw(1, 10) == 1 ? draw(2, kActions.size()) : 1)) % std::ssize(kActions);
    const float *opening = patterns.data<float>() + 2 * action * width, *closing = opening + width;
    for (int64_t step = 0; step < length; ++step) {
      const float progress = static_cast<float>(step) / static_cast<float>(length - 1);
      float* row = features.mutable_data<float>() + (start + step) * width;
      for (int64_t j = 0; j < width; ++j) row[j] += (1 - progress) * opening[j] + progress * closing[j];
    }
    segments.push_back({kStepSeconds * static_cast<double>(start),
                        kStepSeconds * static_cast<double>(start + length), kActions[action]});
    start += length + draw(2, 12);
  }
  return segments;
}

}  // namespace

void write_synthetic_videos(const Path& folder, const SyntheticOptions& options) {
  const RandomScope scope(options.seed);
  const Tensor patterns = normal({kActions.size(), 2, options.width});
  fs::create_directories(folder / "features");
  std::vector<Video> videos;
  for (int64_t i = 0; i < options.train_videos + options.test_videos; ++i) {
    Tensor features = normal({draw(options.steps, options.steps * 5 / 4), options.width});
    videos.push_back({text("video", i + 1), i < options.train_videos ? "train" : "test",
                      kStepSeconds * static_cast<double>(features.size(0)), act_out(patterns, features)});
    write_npy(folder / "features" / (videos.back().name + ".npy"), features);
  }
  write_annotations(folder / "annotations.json", videos);
}

}  // namespace fg
