#include "data/video/reader.h"

#include <iomanip>
#include <utility>

#include "data/faults.h"
#include "data/parse.h"
#include "data/video/ffmpeg.h"

namespace fg {

bool is_url_or_camera(const std::string& source) {
  const std::set<std::string> schemes = {"http",  "https", "rtsp", "rtsps", "rtmp",
                                         "rtmps", "rtp",   "srt",  "tcp",   "udp"};
  return source.starts_with("/dev/video") || (source.find("://") != std::string::npos &&
                                              schemes.contains(folded(source.substr(0, source.find("://")))));
}

FrameReader::FrameReader(const Recording& recording, double rate, int64_t side)
    : source_(recording), rate_(rate), side_(side) {
  if (recording.images.empty()) {
    start_ffmpeg({"-protocol_whitelist", "file", "-i", as_input(recording.path)}, false);
  }
  if (recording.rate == 0) {
    throw InputError(recording.path.string(),
                     " is a folder of frames. Give their rate with --set folder_rate=FPS.");
  }
}

// One decoding thread and a short look at the input, since both hold frames back.
FrameReader::FrameReader(const std::string& source, double rate, int64_t side) : rate_(rate), side_(side) {
  source_.path = source == "-" ? "standard input" : source;
  require_ffmpeg(source_.path);
  std::vector<std::string> input = {"-threads", "1", "-analyzeduration", "500000"};
  if (source.starts_with("/dev/video")) input.insert(input.end(), {"-f", "v4l2"});
  if (source == "-") input.insert(input.end(), {"-protocol_whitelist", "pipe"});
  input.insert(input.end(), {"-i", source == "-" ? "pipe:0" : source});
  start_ffmpeg(input, source == "-");
}

void FrameReader::start_ffmpeg(std::vector<std::string> input, bool reads_standard_input) {
  std::string filters = text(std::setprecision(12), "fps=fps=", rate_, ":start_time=0");
  if (side_ > 0) filters += text(",scale=", side_, ':', side_, ":flags=area");
  input.insert(input.begin(), {"ffmpeg", "-nostdin", "-v", "error"});
  input.insert(input.end(), {"-map", "0:V:0", "-vf", filters, "-pix_fmt", "rgb24", "-c:v", "ppm", "-threads",
                             "1", "-flush_packets", "1", "-f", "image2pipe", "-"});
  ffmpeg_ = std::make_shared<Process>(input, Process::Errors::collect, reads_standard_input);
}

std::optional<Image> FrameReader::next() {
  const double seconds = (static_cast<double>(count_++) + 0.5) / rate_;
  if (!source_.images.empty()) {
    const auto frame = static_cast<int64_t>(seconds * source_.rate);
    if (frame >= source_.frames) return {};
    Image image = read_image(source_.path / source_.images[frame]);
    return side_ > 0 ? squeezed(image, side_) : image;
  }
  if (!ffmpeg_) return {};
  if (auto picture = next_picture(ffmpeg_->output())) return picture;

  const auto ended = std::exchange(ffmpeg_, nullptr);
  const bool failed = ended->finish() != 0,
             is_cut = source_.frames > 0 && (seconds + 1 / rate_) * source_.rate <
                                                static_cast<double>(source_.frames - kSlackFrames);
  if (failed || is_cut) {
    throw InputError(
        source_.path.string(),
        count_ > 1 ? text(" is truncated or damaged at ", seconds, " s. ") : " is not a readable video. ",
        last_line(ended->errors()));
  }
  if (!ended->errors().empty()) {
    warn(text(source_.path.string(), " may be damaged. ffmpeg says: ", last_line(ended->errors())));
  }
  return {};
}

}  // namespace fg
