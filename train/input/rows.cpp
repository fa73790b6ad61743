#include "train/input/rows.h"

#include "data/cache_folder.h"
#include "data/npy.h"
#include "data/stores/features.h"
#include "train/input/extractor.h"
#include "train/progress.h"
#include "train/sharing.h"
#include "train/statistics.h"

namespace fg {
namespace {

std::vector<Array> extracted_rows(const RowRequest& request, const std::vector<Video>& videos,
                                  TrainingSettings& settings) {
  if (request.trained && settings.extractor == "none") {
    throw InputError(
        "this run was trained on features that foregrad did not extract, so it cannot read videos. Give "
        "--features.");
  }
  const std::vector<Recording> recordings =
      timed_recordings(request.places.videos, videos, settings.folder_rate);
  choose_extractor(videos, recordings, settings);
  std::optional<Extractor> extractor;  // a ViT is loaded only if it is needed
  std::vector<Array> rows(recordings.size(), Array(zeros({0, 0})));
  Faults faults;
  Progress progress(std::ssize(recordings), "videos");
  bool unusable_extractor = false;
  const auto make = [&](const Recording& recording, const Path& target) {
    unusable_extractor = true;
    if (!extractor) extractor.emplace(settings, request.device);
    unusable_extractor = false;
    extractor->write(recording, target);
  };
  // A rank extracts its own videos first, and then finds the others' in the cache.
  for (const bool own : {true, false}) {
    for (int64_t i = 0; i < std::ssize(recordings) && !unusable_extractor; ++i) {
      if (is_own(i) != own) continue;
      faults.attempt([&] {
        rows[i] = read_npy(cached_file(recordings[i].path,
                                       text(extractor_description(settings), recordings[i].rate),
                                       [&](const Path& target) { make(recordings[i], target); }));
      });
      progress.advance(1, "extracting features");
    }
    ranks::barrier();
  }
  faults.throw_if_any();
  return rows;
}

// Whether foregrad extracted the features. A new run then takes over how, so that it can read videos too.
bool follow_description(const RowRequest& request, TrainingSettings& settings) {
  const Path file = request.places.features / kExtractorFile;
  if (!std::filesystem::exists(file)) return false;
  const Json description = read_json(file), own = extractor_description(settings);
  if (field(description, "format_version") != own["format_version"]) {
    throw InputError(file.string(), " is damaged, or from a newer foregrad");
  }
  for (const char* key : {"extractor", "motion_cues", "step_seconds"}) {
    if (!request.trained) settings.take_from(key, field(description, key), file);
    if (!request.trained || settings.extractor == "none" || field(description, key) == own[key]) continue;
    throw InputError(file.string(), ": ", key, " is ", excerpt(field(description, key)),
                     ", but the model was trained with ", dump(own[key]));
  }
  return settings.extractor != "none";
}

// Labels and features of the same frames may still differ by a few.
void fit_frame_labels(std::vector<Video>& videos, const std::vector<Array>& rows, double step_seconds) {
  Faults faults;
  std::vector<std::string> trimmed;
  for (size_t i = 0; i < videos.size(); ++i) {
    const double seconds = static_cast<double>(rows[i].rows()) * step_seconds,
                 gap = std::abs(seconds - videos[i].duration.value());
    if (gap > std::max(3 * step_seconds, 0.02 * seconds)) {
      faults.add(in_quotes(videos[i].name), " has labels for ", *videos[i].duration, " s and features for ",
                 seconds, " s. Check label_rate, and that both are of one video.");
    } else if (gap > step_seconds / 2) {
      trimmed.push_back(in_quotes(videos[i].name));
    }
    videos[i].duration = seconds;
  }
  faults.throw_if_any();
  if (!trimmed.empty()) {
    warn(text("labels and features differ a little in length in ", counted(std::ssize(trimmed), "video"),
              ", so the features' counts: ", some_of(trimmed)));
  }
}

// Finds step_seconds from the durations, or checks it against them, and completes them.
void settle_step(StepLength steps, TrainingSettings& settings, const Path& data, bool trained) {
  const auto implied = steps.implied();
  if (!implied && settings.step_seconds == 0) {
    throw InputError(data.string(),
                     ": the annotations give no durations. Say how long a row of features lasts, with --set "
                     "step_seconds=SECONDS.");
  }
  if (settings.step_seconds == 0) settings.set("step_seconds", *implied, Source::data);
  if (const auto other = steps.contradicting(settings.step_seconds)) {
    if (trained) {
      throw InputError(data.string(), ": the model was trained at ", settings.step_seconds,
                       " s a step, and these files imply ", *other,
                       " s. Use data at its rate, or go on regardless with --set step_seconds=", *other, ".");
    }
    settings.take_from("step_seconds", *other, data);
  }
  steps.complete_durations(settings.step_seconds);
}

}  // namespace

std::vector<Array> open_rows(const RowRequest& request, std::vector<Video>& videos,
                             TrainingSettings& settings) {
  const Path& media = request.places.media();
  if (request.trained && !std::filesystem::exists(media)) {
    throw InputError(in_quotes(media),
                     " does not exist. Say where the data are with --features or --videos.");
  }
  const bool from_videos = !request.places.videos.empty(),
             extracted = from_videos || follow_description(request, settings);
  std::vector<Array> rows =
      from_videos ? extracted_rows(request, videos, settings) : open_features(media, videos, request.width);
  if (request.trained && rows[0].cols() != request.width) {
    throw InputError(media.string(), ": features are ", rows[0].cols(), " wide; this model needs ",
                     request.width);
  }
  for (size_t i = 0; i < videos.size(); ++i) {
    if (extracted) videos[i].duration = static_cast<double>(rows[i].rows()) * settings.step_seconds;
    if (rows[i].may_lack_rows()) videos[i].duration.reset();  // its last frames may be absent
  }
  if (rows[0].may_lack_rows()) settings.derive("step_seconds", 1.0 / 30);
  settle_step({videos, rows}, settings, media, request.trained);
  if (request.counts_frames) fit_frame_labels(videos, rows, settings.step_seconds);
  return rows;
}

void choose_extractor(const std::vector<Video>& videos, const std::vector<Recording>& recordings,
                      TrainingSettings& settings) {
  if (settings.extractor == "none") settings.set("extractor", "light", Source::data);
  if (settings.step_seconds > 0) return;
  std::vector<double> lengths, rates;
  for (const Video& video : videos) {
    if (video.subset != videos[0].subset) continue;
    for (const Segment& segment : video.segments) lengths.push_back(segment.end - segment.start);
  }
  for (const Recording& recording : recordings) rates.push_back(recording.rate);
  const double rate = std::clamp(median(rates), 1.0, 120.0);
  settings.set("step_seconds", std::clamp(std::round(median(lengths) / 6 * rate), 1.0, 60 * rate) / rate,
               Source::data);
}

std::vector<Recording> timed_recordings(const Path& folder, const std::vector<Video>& videos,
                                        double folder_rate, double otherwise) {
  std::vector<Recording> recordings = open_recordings(folder, videos);
  for (size_t i = 0; i < videos.size(); ++i) {
    Recording& one = recordings[i];
    if (one.rate == 0) {
      one.rate = folder_rate > 0      ? folder_rate
                 : videos[i].duration ? static_cast<double>(one.frames) / *videos[i].duration
                                      : otherwise;
    }
    if (one.rate == 0) {
      throw InputError(one.path.string(),
                       " is a folder of frames, and its video has no duration. Give their rate with --set "
                       "folder_rate=FPS.");
    }
  }
  return recordings;
}

}  // namespace fg
