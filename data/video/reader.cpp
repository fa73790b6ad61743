// Frames from first to last at a fixed rate, from a recording or from a stream.
#include <utility>

#include "data/faults.h"
#include "data/parse.h"
#include "data/video/decoder.h"

namespace fg {
namespace {

std::string scheme_of(const std::string& source) {
  const size_t end = source.find("://");
  return end == std::string::npos ? "" : folded(source.substr(0, end));
}

// A server can tell the length of a file, and not that of a broadcast.
bool server_states_length(const std::string& url) {
  try {
    CurlAnswer answer = curl(url, {"--fail", "--head", "--max-time", "2", "--output", "/dev/null"});
    return answer.curl_status == 0 && parse_number(answer.headers["content-length"]) > 0;
  } catch (const InputError&) {
    return false;  // curl is optional
  }
}

}  // namespace

bool is_url_or_camera(const std::string& source) {
  return source.starts_with("/dev/video") ||
         is_one_of(scheme_of(source), "http https rtsp rtsps rtmp rtmps rtp srt tcp udp");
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
    throw InputError(recording.path, " is a folder of frames. Give their rate with --set folder_rate=FPS.");
  }
  if (recording.images.empty()) start_decoder("");
}

FrameReader::FrameReader(VideoStream* stream, double rate, int64_t side)
    : stream_(stream), rate_(rate), side_(side) {
  source_.path = stream->name();
  source_.framing = stream->framing;
  require_ffmpeg(source_.path);
  start_decoder(stream->address_);
  stream->decoder_ = decoder_;
}

void FrameReader::start_decoder(const std::string& address) {
  const std::string squeeze = side_ > 0 ? text(",scale=", side_, ':', side_, ":flags=area") : "";
  decoder_ = std::make_shared<VideoDecoder>(
      source_, VideoDecoder::Job{rate_, 0, source_.framing.filters() + squeeze, {}, address});
}

std::optional<Image> FrameReader::next() {
  const double seconds = (static_cast<double>(count_++) + 0.5) / rate_;
  if (!source_.images.empty()) {
    const auto frame = static_cast<int64_t>(seconds * source_.rate);
    if (frame >= source_.frames) return {};
    Image image = source_.framing.applied_to(read_image(source_.path / source_.images[frame]));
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
    warn(stream_->name(), " lost frames from about ", damage->from, " s (", damage->cause,
         "). Those steps are skipped.");
  }
  stream_->lost_frames = true;
  decoder_->log.forget_before(seconds + 1 / rate_);
}

void FrameReader::check_end(double seconds) const {
  // A file has been measured. Of a stream, only ffmpeg can tell.
  const double frames = (seconds + 1 / rate_) * source_.rate + kSlackFrames;
  const bool is_cut =
      stream_ != nullptr ? decoder_->log.ended_early() : frames < static_cast<double>(source_.frames);
  if (is_cut || decoder_->failed()) decoder_->refuse_as_cut_at(seconds);
  if (stream_ == nullptr) decoder_->report_harmless_complaint();
}

}  // namespace fg
