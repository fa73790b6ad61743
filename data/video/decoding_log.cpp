// What ffmpeg's log says of a video: when its frames were shown, and where it is damaged.
//
// ffmpeg goes on past damage. It paints over a broken frame, and shows the last good one in place of those
// that it lost. A pause between frames proves nothing by itself, since phones and screen recorders leave out
// frames on purpose, and nor does a complaint, since many are harmless. Both together do.
#include <algorithm>

#include "data/parse.h"
#include "data/video/decoder.h"

namespace fg {
namespace {

bool has_any(const std::string& line, std::initializer_list<const char*> parts) {
  return std::ranges::any_of(parts, [&](const char* part) { return line.find(part) != std::string::npos; });
}

// What follows `before` in the line, up to `end`. Empty if the line has no such part.
std::string part_after(const std::string& line, const std::string& before, const char* end = "\n") {
  const size_t at = line.find(before);
  if (at == std::string::npos) return "";
  const size_t first = at + before.size();
  return line.substr(first, line.find(end, first) - first);
}

// The words in which ffmpeg and its decoders say that a picture is not what was recorded.
bool spoils_a_picture(const std::string& message) {
  return has_any(message, {"corrupt decoded frame", "error while decoding MB", "Error at MB",
                           "Could not find ref", "outside the valid range", "error dc", "error count:"});
}

bool tells_of_lost_bytes(const std::string& message) {
  return has_any(message, {"Packet corrupt", "corrupt input packet", "RTP: missed"});
}

}  // namespace

bool is_broadcast(const std::string& format) { return is_one_of(format, "mpegts mpeg hls rtsp rtp"); }

void DecodingLog::take_lines(std::string& log) {
  const size_t whole = log.rfind('\n') + 1;
  for (const std::string& line : split_at(log.substr(0, whole), '\n')) add_line(line);
  log.erase(0, whole);
}

// A line is "[source] [level] message". At the level info, ffmpeg also prints the file's own tags.
void DecodingLog::add_line(const std::string& line) {
  if (const std::string info = part_after(line, "[info] "); !info.empty()) {
    if (info.starts_with("Input #0, ")) format = part_after(info, ", ", ", from");
    if (info.starts_with("  Duration: ")) duration = parse_seconds(part_after(info, ": ", ","));
    if (const std::string angle = part_after(info, ": rotation of ", " "); !angle.empty()) {
      is_rotated = is_rotated || parse_number(angle).value_or(0) != 0;
    }
    if (const auto seconds = parse_number(info); seconds && info[0] != ' ') add_frame(*seconds);
    return;
  }
  const std::string warning = part_after(line, "[warning] ");
  if (warning.starts_with("Changing video frame properties")) changes_format = true;
  if (spoils_a_picture(warning) || tells_of_lost_bytes(warning)) add_complaint(warning);
  for (const char* level : {"[error] ", "[fatal] "}) {
    if (const std::string error = part_after(line, level); !error.empty()) add_complaint(error);
  }
}

void DecodingLog::add_complaint(const std::string& message) {
  complaint = trimmed(message);
  complaint_time_ = last_time_;
  const bool before_key_frame = frames_ == 0 && (format.empty() || is_broadcast(format));
  if (!spoils_a_picture(message) || before_key_frame) return;
  if (damage_.empty() || damage_.back().to < last_time_) {
    damage_.push_back({last_time_, last_time_ + frame_seconds(), complaint});
  }
}

void DecodingLog::add_frame(double seconds) {
  constexpr double kLongPause = 1, kFirstKeyFrame = 5, kReordering = 0.25;  // seconds
  const bool broadcast = is_broadcast(format);
  const std::string cause = complaint.empty() ? "It has no frames there" : complaint;
  if (frames_ == 0) {
    const double late = seconds - start_;
    if (broadcast ? late > kFirstKeyFrame : late > kReordering && !complaint.empty()) {
      damage_.push_back({start_, seconds, cause});
    }
    if (broadcast && !tells_of_lost_bytes(complaint)) complaint.clear();  // of frames before the key frame
    first_time = seconds;
  } else if (const double pause = seconds - last_time_; pause < -kLongPause) {
    damage_.push_back({last_time_, last_time_, "Its clock goes back there, as when files are joined"});
  } else if (pause > 1.5 * frame_seconds() && (!complaint.empty() || (broadcast && pause > kLongPause))) {
    damage_.push_back({last_time_, seconds, cause});
  }
  last_time_ = seconds;
  ++frames_;
}

// How long a frame usually lasts.
double DecodingLog::frame_seconds() const {
  if (rate_ > 0) return 1 / rate_;
  return frames_ > 1 ? (last_time_ - first_time.value_or(0)) / static_cast<double>(frames_ - 1) : 1;
}

std::optional<Damage> DecodingLog::damage_by(double seconds) const {
  if (!damage_.empty() && damage_[0].from <= seconds) return damage_[0];
  // After the last frame that it could decode, ffmpeg may repeat that one until the video should end.
  if (!complaint.empty() && seconds > last_time_ + 2.5 * frame_seconds()) {
    return Damage{last_time_, seconds, complaint};
  }
  return {};
}

void DecodingLog::forget_before(double seconds) {
  constexpr double kComplaintSeconds = 5;  // more than the reading of packets is ahead of their pictures
  std::erase_if(damage_, [&](const Damage& damage) { return damage.to < seconds; });
  if (complaint_time_ + kComplaintSeconds < seconds) complaint.clear();
}

bool DecodingLog::ended_early() const {
  if (complaint.empty()) return false;
  return frames_ == 0 || last_time_ + frame_seconds() + 0.5 < duration.value_or(0) ||
         has_any(complaint, {"Stream ends prematurely"});
}

}  // namespace fg
