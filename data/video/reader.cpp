#include "data/video/reader.h"

#include <utility>

#include "data/faults.h"
#include "data/parse.h"
#include "data/video/ffmpeg.h"

namespace fg {
namespace {

std::string scheme_of(const std::string& source) {
  const size_t end = source.find("://");
  return end == std::string::npos ? "" : folded(source.substr(0, end));
}

// A server can tell the length of a file, and not that of a broadcast.
bool server_states_length(const std::string& url) {
  try {
    Process curl(
        {"curl", "--silent", "--fail", "--head", "--location", "--globoff", "--max-time", "2", "--url", url});
    const std::string answers = folded(curl.rest_of_output());
    const size_t last = answers.rfind("\nhttp/") + 1;  // those before it are redirections
    const size_t length = answers.find("\ncontent-length:", last);
    return curl.finish() == 0 && length != std::string::npos &&
           std::atoll(&answers[answers.find(':', length) + 1]) > 0;
  } catch (const InputError&) {
    return false;  // curl is optional
  }
}

}  // namespace

bool is_url_or_camera(const std::string& source) {
  const std::set<std::string> schemes = {"http",  "https", "rtsp", "rtsps", "rtmp",
                                         "rtmps", "rtp",   "srt",  "tcp",   "udp"};
  return source.starts_with("/dev/video") || schemes.contains(scheme_of(source));
}

// The server is asked last, and only now, since a live one may take a single connection.
bool VideoStream::is_live() {
  if (!decoder_ || address_ == "-") return false;
  if (!scheme_of(address_).starts_with("http")) return true;
  if (!is_live_) {
    const bool is_playlist = decoder_->log.format == "hls" || decoder_->log.format == "dash";
    is_live_ = !decoder_->log.duration && (is_playlist || !server_states_length(address_));
  }
  return *is_live_;
}

FrameReader::FrameReader(const Recording& recording, double rate, int64_t side)
    : source_(recording), rate_(rate), side_(side) {
  if (recording.rate == 0) {
    throw InputError(recording.path.string(),
                     " is a folder of frames. Give their rate with --set folder_rate=FPS.");
  }
  if (recording.images.empty()) {
    start_decoder({"-protocol_whitelist", "file", "-i", as_input(recording.path)});
  }
}

// One decoding thread and a short look at the input, since both hold frames back.
FrameReader::FrameReader(VideoStream* stream, double rate, int64_t side)
    : stream_(stream), rate_(rate), side_(side) {
  const std::string& address = stream->address_;
  source_.path = stream->name();
  require_ffmpeg(source_.path);
  std::vector<std::string> input = {"-threads", "1", "-analyzeduration", "500000"};
  if (address.starts_with("/dev/video")) input.insert(input.end(), {"-f", "v4l2"});
  if (address == "-") input.insert(input.end(), {"-protocol_whitelist", "pipe"});
  input.insert(input.end(), {"-i", address == "-" ? "pipe:0" : address});
  start_decoder(input);
  stream->decoder_ = decoder_;
}

void FrameReader::start_decoder(std::vector<std::string> input) {
  VideoDecoder::Job job{std::move(input), rate_};
  if (side_ > 0) job.filters = text(",scale=", side_, ':', side_, ":flags=area");
  decoder_ = std::make_shared<VideoDecoder>(source_, job);
}

std::optional<Image> FrameReader::next() {
  const double seconds = (static_cast<double>(count_++) + 0.5) / rate_;
  if (!source_.images.empty()) {
    const auto frame = static_cast<int64_t>(seconds * source_.rate);
    if (frame >= source_.frames) return {};
    Image image = read_image(source_.path / source_.images[frame]);
    return side_ > 0 ? squeezed(image, side_) : image;
  }
  if (!decoder_) return {};
  if (std::optional<Image> picture = decoder_->next()) {
    check_picture(seconds);
    return picture;
  }
  check_end(seconds);
  decoder_.reset();
  return {};
}

void FrameReader::check_picture(double seconds) {
  const std::optional<Damage> damage = decoder_->log.damage_by(seconds);
  const bool was_in_damage = std::exchange(in_damage_, damage.has_value());
  if (!damage) return;
  if (stream_ == nullptr || !stream_->is_live()) return decoder_->require_whole_by(seconds);
  if (!was_in_damage) {
    warn(text(stream_->name(), " lost frames from about ", damage->from, " s (", damage->cause,
              "). Those steps are skipped."));
  }
  stream_->lost_frames = true;
  decoder_->log.forget_before(seconds + 1 / rate_);
}

void FrameReader::check_end(double seconds) const {
  // A file has been measured. Of a stream, only ffmpeg can tell.
  const bool is_cut = stream_ != nullptr ? decoder_->log.ended_early()
                                         : (seconds + 1 / rate_) * source_.rate <
                                               static_cast<double>(source_.frames - kSlackFrames);
  if (is_cut || decoder_->failed()) decoder_->refuse_as_cut_at(seconds);
  if (stream_ == nullptr) decoder_->report_harmless_complaint();
}

}  // namespace fg
