#include "data/video/ffmpeg.h"

#include <iomanip>

#include "data/faults.h"
#include "data/json.h"
#include "data/parse.h"
#include "data/process.h"

namespace fg {
namespace {

double fraction_in(const Json& value) {
  const std::vector<std::string> parts = split_at(value.is_string() ? value.get<std::string>() : "", '/');
  const double below = parse_number(parts.back()).value_or(0);
  return parts.size() == 2 && below > 0 ? parse_number(parts[0]).value_or(0) / below : 0;
}

}  // namespace

// The prefix keeps a name from being read as an option or a protocol.
std::string as_input(const Path& file) { return "file:" + std::filesystem::absolute(file).string(); }

std::string last_line(const std::string& errors) { return split_at(trimmed(errors), '\n').back(); }

// ffmpeg writes "P6", the size and 255 before each picture.
std::optional<Image> next_picture(FILE* stream) {
  int width = 0, height = 0;
  if (std::fscanf(stream, "P6 %5d %5d 255", &width, &height) != 2 || std::fgetc(stream) == EOF) return {};
  if (std::max(width, height) > kMaxImageSide) {
    throw InputError("a frame has a side of more than ", kMaxImageSide, " pixels");
  }
  Image image{height, width, std::vector<uint8_t>(int64_t{3} * width * height)};
  return std::fread(image.rgb.data(), 1, image.rgb.size(), stream) == image.rgb.size()
             ? std::optional(std::move(image))
             : std::nullopt;
}

void require_ffmpeg(const Path& file) {
  try {
    [[maybe_unused]] static const bool installed =
        (Process({"ffmpeg", "-version"}), Process({"ffprobe", "-version"}), true);
  } catch (const InputError& error) {
    throw InputError(file.string(), " needs ffmpeg (", error.what(),
                     "). Install it, for example with `sudo apt-get install ffmpeg`.");
  }
}

Recording probe_video(const Path& file) {
  constexpr const char* kFacts =
      "stream=width,height,r_frame_rate,avg_frame_rate,duration,start_time:stream_tags=DURATION:format="
      "duration,start_time";
  Process ffprobe({"ffprobe", "-v", "error", "-protocol_whitelist", "file", "-select_streams", "V:0",
                   "-show_entries", kFacts, "-of", "json", as_input(file)});
  const std::string answer = ffprobe.rest_of_output();
  if (ffprobe.finish() != 0) {
    throw InputError(file.string(), " is not a readable video: ", last_line(ffprobe.errors()));
  }
  const Json facts = parse_json(answer, file.string());
  if (field(facts, "streams").empty()) throw InputError(file.string(), " has no pictures");
  const Json &stream = facts["streams"][0], &container = field(facts, "format");
  const auto number = [](const Json& object, const char* key) {
    return as_seconds(field(object, key)).value_or(0);
  };

  // A file with uneven timestamps may declare a rate far above any that it shows.
  const double declared = fraction_in(field(stream, "r_frame_rate")),
               average = fraction_in(field(stream, "avg_frame_rate"));
  const double rate = average > 0 && (declared <= 0 || declared > 1.9 * average) ? average : declared;
  // Times count from the start of the container. Matroska keeps the end of a stream in a tag.
  const double tagged = number(field(stream, "tags"), "duration"), origin = number(container, "start_time");
  const double seconds = number(stream, "duration") > 0
                             ? number(stream, "start_time") + number(stream, "duration") - origin
                         : tagged > 0 ? tagged - origin
                                      : number(container, "duration");
  const auto [least, most] = std::minmax({number(stream, "width"), number(stream, "height")});
  if (!(rate * seconds >= 0.5 && rate * seconds < 1e9 && least > 0 && most <= kMaxImageSide)) {
    throw InputError(file.string(),
                     " states no usable size, frame rate or duration. Re-encode it with ffmpeg.");
  }
  return {file, std::llround(rate * seconds), rate, most / least, {}};
}

// Seeks to a key frame a second or more before the first frame, resamples by timestamp from there, and keeps
// the wanted frames. Near the end of the file it reads all the last ones,
// to have a picture for any that it lacks.
void decode_video(const Recording& video, const std::vector<int64_t>& wanted,
                  const std::function<void(int64_t, Image)>& use) {
  const int64_t surely_last = std::max<int64_t>(video.frames - 1 - kSlackFrames, 0);
  std::set<int64_t> asked(wanted.begin(), wanted.end());
  for (int64_t frame = surely_last; frame <= wanted.back(); ++frame) asked.insert(frame);
  const int64_t first = *asked.begin();
  const double start = static_cast<double>(first) / video.rate;

  std::string filters =
      text(std::setprecision(12), "fps=fps=", video.rate, ":start_time=", std::fixed, start);
  if (std::ssize(asked) <= *asked.rbegin() - first) {
    filters += ",select=0";
    for (const int64_t frame : asked) filters += text("+not(n-", frame - first, ')');
  }
  std::vector<std::string> arguments = {
      "ffmpeg", "-nostdin", "-v", "error", "-protocol_whitelist", "file", "-copyts", "-start_at_zero"};
  if (start > 1) arguments.insert(arguments.end(), {"-noaccurate_seek", "-ss", text(std::fixed, start - 1)});
  // Numbered anew at the output's own rate, the frames leave ffmpeg with none added or dropped.
  arguments.insert(arguments.end(),
                   {"-i", as_input(video.path), "-map", "0:V:0", "-vf", filters + ",setpts=N", "-r",
                    text(std::setprecision(12), video.rate), "-frames:v", text(asked.size()), "-pix_fmt",
                    "rgb24", "-c:v", "ppm", "-f", "image2pipe", "-"});
  Process ffmpeg(arguments);
  std::optional<Image> picture;
  for (const int64_t frame : asked) {
    if (auto next = next_picture(ffmpeg.output())) {
      picture = std::move(next);
    } else if (!picture || frame <= surely_last) {
      ffmpeg.finish();
      throw InputError(video.path.string(), " is truncated or damaged: frame ", frame, " of ", video.frames,
                       " cannot be decoded. ", last_line(ffmpeg.errors()));
    }
    if (std::binary_search(wanted.begin(), wanted.end(), frame)) use(frame, *picture);
  }
  ffmpeg.rest_of_output();
  const int status = ffmpeg.finish();
  if (status != 0) throw InputError(video.path.string(), " cannot be decoded: ", last_line(ffmpeg.errors()));
  if (!ffmpeg.errors().empty()) {
    warn(text(video.path.string(), " may be damaged. ffmpeg says: ", last_line(ffmpeg.errors())));
  }
}

}  // namespace fg
