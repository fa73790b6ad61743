#include "train/inputs/extractor.h"

#include "data/stores/store.h"
#include "train/pretrained/pretrained.h"

namespace fg {
namespace {

// Of all that decides a ViT's answer, so it is the same however the files were named or sharded.
std::string digest_of_vit(const Vit& vit, const PretrainedVit& pretrained) {
  Digest digest;
  digest.add(dump(
      Json{pretrained.config.heads, pretrained.config.epsilon, pretrained.pixel_mean, pretrained.pixel_std}));
  for (const auto& [name, tensor] : vit.state()) {
    digest.add({reinterpret_cast<const char*>(tensor.data<float>()), tensor.numel() * sizeof(float)});
  }
  return "vit-" + digest.hex();
}

}  // namespace

Json extractor_description(const TrainingSettings& settings) {
  return {{"format_version", 1},
          {"extractor", settings.extractor},
          {"extractor_digest", settings.extractor_digest},
          {"motion_cues", settings.motion_cues},
          {"step_seconds", settings.step_seconds}};
}

std::string extractor_named(const std::string& backbone) {
  if (backbone == "none" || backbone == "light") return "light";
  return fs::exists(backbone) ? stored_path(backbone) : backbone;
}

Extractor::Extractor(const TrainingSettings& settings, Device device)
    : step_seconds_(settings.step_seconds), motion_cues_(settings.motion_cues) {
  constexpr double kMotionRate = 15;  // frames a second. Between fewer, motion has no direction
  if (step_seconds_ < 1e-3 || step_seconds_ > 3600) {
    throw InputError("a row of ", step_seconds_,
                     " s cannot be extracted. The rate must be from one an hour to 1000 a second.");
  }
  if (motion_cues_) frames_per_row_ = std::max<int64_t>(std::llround(kMotionRate * step_seconds_), 1);
  if (settings.extractor == "light") return;
  const bool was_there = settings.extractor_digest != "none" && Path(settings.extractor).is_absolute();
  if (was_there && !fs::exists(settings.extractor)) {
    throw InputError("the backbone that made this model's features is no longer in ", settings.extractor,
                     ". Say where it is with --set extractor=FOLDER, or for `report` and --resume, correct "
                     "extractor in the run's config.json.");
  }
  const PretrainedVit pretrained(settings.extractor);
  pretrained.load_into(vit_.emplace(pretrained.config));
  digest_ = digest_of_vit(*vit_, pretrained);
  if (settings.extractor_digest != "none" && settings.extractor_digest != digest_) {
    throw InputError(
        "the backbone ", in_quotes(settings.extractor), " is not the one that made this model's features: ",
        "its weights or settings differ. Restore that one, or say where it is with --set extractor=FOLDER.");
  }
  vit_->to({.device = device});
  side_ = pretrained.config.image_size;
  pixel_mean_ = from_values({3}, pretrained.pixel_mean);
  pixel_std_ = from_values({3}, pretrained.pixel_std);
}

int64_t Extractor::width() const { return (vit_ ? vit_->positions.size(2) : 12) + (motion_cues_ ? 192 : 0); }

// The ViT's class token, of the whole frame squeezed to its square.
std::vector<float> Extractor::appearance(const Image& frame) const {
  std::vector<float> row;
  if (!vit_) {
    append_colours(frame, row);
    return row;
  }
  const NoGrad no_grad;
  const Tensor pixels =
      (from_values({1, side_ * side_, 3}, {frame.rgb.begin(), frame.rgb.end()}) / 255 - pixel_mean_) /
      pixel_std_;
  const Tensor tokens =
      (*vit_)(reshape(transpose(pixels, 1, 2), {1, 3, side_, side_}).to(vit_->positions.options()));
  for (const double value : slice(tokens, 1, 0, 1).values()) row.push_back(static_cast<float>(value));
  return row;
}

// A last step that is not whole gives no row.
Extractor::Rows Extractor::rows_from(FrameReader frames) const {
  return [this, frames, motion = MotionCues(),
          last = std::vector<float>()](bool skipped) mutable -> std::optional<std::vector<float>> {
    std::optional<Image> frame;
    for (int64_t i = 0; i < frames_per_row_; ++i) {
      frame = frames.next();
      if (!frame) return {};
      if (motion_cues_) motion.add(*frame);
    }
    if (!skipped || last.empty()) last = appearance(*frame);
    std::vector<float> row = last;
    if (motion_cues_) motion.append_to(row);
    return row;
  };
}

void Extractor::write(const Recording& recording, const Path& npy_file) const {
  replace_file(npy_file, [&](const Path& aside) {
    NpyWriter out(aside);
    const Rows next_row = rows_of(recording);
    while (const auto row = next_row(/*skipped=*/false)) out.add(*row);
    if (out.rows() == 0) {
      throw InputError(recording.path, " is shorter than one step, ", step_seconds_, " s");
    }
    out.finish();
    return true;
  });
}

}  // namespace fg
