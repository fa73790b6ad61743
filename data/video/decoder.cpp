#include "data/video/decoder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iomanip>

#include "data/faults.h"
#include "data/parse.h"

namespace fg {
namespace {

std::vector<std::string> ffmpeg_command(const Recording& video, const VideoDecoder::Job& job) {
  const std::string rate = text(std::setprecision(12), job.rate);
  // Frames before the first key frame would be built on pictures that were never read.
  std::string filters = is_broadcast(video.format) ? "select='key+selected_n'," : "";
  filters += text(DecodingLog::kTimesFilter, ",fps=fps=", rate, ":start_time=", std::fixed, job.start);
  filters += job.filters;
  // A bare `scale` keeps the size of the first picture, if a later one has another.
  if (job.filters.find(",scale=") == std::string::npos) filters += ",scale";
  // Numbered anew at the output's own rate, the frames leave ffmpeg with none added or dropped.
  filters += ",setpts=N";

  // Without -reinit_filter 0, ffmpeg would restart its filters where the size changes, and lose count of
  // frames.
  std::vector<std::string> command =
      split_words("ffmpeg -nostdin -hide_banner -nostats -v repeat+level+info -reinit_filter 0");
  const auto add = [&](const std::vector<std::string>& more) {
    std::ranges::copy(more, std::back_inserter(command));
  };
  add(job.seeking);
  if (job.address.empty()) {
    add({"-protocol_whitelist", "file", "-i", as_input(video.path)});
  } else {
    add({"-threads", "1", "-analyzeduration", "500000"});  // more of either would hold frames back
    if (job.address.starts_with("/dev/video")) add({"-f", "v4l2"});
    if (job.address == "-") add({"-protocol_whitelist", "pipe"});
    add({"-i", job.address == "-" ? "pipe:0" : job.address});
  }
  add({"-map", "0:V:0", "-vf", filters, "-r", rate});
  add(split_words("-pix_fmt rgb24 -c:v ppm -threads 1 -flush_packets 1 -f image2pipe -"));
  return command;
}

// A recording that was stopped at any byte has a last frame or two that are not whole.
double ragged_end_of(const Recording& video) {
  constexpr double kRaggedSeconds = 0.5;
  return video.may_end_anywhere ? static_cast<double>(video.frames) / video.rate - kRaggedSeconds : INFINITY;
}

// A binary search in ffmpeg's expressions: whether n + first is one of `frames`.
std::string is_among(std::span<const int64_t> frames, int64_t first) {
  if (frames.size() == 1) return text("eq(n,", frames[0] - first, ')');
  const size_t half = frames.size() / 2;
  return text("if(lt(n,", frames[half] - first, "),", is_among(frames.first(half), first), ',',
              is_among(frames.subspan(half), first), ')');
}

// The frames to get from ffmpeg, for those that are wanted.
std::vector<int64_t> frames_to_ask(const Recording& video, std::span<const int64_t> wanted) {
  constexpr size_t kMostToSelect = 1000;  // the length of an argument has a limit
  // Near the end all the last ones are read, to have a picture for any that the container only rounded up to.
  int64_t all_from = std::max<int64_t>(video.frames - 1 - kSlackFrames, 0);
  if (wanted.size() > kMostToSelect) all_from = wanted[0];
  std::vector<int64_t> asked(wanted.begin(), std::ranges::lower_bound(wanted, all_from));
  for (int64_t frame = all_from; frame <= wanted.back(); ++frame) asked.push_back(frame);
  return asked;
}

bool has_first_size(const Image& picture, const Recording& video, bool is_rotated) {
  if (picture.width == video.width && picture.height == video.height) return true;
  return is_rotated && picture.width == video.height && picture.height == video.width;
}

// The filter that gives every picture the size of the first.
std::string scale_to_first(const Recording& video) {
  VideoDecoder decoder(video, {video.rate});
  const std::optional<Image> first = decoder.next();
  if (!first) decoder.refuse_as_cut_at(0);
  return text(",scale=", first->width, ':', first->height);
}

// Decodes from `lead` seconds before the first frame, and removes from `wanted` those that it has passed on.
// Returns early if the seek landed too late, or where the video seems damaged.
// If it lands on pictures of another size, it sets `scaling` for the next try.
void decode_from(double lead, const Recording& video, std::span<const int64_t>& wanted, std::string& scaling,
                 const std::function<void(int64_t, Image)>& use) {
  const std::vector<int64_t> asked = frames_to_ask(video, wanted);
  const auto middle_of = [&](int64_t frame) { return (static_cast<double>(frame) + 0.5) / video.rate; };
  VideoDecoder::Job job{video.rate, static_cast<double>(asked[0]) / video.rate};
  const bool seeks = job.start > lead;
  if (seeks) job.seeking = {"-noaccurate_seek", "-ss", text(std::fixed, job.start - lead)};
  job.seeking.insert(job.seeking.end(), {"-copyts", "-start_at_zero"});
  if (std::ssize(asked) <= asked.back() - asked[0]) {
    job.filters = text(",select='", is_among(asked, asked[0]), "'");
  }
  job.filters += scaling;

  VideoDecoder decoder(video, job);
  std::optional<Image> picture;
  for (const int64_t frame : asked) {
    std::optional<Image> next = decoder.next();
    const bool is_cut = !next && (!picture || decoder.failed() || frame < video.frames - kSlackFrames);
    if (seeks && (is_cut || decoder.log.first_time > middle_of(asked[0]))) return;
    if (is_cut) decoder.refuse_as_cut_at(middle_of(frame));
    if (seeks && decoder.damage_by(middle_of(frame))) return;  // it may only lack what came before the seek
    decoder.require_whole_by(middle_of(frame));
    if (seeks && next && scaling.empty() && !has_first_size(*next, video, decoder.log.is_rotated)) {
      scaling = scale_to_first(video);
      return;
    }
    if (next) picture = std::move(next);
    if (frame != wanted[0]) continue;
    use(frame, picture.value());
    wanted = wanted.subspan(1);
  }
  if (std::ssize(asked) == video.frames) decoder.report_harmless_complaint();
}

}  // namespace

VideoDecoder::VideoDecoder(const Recording& video, const Job& job)
    : log(job.start, video.rate),
      name_(video.path),
      ragged_from_(ragged_end_of(video)),
      ffmpeg_(ffmpeg_command(video, job), Process::Errors::follow,
              job.address == "-" ? std::nullopt : std::optional<std::string>("")) {}

std::optional<Image> VideoDecoder::next() {
  if (status_) return {};
  std::optional<Image> picture = read_picture();
  log.take_lines(unread_log_);
  if (log.is_rotated && log.changes_format) {
    throw InputError(name_, " is stored rotated and changes its size midway, which is not supported. ",
                     "Re-encode it: ffmpeg -i IN OUT.mp4");
  }
  if (!picture) status_ = ffmpeg_.finish();
  return picture;
}

// Before each picture, ffmpeg writes "P6", the size and 255 on three lines.
std::optional<Image> VideoDecoder::read_picture() {
  std::string header(std::strlen("P6\n1 1\n255\n"), ' ');
  if (!ffmpeg_.read(header, unread_log_)) return {};
  while (std::ranges::count(header, '\n') < 3) {
    char letter = 0;
    if (!ffmpeg_.read({&letter, 1}, unread_log_)) return {};
    header += letter;
  }
  const PpmHeader size = read_ppm_header(header, name_);
  Image image{size.height, size.width, std::vector<uint8_t>(3 * size.height * size.width)};
  if (!ffmpeg_.read({reinterpret_cast<char*>(image.rgb.data()), image.rgb.size()}, unread_log_)) return {};
  return image;
}

std::optional<Damage> VideoDecoder::damage_by(double seconds) const {
  const std::optional<Damage> damage = log.damage_by(seconds);
  return damage && damage->from < ragged_from_ ? damage : std::nullopt;
}

void VideoDecoder::require_whole_by(double seconds) const {
  const std::optional<Damage> damage = damage_by(seconds);
  if (!damage) return;
  throw InputError(name_, " is truncated or damaged from about ", std::fixed, std::setprecision(1),
                   damage->from, " s (", damage->cause,
                   "). Use a whole copy, or leave it out. To take it as a player shows ",
                   "it, with old pictures in place of lost ones, re-encode it: ffmpeg -i IN OUT.mp4");
}

void VideoDecoder::refuse_as_cut_at(double seconds) const {
  const std::string cause = log.complaint.empty() ? "" : text(" (", log.complaint, ')');
  if (!log.first_time) throw InputError(name_, " is not a readable video", cause);
  throw InputError(name_, " is truncated or damaged: it has no picture for ", std::fixed,
                   std::setprecision(1), seconds, " s", cause,
                   ". Use a whole copy, or leave it out. To take the part that plays, ",
                   "re-encode it: ffmpeg -i IN OUT.mp4");
}

void VideoDecoder::report_harmless_complaint() const {
  if (!log.complaint.empty()) warn(name_, " lacks no frame, but ffmpeg says: ", log.complaint);
}

// A seek in a file with no index lands anywhere near, and the first picture is then the next key frame's. So
// a seek that fails is tried again from further back, and at last from the start.
void decode_video(const Recording& video, const std::vector<int64_t>& wanted,
                  const std::function<void(int64_t, Image)>& use) {
  std::span<const int64_t> left = wanted;
  std::string scaling;
  for (int64_t lead = is_broadcast(video.format) ? 3 : 1; !left.empty(); lead *= 8) {
    decode_from(static_cast<double>(lead), video, left, scaling, use);
  }
}

}  // namespace fg
