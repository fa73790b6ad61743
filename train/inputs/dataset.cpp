#include "train/inputs/rows.h"

#include "train/inputs/extractor.h"

namespace fg {
namespace {

// Features of the right size, without extracting them.
std::vector<Array> rows_to_come(const Path& folder, std::vector<Video>& videos, TrainingSettings& settings) {
  const std::vector<Recording> recordings = timed_recordings(folder, videos, settings.folder_rate);
  const FrameStore ends(recordings, 1, 0);  // decodes the end of each, and so finds one that is cut short
  choose_extractor(videos, recordings, settings);
  const int64_t width = Extractor(settings, Device::cpu).width();
  std::vector<Array> rows;
  for (size_t i = 0; i < videos.size(); ++i) {
    const double duration = static_cast<double>(recordings[i].frames) / recordings[i].rate;
    videos[i].duration = duration;
    videos[i].clock = settings.clock();
    rows.emplace_back(std::max<int64_t>(std::llround(duration / settings.step_seconds), 1), width, nullptr);
  }
  return rows;
}

// With no features, and if the step is known, the durations say how many there would be.
std::vector<Array> rows_of_durations(std::vector<Video>& videos, const TrainingSettings& settings) {
  std::vector<Array> rows;
  for (Video& video : videos) {
    if (!video.duration || settings.step_seconds == 0) return {};
    video.clock = settings.clock();
    video.labelled_parts.clear();
    const double steps = std::clamp(*video.duration / settings.step_seconds, 1.0, 1e12);
    rows.emplace_back(static_cast<int64_t>(steps), settings.width(), nullptr);
  }
  return rows;
}

}  // namespace

Dataset Dataset::part(size_t start, size_t count) const {
  Dataset some{{}, {}, first + start};
  for (size_t i = start; i < start + count; ++i) {
    some.videos.push_back(videos[i]);
    if (!features.empty()) some.features.push_back(features[i]);
  }
  return some;
}

bool Dataset::is_labelled(size_t video, int64_t step) const {
  return videos[video].is_labelled(videos[video].clock.seconds_at(static_cast<double>(step) + 0.5));
}

int64_t Dataset::num_labelled_steps() const {
  int64_t count = 0;
  for (size_t i = 0; i < features.size(); ++i) {
    count += features[i].rows();
    if (videos[i].labelled_parts.empty()) continue;
    for (int64_t step = 0; step < features[i].rows(); ++step) count -= is_labelled(i, step) ? 0 : 1;
  }
  return count;
}

Dataset open_dataset(RowRequest request, Use use, std::vector<Video> videos, TrainingSettings& settings) {
  const DataPlaces& places = request.places;
  request.trained = use == Use::trained_model;
  request.width = settings.source(settings.width_key) > Source::data ? settings.width() : 0;
  Dataset data{std::move(videos)};
  if (use == Use::check && places.features.empty()) {
    data.features = places.videos.empty() ? rows_of_durations(data.videos, settings)
                                          : rows_to_come(places.videos, data.videos, settings);
    require_labels_in_time(data.videos, settings, request.ahead);
  } else {
    data.features = open_rows(request, data.videos, settings);
  }
  if (!data.features.empty()) settings.take_from(settings.width_key, data.features[0].cols(), places.media());
  return data;
}

}  // namespace fg
