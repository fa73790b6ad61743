#include "train/sgear/media.h"

#include "train/statistics.h"

namespace fg::sgear {

Media open_media(RowRequest request, std::vector<Video> videos, RunSettings& settings) {
  Media media;
  if (settings.config.from_frames()) {
    media.recordings = timed_recordings(request.places.videos, videos, settings.folder_rate,
                                        settings.step_seconds > 0 ? 1 / settings.step_seconds : 0);
    std::vector<double> rates;
    for (int64_t i = 0; i < std::ssize(videos); ++i) {
      media.tracks.push_back(
          {videos[i], media.recordings[i].frames, rates.emplace_back(media.recordings[i].rate), i});
    }
    if (settings.step_seconds == 0) settings.set("step_seconds", 1 / median(rates), Source::data);
    return media;
  }

  request.width =
      request.trained || settings.source("feature_dim") > Source::data ? settings.config.feature_dim : 0;
  media.features = open_rows(request, videos, settings);
  settings.take_from("feature_dim", media.features[0].cols(), request.places.media());
  const StepLength steps(videos, media.features);
  for (int64_t i = 0; i < std::ssize(videos); ++i) {
    const int64_t rows = media.features[i].rows();
    media.tracks.push_back({videos[i], rows,
                            steps.fits(i, settings.step_seconds)
                                ? 1 / settings.step_seconds
                                : static_cast<double>(rows) / videos[i].duration.value(),
                            i});
  }
  return media;
}

void report_missing_rows(const Media& media, std::span<const Clip> clips) {
  if (media.features.empty() || !media.features[0].may_lack_rows()) return;
  int64_t exact = 0, earlier = 0, missing = 0;
  Faults faults;
  for (const Clip& clip : clips) {
    const int64_t missing_before = missing;
    for (const int64_t frame : clip.frames) {
      const int64_t back = media.features[clip.source].look_back(frame);
      ++(back == 0 ? exact : back > 0 ? earlier : missing);
    }
    if (missing - missing_before == std::ssize(clip.frames)) {
      faults.add("the database has no frame of the sample ", in_quotes(clip.segment->id),
                 ". Use the full one.");
    }
  }
  faults.throw_if_any();
  if (earlier + missing > 0) {
    warn(text("of the frames that ", counted(std::ssize(clips), "clip"), " read, the database has ", exact,
              "; an earlier one stands in for ", earlier, ", and zeros for ", missing));
  }
}

}  // namespace fg::sgear
