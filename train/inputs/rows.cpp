#include "train/inputs/rows.h"

#include "data/stores/features.h"
#include "train/inputs/extractor.h"

namespace fg {
namespace {

// A run of the first release has no digest of its ViT, and takes the first that it meets.
void take_digest(const Json& digest, const Path& source, TrainingSettings& settings) {
  if (settings.extractor_digest == "none") settings.set("extractor_digest", digest, Source::data);
  settings.take_from("extractor_digest", digest, source);
}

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
  const Extractor extractor(settings, request.device);
  if (!request.trained) take_digest(extractor.digest(), settings.extractor, settings);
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
        rows[i] = read_npy(cached_file(recordings[i].path, text(how, recordings[i].rate), make));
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
  if (request.trained) {
    folder.require_made_as(settings);
    return settings.extractor != "none";
  }
  const Path file = folder.description_file();
  for (const char* key : {"motion_cues", "step_seconds"}) {
    settings.take_from(key, field(*description, key), file);
  }

  // A run that is resumed, or starts from another, may know the same ViT in another place.
  const bool is_same_vit = settings.extractor != "none" && !folder.difference_from(settings);
  const Json& place = field(*description, "extractor");
  if (!is_same_vit) {
    settings.take_from("extractor", place, file);
  } else if (Path(settings.extractor).is_absolute() && !fs::exists(settings.extractor)) {
    settings.set("extractor", place, Source::data);
  }
  const Json& digest = field(*description, "extractor_digest");
  if (!is_same_vit || digest != "none") take_digest(digest, file, settings);
  return true;
}

// A new run that knows its extractor keeps these settings for the videos that it will be given later.
void require_no_video_settings(const RowRequest& request, const TrainingSettings& settings, bool extracted) {
  if (!request.trained && settings.extractor != "none") return;
  std::vector<std::string> keys = {"motion_cues", "folder_rate"};
  if (request.trained && !extracted) keys.emplace_back("extractor");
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

void require_folder_rate(const Recording& folder, double rate, double duration) {
  const Length length{static_cast<double>(folder.frames), duration};
  if (fitting({length}, Clock::every(1 / rate))[0]) return;
  throw InputError(folder.path, " has ", folder.frames, " frames, which at folder_rate=", rate, " last ",
                   length.rows / rate, " s, not ", duration,
                   ". Correct the frames or the duration, or give each folder its own rate with --set "
                   "folder_rate=0.");
}

}  // namespace

std::vector<Array> open_rows(const RowRequest& request, std::vector<Video>& videos,
                             TrainingSettings& settings) {
  const Path& media = request.places.media();
  if (request.trained && !fs::exists(media)) {
    throw InputError(in_quotes(media),
                     " does not exist. Say where the data are with --features or --videos.");
  }
  const bool from_videos = !request.places.videos.empty();
  const bool extracted = from_videos || follow_description(request, settings);
  if (!from_videos) require_no_video_settings(request, settings, extracted);
  std::vector<Array> rows =
      from_videos ? extracted_rows(request, videos, settings) : open_features(media, videos, request.width);
  if (request.trained && rows[0].cols() != request.width) {
    throw InputError(media, ": features are ", rows[0].cols(), " wide; this model needs ", request.width);
  }
  if (extracted) {
    settings.take_from("window_seconds", 0, media);
    for (size_t i = 0; i < videos.size(); ++i) {
      videos[i].duration = static_cast<double>(rows[i].rows()) * settings.step_seconds;
    }
  }
  if (request.ahead == 0) require_every_row(rows, videos, media);
  set_clocks(request, rows, videos, settings);
  require_labels_in_time(videos, settings, request.ahead);
  if (request.trained && !extracted) require_own_features(request.places, request.width);
  return rows;
}

void choose_extractor(const std::vector<Video>& videos, const std::vector<Recording>& recordings,
                      TrainingSettings& settings) {
  if (settings.extractor == "none") settings.set("extractor", "light", Source::data);
  if (settings.step_seconds > 0) return;
  std::vector<double> lengths;
  for (const Video& video : videos) {
    if (video.subset != videos[0].subset) continue;
    for (const Segment& segment : video.segments) lengths.push_back(segment.end - segment.start);
  }
  const double rate = std::clamp(median(transformed(recordings, &Recording::rate)), 1.0, 120.0);
  settings.set("step_seconds", std::clamp(std::round(median(lengths) / 6 * rate), 1.0, 60 * rate) / rate,
               Source::data);
}

std::vector<Recording> timed_recordings(const Path& folder, const std::vector<Video>& videos,
                                        double folder_rate, double otherwise) {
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

}  // namespace fg
