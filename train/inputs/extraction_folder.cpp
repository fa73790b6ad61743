// The folder that `extract` writes, and the records that tell when its features are stale.
#include <unistd.h>

#include "train/inputs/extractor.h"

namespace fg {
namespace {

// Of every byte of a file, or of a folder's frames in their order.
std::string digest_of_content(const Path& path) {
  if (!fs::is_directory(path)) return Digest().add_file(path).hex();
  Digest digest;
  for (const std::string& frame : open_recording(path).images) digest.add_file(path / frame);
  return digest.hex();
}

// Videos are large, so the cache keeps their digests for as long as they are not touched.
std::string digest_of_video(const Path& video) {
  const auto write = [&](const Path& target) {
    write_file(target, [&](std::ostream& out) { out << digest_of_content(video); });
  };
  try {
    return std::string(map_file(cached_file(video, "digest", write)).view);
  } catch (const Error&) {
    return digest_of_content(video);  // the cache may be full, or closed to us
  }
}

// Two folders of one name, of which one is no longer there.
bool has_moved(const Path& one, const Path& other) {
  if (!one.is_absolute() || !other.is_absolute() || one.filename() != other.filename()) return false;
  std::error_code error;
  return !fs::exists(one, error) || !fs::exists(other, error);
}

}  // namespace

Path ExtractionFolder::resolved(const Json& relative) const {
  return relative.is_string() ? absolute_path(path_, relative) : "";
}

std::optional<Json> ExtractionFolder::description() const {
  if (!fs::exists(description_file())) return {};
  Json description = with_old_values("extractor", read_json(description_file()));
  if (field(description, "format_version") != extractor_description({})["format_version"]) {
    throw InputError(description_file(), " is damaged, or from a newer foregrad");
  }
  Json& extractor = description["extractor"];
  if (!extractor.is_string() || as_number(field(description, "step_seconds")).value_or(0) <= 0) {
    throw InputError(description_file(), " is damaged: it needs extractor and step_seconds");
  }
  if (extractor.get<std::string>().starts_with('.')) extractor = resolved(extractor).string();
  return description;
}

void ExtractionFolder::describe(const TrainingSettings& settings) const {
  Json description = extractor_description(settings);
  const Path backbone = settings.extractor;
  if (backbone.is_absolute()) description["extractor"] = path_from(path_, backbone);
  write_json(description_file(), description, /*indent=*/2);
}

std::optional<std::string> ExtractionFolder::difference_from(const TrainingSettings& settings) const {
  const std::optional<Json> stored = description();
  if (!stored) return {};
  const double step = as_number(field(*stored, "step_seconds")).value_or(0);
  if (settings.step_seconds > 0 && std::abs(step / settings.step_seconds - 1) > 1e-5) return "step_seconds";
  if (settings.extractor == "none") return {};  // a run that does not know what made its own features
  if (field(*stored, "motion_cues") != settings.motion_cues) return "motion_cues";
  const std::string crop = as_text(field(*stored, "crop"));
  if (settings.crop != "none" && parse_crop(crop) != parse_crop(settings.crop)) return "crop";
  const Region shape = shape_seen(as_text(field(*stored, "frame_size")), crop);
  if (!shape.has_shape_of(shape_seen(settings.frame_size, settings.crop))) return "frame_size";

  // A backbone is known by its digest, wherever it is. The first release kept only its name.
  // Until the size of frames was recorded, it was the extractor's own.
  const std::string digest = as_text(field(*stored, "extractor_digest"));
  const Json& size = field(*stored, "image_size");
  const bool is_resized = digest.ends_with("px") || settings.extractor_digest.ends_with("px");
  if (is_resized && size != settings.image_size()) return "image_size";
  if (digest != "none" && settings.extractor_digest != "none") {
    return digest == settings.extractor_digest ? std::nullopt : std::optional("extractor_digest");
  }
  const std::string name = stored->at("extractor");
  std::error_code absent;
  if (name == settings.extractor || fs::equivalent(name, settings.extractor, absent)) return {};
  return has_moved(name, settings.extractor) ? std::nullopt : std::optional("extractor");
}

void ExtractionFolder::require_made_as(const TrainingSettings& trained) const {
  const std::optional<std::string> key = difference_from(trained);
  if (!key) return;
  throw InputError(description_file(), ": ", *key, " is ", excerpt(field(description().value(), *key)),
                   ", but the model was trained with ", dump(extractor_description(trained)[*key]),
                   ". Extract these features again in that way, at --rate ", 1 / trained.step_seconds, '.');
}

void ExtractionFolder::require_no_replaced_video(const std::vector<Path>& feature_files) const {
  Faults faults;
  for (const Path& file : feature_files) {
    const Json source = read_json_or_null(source_file(file.stem()));
    const Path video = resolved(field(source, "video"));
    std::error_code error;
    // Features may be shared without their videos, and a folder of frames emptied to make room.
    if (access(video.c_str(), R_OK) != 0 || fs::is_empty(video, error)) continue;
    if (field(source, "video_digest") == digest_of_video(video)) continue;
    faults.add(video, " has changed since ", file, " was made from it. Run `extract` again, or ",
               "to keep those features, delete ", source_file(file.stem()).string());
  }
  faults.throw_if_any();
}

ExtractionFolder::State ExtractionFolder::state_of(const Path& video, double folder_rate) const {
  const std::string name = recording_name(video);
  const Json source = read_json_or_null(source_file(name));
  if (source.is_null() || !fs::exists(features_file(name))) return State::unknown;
  const Json& digest = field(source, "video_digest");
  if (digest != digest_of_video(video)) {
    const Path earlier = resolved(field(source, "video"));
    if (!fs::exists(earlier) || digest != digest_of_video(earlier)) return State::replaced;
    throw InputError(features_file(name), " was made from ", earlier, ", and ", video,
                     " has the same name. Rename one, or delete those features.");
  }
  const bool other_rate = fs::is_directory(video) && folder_rate > 0 && field(source, "rate") != folder_rate;
  const bool altered = field(source, "features_digest") != digest_of_content(features_file(name));
  return other_rate || altered ? State::unknown : State::current;
}

// The record is written last, so a kill between the two files leaves features that are made again.
void ExtractionFolder::add(const Recording& recording, const Extractor& extractor) const {
  const std::string name = recording_name(recording.path);
  const Path video = stored_path(recording.path);  // if it is a link, it keeps its own name
  Json source = {{"video", Path(path_from(path_, video.parent_path())) / video.filename()},
                 {"video_digest", digest_of_video(recording.path)},
                 {"rate", recording.rate}};
  extractor.write(recording, features_file(name));
  source["features_digest"] = digest_of_content(features_file(name));
  fs::create_directories(source_file(name).parent_path());
  write_json(source_file(name), source, /*indent=*/2);
}

void ExtractionFolder::remove_features_of(const Path& video) const {
  fs::remove(features_file(recording_name(video)));
  fs::remove(source_file(recording_name(video)));
}

}  // namespace fg
