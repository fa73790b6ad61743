#include "train/inputs/extractor.h"

#include "data/stores/store.h"

namespace fg {

Json extractor_description(const TrainingSettings& settings) {
  return {{"format_version", 1},
          {"extractor", settings.extractor},
          {"extractor_digest", settings.extractor_digest},
          {"image_size", settings.image_size()},
          {"frame_size", settings.frame_size},
          {"crop", settings.crop},
          {"motion_cues", settings.motion_cues},
          {"step_seconds", settings.step_seconds}};
}

// The crop of training belongs to frames of frame_size. One that is given later is in the video's own pixels.
Framing framing_of(const TrainingSettings& settings) {
  const Region frame = parse_frame_size(settings.frame_size), crop = parse_crop(settings.crop);
  if (!settings.trained_crop.empty()) return {crop, shape_seen(settings.frame_size, settings.trained_crop)};
  if (frame.empty()) return {crop};
  crop.require_within(frame);
  return {{}, frame, crop};
}

void choose_frame_size(const std::vector<Recording>& recordings, TrainingSettings& settings) {
  const bool has_new_crop = settings.was_asked("crop") && !settings.was_asked("frame_size");
  if (settings.frame_size != "auto" && !has_new_crop) return;
  std::map<std::string, int64_t> counts;
  for (const Region& frame : transformed(recordings, &Recording::shown)) {
    ++counts[text(frame.width, 'x', frame.height)];
  }
  if (!counts.empty()) settings.set("frame_size", commonest(counts).first, Source::data);
}

void frame_recordings(std::span<Recording> recordings, const TrainingSettings& settings) {
  const Framing framing = framing_of(settings);
  std::set<std::string> cut;
  for (Recording& recording : recordings) {
    if (recording.frame_as(framing)) cut.insert(recording_name(recording.path));
  }
  if (cut.empty()) return;
  warn("the model sees frames of the shape ", framing.shape.width, 'x', framing.shape.height,
       ", so only the middle of ", some_quoted(cut),
       " is used. --set crop=x,y,width,height picks another region.");
}

std::string extractor_named(const std::string& backbone) {
  if (backbone == "none" || backbone == "light") return "light";
  return fs::exists(backbone) ? stored_path(backbone) : backbone;
}

Extractor::Extractor(const TrainingSettings& settings, Device device)
    : step_seconds_(settings.step_seconds), motion_cues_(settings.motion_cues), side_(settings.image_size()) {
  constexpr int64_t kLightSide = 64;
  constexpr double kMotionRate = 15;  // frames a second. Between fewer, motion has no direction
  if (step_seconds_ < 1e-3 || step_seconds_ > 3600) {
    throw InputError("a row of ", step_seconds_,
                     " s cannot be extracted. The rate must be from one an hour to 1000 a second.");
  }
  if (motion_cues_) frames_per_row_ = std::max<int64_t>(std::llround(kMotionRate * step_seconds_), 1);
  const bool was_there = settings.extractor_digest != "none" && Path(settings.extractor).is_absolute();
  if (was_there && !fs::exists(settings.extractor)) {
    throw InputError("the backbone that made this model's features is no longer in ", settings.extractor,
                     ". Say where it is with --set extractor=FOLDER, or for `report` and --resume, correct "
                     "extractor in the run's config.json.");
  }
  const auto backbone =
      settings.extractor == "light" ? std::nullopt : std::optional(Backbone(settings.extractor));
  const int64_t own_side = backbone ? backbone->image_size : kLightSide;
  if (side_ == 0) side_ = own_side;
  if (backbone) digest_ = encoder_.emplace(*backbone, side_, device).digest;
  if (side_ != own_side) digest_ = text(backbone ? digest_ : "light", '-', side_, "px");
  if (backbone && settings.extractor_digest != "none" && settings.extractor_digest != digest_) {
    throw InputError("the backbone ", in_quotes(settings.extractor),
                     " is not the one that made this model's features: ",
                     "its weights, its settings or image_size differ. Restore that one, or say where it is "
                     "with --set extractor=FOLDER.");
  }
}

int64_t Extractor::width() const { return (encoder_ ? encoder_->width : 12) + (motion_cues_ ? 192 : 0); }

// Of the whole frame, squeezed to its square.
std::vector<float> Extractor::appearance(const Image& frame) const {
  std::vector<float> row;
  if (!encoder_) {
    append_colours(frame, row);
    return row;
  }
  const Tensor levels =
      from_values({1, side_, side_, 3}, std::vector<double>(frame.rgb.begin(), frame.rgb.end()));
  for (const double value : (*encoder_)(levels).values()) row.push_back(static_cast<float>(value));
  return row;
}

// A last step that is not whole gives no row.
Extractor::Rows Extractor::rows() const {
  return [this, motion = MotionCues(), last = std::vector<float>(), count = int64_t{0}](
             const Image& frame, bool skipped) mutable -> std::optional<std::vector<float>> {
    if (motion_cues_) motion.add(frame);
    if (++count % frames_per_row_ != 0) return {};
    if (!skipped || last.empty()) last = appearance(frame);
    std::vector<float> row = last;
    if (motion_cues_) motion.append_to(row);
    return row;
  };
}

void Extractor::write(const Recording& recording, const Path& npy_file) const {
  replace_file(npy_file, [&](const Path& aside) {
    NpyWriter out(aside);
    FrameReader frames(recording, frame_rate(), side_);
    const Rows row_after = rows();
    while (const std::optional<Image> frame = frames.next()) {
      if (const auto row = row_after(*frame, /*skipped=*/false)) out.add(*row);
    }
    if (out.rows() == 0) {
      throw InputError(recording.path, " is shorter than one step, ", step_seconds_, " s");
    }
    out.finish();
    return true;
  });
}

}  // namespace fg
