#include "train/sgear/media.h"

#include "train/request.h"

namespace fg::sgear {
namespace {

// The rate of each of `videos`, whose files count `rows` and have no clock.
std::vector<double> rates_of(std::vector<Video> videos, const std::vector<int64_t>& rows, const Path& folder,
                             RunSettings& settings, bool trained) {
  const StepLength steps(videos, rows);
  trained&& settings.step_seconds > 0 ? require_step(steps, settings.step_seconds, folder)
                                      : settle_step(steps, settings, folder);
  std::vector<double> rates;
  for (size_t i = 0; i < videos.size(); ++i) {
    rates.push_back(steps.fits(i, settings.step_seconds)
                        ? 1 / settings.step_seconds
                        : static_cast<double>(rows[i]) / videos[i].duration.value());
  }
  return rates;
}

void open_feature_files(const Path& folder, const std::vector<Video>& videos, RunSettings& settings,
                        Media& media, bool trained) {
  const int64_t width = settings.config.feature_dim;
  media.features = open_features(folder, videos, settings.source("feature_dim") > Source::data ? width : 0);
  if (trained && media.features[0].cols() != width) {
    throw InputError(folder.string(), ": features are ", media.features[0].cols(), " wide; this model needs ",
                     width);
  }
  settings.take_from("feature_dim", media.features[0].cols(), folder);
}

}  // namespace

Media open_media(const Path& folder, std::vector<Video> videos, RunSettings& settings, bool trained) {
  Media media;
  if (settings.config.from_frames()) {
    media.recordings = open_recordings(folder, videos);
  } else {
    open_feature_files(folder, videos, settings, media, trained);
  }

  std::vector<Video> unclocked;
  std::vector<int64_t> rows;
  for (int64_t i = 0; i < std::ssize(videos); ++i) {
    const Track& track = media.tracks.emplace_back(
        media.features.empty() ? Track{videos[i], media.recordings[i].frames, media.recordings[i].rate, i}
                               : Track{videos[i], media.features[i].rows(), 0, i});
    if (track.rate > 0) continue;
    unclocked.push_back(track.video);
    rows.push_back(track.frames);
  }
  if (rows.empty()) return media;
  const std::vector<double> rates = rates_of(unclocked, rows, folder, settings, trained);
  auto rate = rates.begin();
  for (Track& track : media.tracks) {
    if (track.rate == 0) track.rate = *rate++;
  }
  return media;
}

}  // namespace fg::sgear
