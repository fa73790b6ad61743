#include "train/inputs/rows.h"

#include "data/stores/features.h"
#include "train/inputs/extractor.h"
#include "train/tasks/statistics.h"

namespace fg {
namespace {

void require_folder_rate(const Recording& folder, double rate, double duration) {
  const Length length{static_cast<double>(folder.frames), duration};
  if (fitting({length}, Clock::every(1 / rate))[0]) return;
  throw InputError(folder.path, " has ", folder.frames, " frames, which at folder_rate=", rate, " last ",
                   length.rows / rate, " s, not ", duration,
                   ". Correct the frames or the duration, or give each folder its own rate with --set "
                   "folder_rate=0.");
}

// Gives the median action six rows, if the videos have the frames for that.
void choose_extractor(const std::vector<Video>& videos, const std::vector<Recording>& recordings,
                      TrainingSettings& settings) {
  if (settings.extractor == "none") settings.set("extractor", "light", Source::data);
  if (settings.step_seconds > 0) return;
  std::vector<Video> training = videos;
  std::erase_if(training, [&](const Video& video) { return video.subset != videos[0].subset; });
  const double rate = std::clamp(median(transformed(recordings, &Recording::rate)), 1.0, 120.0);
  settings.set("step_seconds",
               std::clamp(std::round(median_length(training) / 6 * rate), 1.0, 60 * rate) / rate,
               Source::data);
}

// A folder of frames gets its rate from `folder_rate`, or else from its duration, or else `otherwise`.
std::vector<Recording> timed_recordings(const Path& folder, const std::vector<Video>& videos,
                                        double folder_rate, double otherwise = 0) {
  std::vector<Recording> recordings = open_recordings(folder, videos);
  for (size_t i = 0; i < videos.size(); ++i) {
    Recording& one = recordings[i];
    if (one.rate > 0) continue;
    const std::optional<double> duration = videos[i].duration;
    if (folder_rate > 0 && duration) require_folder_rate(one, folder_rate, *duration);
    one.rate = duration ? static_cast<double>(one.frames) / *duration : otherwise;
    if (folder_rate > 0) one.rate = folder_rate;
    if (one.rate == 0) {
      throw InputError(one.path,
                       " is a folder of frames, and its video has no duration. Give their rate with --set "
                       "folder_rate=FPS.");
    }
  }
  return recordings;
}

// Training takes the size of frames from the first subset, which is the one that it learns from.
void frame_videos(const RowRequest& request, const std::vector<Video>& videos,
                  std::vector<Recording>& recordings, TrainingSettings& settings) {
  std::vector<Recording> training;
  for (size_t i = 0; i < videos.size(); ++i) {
    if (same_subset(videos[i].subset, videos[0].subset)) training.push_back(recordings[i]);
  }
  if (!request.trained()) choose_frame_size(training, settings);
  frame_recordings(recordings, settings);
  for (size_t i = 0; i < videos.size(); ++i) recordings[i].framing.mirrors = videos[i].is_mirrored;
}

// A run of the first release has no digest of its backbone, and takes the first that it meets.
void take_digest(const Json& digest, const Path& source, TrainingSettings& settings) {
  if (settings.extractor_digest == "none") settings.set("extractor_digest", digest, Source::data);
  settings.take_from("extractor_digest", digest, source);
}

// A size of 0 stands for the extractor's own, in settings that have not met it and in the files of early
// releases.
void take_image_size(const Json& size, const Path& source, TrainingSettings& settings) {
  if (settings.image_size() == 0) settings.set("image_size", size, Source::data);
  const bool may_be_resized = settings.was_asked("image_size") || settings.extractor_digest.ends_with("px");
  if (size != 0 || may_be_resized) settings.take_from("image_size", size, source);
}

std::vector<Array> extracted_rows(const RowRequest& request, const std::vector<Video>& videos,
                                  TrainingSettings& settings) {
  if (request.trained() && settings.extractor == "none") {
    throw InputError(
        "this run was trained on features that foregrad did not extract, so it cannot read videos. Give "
        "--features.");
  }
  std::vector<Recording> recordings = timed_recordings(request.places.videos, videos, settings.folder_rate);
  frame_videos(request, videos, recordings, settings);
  choose_extractor(videos, recordings, settings);
  const Extractor extractor(settings, request.device);
  if (!request.trained()) {
    take_digest(extractor.digest(), settings.extractor, settings);
    take_image_size(extractor.image_size(), settings.extractor, settings);
  }
  const std::string how = text(extractor_description(settings), extractor.digest());
  std::vector<Array> rows(recordings.size(), Array(zeros({0, 0})));
  Faults faults;
  Progress progress(std::ssize(recordings), "videos");
  // A rank extracts its own videos first, and then finds the others' in the cache.
  for (const bool own : {true, false}) {
    for (int64_t i = 0; i < std::ssize(recordings); ++i) {
      if (is_own(i) != own) continue;
      faults.attempt([&] {
        const auto make = [&](const Path& target) { extractor.write(recordings[i], target); };
        const std::string purpose = text(how, recordings[i].rate, recordings[i].framing.filters());
        rows[i] = read_npy(cached_file(recordings[i].path, purpose, make));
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
  const ExtractionFolder folder(request.places.features);
  const std::optional<Json> description = folder.description();
  if (!description) return false;
  folder.require_no_replaced_video(files_in(request.places.features, "npy"));
  if (request.trained()) {
    folder.require_made_as(settings);
    return settings.extractor != "none";
  }
  const Path file = folder.description_file();
  for (const char* key : {"motion_cues", "step_seconds"}) {
    settings.take_from(key, field(*description, key), file);
  }
  for (const char* key : {"frame_size", "crop"}) {
    const Json& value = field(*description, key);
    settings.was_asked(key) ? settings.take_from(key, value, file) : settings.set(key, value, Source::data);
  }

  // A run that is resumed, or starts from another, may know the same backbone in another place.
  const bool is_same = settings.extractor != "none" && !folder.difference_from(settings);
  const Json& place = field(*description, "extractor");
  if (!is_same) {
    settings.take_from("extractor", place, file);
  } else if (Path(settings.extractor).is_absolute() && !fs::exists(settings.extractor)) {
    settings.set("extractor", place, Source::data);
  }
  take_image_size(field(*description, "image_size"), file, settings);
  const Json& digest = field(*description, "extractor_digest");
  if (!is_same || digest != "none") take_digest(digest, file, settings);
  return true;
}

// A new run that knows its extractor keeps these settings for the videos that it will be given later.
void require_no_video_settings(const RowRequest& request, const TrainingSettings& settings, bool extracted) {
  if (!request.trained() && settings.extractor != "none") return;
  std::vector<std::string> keys = {"motion_cues", "folder_rate", "frame_size", "crop"};
  const bool has_frames_path =
      settings.to_json().contains("path");  // whose settings it accepts on either path
  if (!has_frames_path) keys.emplace_back("image_size");
  if (request.trained() && !extracted) keys.emplace_back("extractor");
  for (const std::string& key : keys) {
    if (!settings.was_asked(key)) continue;
    throw InputError(key, " has no effect on the features in ", request.places.features,
                     ". Leave it out, or give --videos.");
  }
}

// A database may lack frames.
void require_every_row(const std::vector<Array>& rows, const std::vector<Video>& videos, const Path& data) {
  Faults faults;
  for (size_t i = 0; i < videos.size(); ++i) {
    if (const std::optional<int64_t> row = first_missing_row(rows[i])) {
      faults.add(data, " has no frame ", *row + 1, " of ", in_quotes(videos[i].name),
                 ", nor one just before it, and this model reads every frame. Use the full database.");
    }
  }
  faults.throw_if_any();
}

std::vector<Array> open_rows(const RowRequest& request, std::vector<Video>& videos,
                             TrainingSettings& settings) {
  const Path& media = request.places.media();
  if (request.trained() && !fs::exists(media)) {
    throw InputError(in_quotes(media),
                     " does not exist. Say where the data are with --features or --videos.");
  }
  const bool from_videos = !request.places.videos.empty();
  const bool extracted = from_videos || follow_description(request, settings);
  if (!from_videos) require_no_video_settings(request, settings, extracted);
  const bool knows_width = request.trained() || settings.source(settings.width_key) > Source::data;
  const int64_t width = knows_width ? settings.width() : 0;
  std::vector<Array> rows = from_videos ? extracted_rows(request, videos, settings)
                                        : open_features(media, videos, width, settings.crop_axis);
  if (request.trained() && rows[0].cols() != width) {
    throw InputError(media, ": features are ", rows[0].cols(), " wide; this model needs ", width);
  }
  if (extracted) {
    settings.take_from("window_seconds", 0, media);
    for (size_t i = 0; i < videos.size(); ++i) {
      videos[i].duration = static_cast<double>(rows[i].rows()) * settings.step_seconds;
    }
  }
  if (request.ahead == 0) require_every_row(rows, videos, media);
  set_clocks(request, rows, videos, settings);
  if (request.trained() && !extracted) require_own_features(request.places, width, settings.crop_axis);
  return rows;
}

// Features of the right size, without extracting them.
std::vector<Array> rows_to_come(const RowRequest& request, std::vector<Video>& videos,
                                TrainingSettings& settings) {
  std::vector<Recording> recordings = timed_recordings(request.places.videos, videos, settings.folder_rate);
  frame_videos(request, videos, recordings, settings);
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

// For a model that reads frames itself, each frame is a step.
std::vector<Recording> open_frames(const RowRequest& request, std::vector<Video>& videos,
                                   TrainingSettings& settings) {
  settings.take_from("window_seconds", 0, request.places.videos);
  std::vector<Recording> recordings =
      timed_recordings(request.places.videos, videos, settings.folder_rate,
                       settings.step_seconds > 0 ? 1 / settings.step_seconds : 0);
  frame_videos(request, videos, recordings, settings);
  for (size_t i = 0; i < videos.size(); ++i) {
    videos[i].clock = {1 / recordings[i].rate, recordings[i].rate};
    videos[i].duration = static_cast<double>(recordings[i].frames) / recordings[i].rate;
  }
  if (settings.step_seconds == 0) {
    settings.set("step_seconds", 1 / median(transformed(recordings, &Recording::rate)), Source::data);
  }
  if (request.use == Use::check) FrameStore(recordings, 1, 0);  // decodes the end of each
  return recordings;
}

}  // namespace

Dataset Dataset::part(size_t start, size_t count) const {
  Dataset some{{}, {}, {}, first + start};
  for (size_t i = start; i < start + count; ++i) {
    some.videos.push_back(videos[i]);
    if (!features.empty()) some.features.push_back(features[i]);
    if (!recordings.empty()) some.recordings.push_back(recordings[i]);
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

Dataset open_dataset(const RowRequest& request, std::vector<Video> videos, TrainingSettings& settings) {
  const DataPlaces& places = request.places;
  if (!places.videos.empty() && settings.was_asked("crop_axis") && settings.crop_axis != kNoCrops) {
    throw InputError("crop_axis has no effect on videos. Leave it out, or give --features.");
  }
  Dataset data{std::move(videos)};
  if (settings.reads_frames()) {
    data.recordings = open_frames(request, data.videos, settings);
  } else if (request.use == Use::check && places.features.empty()) {
    data.features = places.videos.empty() ? rows_of_durations(data.videos, settings)
                                          : rows_to_come(request, data.videos, settings);
  } else {
    data.features = open_rows(request, data.videos, settings);
  }
  require_labels_in_time(data.videos, settings, request.ahead);
  if (!data.features.empty()) settings.take_from(settings.width_key, data.features[0].cols(), places.media());
  return data;
}

}  // namespace fg
