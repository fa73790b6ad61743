#include "train/sgear/inputs.h"

#include "train/tasks/statistics.h"

namespace fg::sgear {

Media open_media(RowRequest request, Use use, std::vector<Video> videos, RunSettings& settings) {
  request.ahead = std::max(settings.tau_a, 0.0) + 1;
  Media media;
  if (settings.config.from_frames()) {
    settings.take_from("window_seconds", 0, request.places.videos);
    media.recordings = timed_recordings(request.places.videos, videos, settings.folder_rate,
                                        settings.step_seconds > 0 ? 1 / settings.step_seconds : 0);
    std::vector<double> rates;
    for (int64_t i = 0; i < std::ssize(videos); ++i) {
      const Recording& recording = media.recordings[i];
      videos[i].clock = Clock::every(1 / recording.rate);
      videos[i].duration = static_cast<double>(recording.frames) / recording.rate;
      media.tracks.push_back({videos[i], recording.frames, {1 / recording.rate, recording.rate}, i});
      rates.push_back(recording.rate);
    }
    if (settings.step_seconds == 0) settings.set("step_seconds", 1 / median(rates), Source::data);
    require_labels_in_time(videos, settings, request.ahead);
    return media;
  }

  const Dataset data = open_dataset(request, use, std::move(videos), settings);
  media.features = data.features;
  for (int64_t i = 0; i < std::ssize(data.features); ++i) {
    media.tracks.push_back({data.videos[i], data.features[i].rows(), data.videos[i].clock, i});
  }
  return media;
}

void report_missing_rows(const Media& media, std::span<const Clip> clips) {
  if (media.features.empty() || !media.features[0].may_lack_rows()) return;
  int64_t exact = 0, earlier = 0;
  Faults faults;
  for (const Clip& clip : clips) {
    for (const int64_t frame : clip.frames) {
      const int64_t back = media.features[clip.source].look_back(frame);
      ++(back == 0 ? exact : earlier);
      if (back >= 0) continue;
      faults.add("the database has no frame ", frame + 1, " of ",
                 in_quotes(media.tracks[clip.source].video.name), ", nor one just before it",
                 clip.segment != nullptr ? ", for the sample " + in_quotes(clip.segment->id) : "",
                 ". Use the full database, or a shorter window.");
      break;
    }
  }
  faults.throw_if_any();
  if (earlier > 0) {
    warn("of the frames that ", counted(std::ssize(clips), "clip"), " read, the database has ", exact,
         "; one just before stands in for ", earlier);
  }
}

}  // namespace fg::sgear
