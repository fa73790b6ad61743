#include <utility>

#include "train/tasks/trained_model.h"

namespace fg {

RawFrames::RawFrames(const TrainingSettings& settings, FrameSteps steps, double rate)
    : settings_(&settings), steps_(std::move(steps)) {
  constexpr double kLeastRate = 0.01, kMostRate = 10000;
  if (!(rate >= kLeastRate && rate <= kMostRate)) {
    throw InputError("the frame rate is ", rate, "; it must be from ", kLeastRate, " to ", kMostRate,
                     " frames a second");
  }
  video_.path = "frames";
  video_.rate = rate;
}

void RawFrames::add(Image frame) {
  const std::string size = text(frame.width, 'x', frame.height);
  if (std::min(frame.width, frame.height) < 1 || std::max(frame.width, frame.height) > kMaxImageSide) {
    throw InputError("the frame is ", size, "; each side must be from 1 to ", kMaxImageSide, " pixels");
  }
  if (std::ssize(frame.rgb) != 3 * frame.width * frame.height) {
    throw InputError("the frame has ", counted(std::ssize(frame.rgb), "byte"), ", and ", size, " needs ",
                     3 * frame.width * frame.height, ": red, green and blue for each pixel, with no padding");
  }
  if (video_.frames == 0) {
    video_.width = frame.width;
    video_.height = frame.height;
    frame_recordings({&video_, 1}, *settings_);
  }
  if (frame.width != video_.width || frame.height != video_.height) {
    throw InputError("the frame is ", size, ", and the first was ", video_.width, 'x', video_.height,
                     ". All frames of a video must have one size.");
  }
  latest_ = std::move(frame);
  ++video_.frames;
}

// The model's frame k is the picture on show at (k + 0.5) / rate seconds. If two meet at that moment, as when
// 30 frames a second become 15, it is the earlier one, which ffmpeg takes from a file.
std::optional<Step> RawFrames::next(bool skipped) {
  constexpr double kRounding = 1e-6;  // frames
  for (;;) {
    const double seconds = (static_cast<double>(taken_) + 0.5) / steps_.rate;
    if (seconds * video_.rate > static_cast<double>(video_.frames) + kRounding) return {};
    ++taken_;
    Image frame = video_.framing.applied_to(latest_);
    if (steps_.side > 0) frame = squeezed(frame, steps_.side);
    if (std::optional<Step> step = steps_.add(std::move(frame), skipped)) return step;
  }
}

}  // namespace fg
