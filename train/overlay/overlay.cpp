// The run of ffmpeg that puts a drawing on a video.
#include "train/overlay/overlay.h"

#include <unistd.h>

#include <cmath>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <utility>

#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/store.h"
#include "data/video/decoder.h"
#include "train/model.h"
#include "train/run/progress.h"

namespace fg {
namespace {

constexpr const char* kMissingLetter = "failed to find any fallback";  // libass's words

Path new_temporary_file() {
  std::string name = fs::absolute(fs::temp_directory_path() / "foregrad-XXXXXX");
  const int file = mkstemp(name.data());
  if (file < 0) throw Error("cannot write in ", fs::temp_directory_path(), ": ", std::strerror(errno));
  close(file);
  return name;
}

// ffmpeg unescapes a filter's option twice: as part of the graph, and then as one of the filter's options.
std::string as_filter_option(const std::string& value) {
  std::string escaped;
  for (const char letter : value) {
    if (std::strchr("\\':,;[]= ", letter) != nullptr) escaped += R"(\\\)";
    escaped += letter;
  }
  return escaped;
}

Recording only_video_of(const std::vector<Path>& inputs) {
  if (inputs.size() != 1) {
    throw InputError("an .mp4 file shows one video, and there are ", inputs.size(), ": ", some_quoted(inputs),
                     ". Run predict once for each.");
  }
  const Path& input = inputs[0];
  if (!fs::is_regular_file(input) || has_extension(input, kStoreExtensions)) {
    throw InputError(input, " is not a video file, so there is nothing to draw on. ",
                     "Give a video file, or write the results as .json or .csv.");
  }
  return open_recording(input);
}

// `list` is -filters or -encoders.
void require_in_ffmpeg(const std::string& list, const std::string& name, const std::string& what) {
  const Process ffmpeg({"ffmpeg", "-hide_banner", list});
  if (ffmpeg.rest_of_output().find(' ' + name + ' ') != std::string::npos) return;
  throw InputError("this ffmpeg lacks ", what,
                   ", which an .mp4 file of results needs. Install one that has it, ",
                   "such as Debian's, or write the results as .json or .csv.");
}

// The first stream of a kind, or null.
Json first_stream_of(const Path& video, const std::string& kind) {
  const Process ffprobe({"ffprobe", "-protocol_whitelist", "file", "-select_streams", kind + ":0",
                         "-show_entries", "stream=start_time", "-of", "json", as_input(video)});
  const Json streams = field(parse_json(ffprobe.rest_of_output(), video), "streams");
  return streams.empty() ? Json() : streams[0];
}

std::string last_lines_of(const std::string& log) {
  const std::vector<std::string> lines = split_at(trimmed(log), '\n');
  std::string last;
  for (size_t i = lines.size() - std::min<size_t>(lines.size(), 4); i < lines.size(); ++i) {
    last += "\n  " + lines[i];
  }
  return last;
}

}  // namespace

TemporaryFile::TemporaryFile(const std::function<void(std::ostream&)>& write)
    : path_(new_temporary_file()), leftover_(path_) {
  std::ofstream file(path_, std::ios::binary);
  write(file);
  file.close();
  if (file.good()) return;
  const std::string cause = std::strerror(errno);
  unlink(path_.c_str());
  throw Error("cannot write ", path_, ": ", cause);
}

TemporaryFile::~TemporaryFile() { unlink(path_.c_str()); }

Overlay::Overlay(const std::vector<Path>& inputs) : video_(only_video_of(inputs)) {
  require_in_ffmpeg("-filters", "ass", "the filter ass (from libass)");
  require_in_ffmpeg("-encoders", "libx264", "the encoder libx264");

  // In a broadcast, ffmpeg counts time from the first of the streams that it reads. The model read no sound.
  if (is_broadcast(video_.format)) {
    const auto first_picture = as_number(field(first_stream_of(video_.path, "V"), "start_time"));
    const auto first_sound = as_number(field(first_stream_of(video_.path, "a"), "start_time"));
    if (first_picture && first_sound) sound_lead_ = std::max(*first_picture - *first_sound, 0.0);
  }

  // A trial on one frame finds any other lack before the model has done its work.
  const Drawing empty(canvas(), {}, {}, duration(), frame_rate());
  if (run_ffmpeg(empty, split_words("-frames:v 1 -f null -")).find(kMissingLetter) != std::string::npos) {
    throw InputError("ffmpeg finds no font to draw the labels with. Install one, ",
                     "for example with `sudo apt-get install fonts-dejavu-core`.");
  }
}

// A slow video repeats its frames, so that captions can change between them.
double Overlay::frame_rate() const {
  constexpr double kLeastRate = 10;
  return video_.rate * std::ceil(kLeastRate / video_.rate);
}

Canvas Overlay::canvas() const {
  const double width = video_.pixel_aspect * static_cast<double>(video_.width);
  const auto height = static_cast<double>(video_.height);
  return video_.is_turned ? Canvas(height, width) : Canvas(width, height);
}

// Up to `fps`, these are the decoder's filters, so a picture has the time that it had for the model.
std::string Overlay::filters(int64_t panel_height, const Path& still, const Path& moving) const {
  const Canvas size = canvas();
  std::string pictures = is_broadcast(video_.format) ? "select='key+selected_n'," : "";
  pictures +=
      text(std::setprecision(12), "setpts=PTS-", sound_lead_, "/TB,fps=fps=", frame_rate(), ":start_time=0");
  pictures +=
      text(",scale=", size.picture_width, ':', size.picture_height, ":out_range=tv,setsar=1,format=yuv420p");
  pictures += text(",pad=", size.width, ':', size.stage_height + panel_height, ':',
                   (size.width - size.picture_width) / 2, ':', (size.stage_height - size.picture_height) / 2);

  // The panel is one frame, which `overlay` repeats.
  const std::string panel = text("color=c=0x181818:s=", size.width, 'x', panel_height,
                                 ":r=1:d=1,format=yuv420p,ass=filename=", as_filter_option(still));
  return text("[0:V:0]", pictures, "[stage];", panel, "[panel];[stage][panel]overlay=0:", size.stage_height,
              ",ass=filename=", as_filter_option(moving), "[drawn]");
}

// Returns ffmpeg's warnings.
std::string Overlay::run_ffmpeg(const Drawing& drawing, const std::vector<std::string>& output) const {
  const TemporaryFile still([&](std::ostream& file) { file << drawing.still; });
  const TemporaryFile moving([&](std::ostream& file) { file << drawing.moving; });
  std::vector<std::string> command = split_words("ffmpeg -nostdin -nostats -v warning -progress pipe:1 -y");
  const auto add = [&](const std::vector<std::string>& more) {
    command.insert(command.end(), more.begin(), more.end());
  };
  add({"-reinit_filter:v", "0", "-protocol_whitelist", "file", "-i", as_input(video_.path)});
  add({"-filter_complex", filters(drawing.panel_height, still.path(), moving.path())});
  add({"-map", "[drawn]", "-r", text(std::setprecision(12), frame_rate())});
  add({"-map", "0:a:0?", "-af",
       text(std::fixed, "atrim=start=", sound_lead_, ",asetpts=PTS-", sound_lead_,
            "/TB,aresample=async=1,aformat=sample_rates=44100|48000:channel_layouts=mono|stereo")});
  add(split_words("-c:v libx264 -preset veryfast -crf 20 -c:a aac -max_muxing_queue_size 99999"));
  add(split_words("-map_metadata -1 -map_chapters -1"));  // such as where it was filmed
  add(output);

  Process ffmpeg(command);
  Progress progress(std::llround(duration() * frame_rate()), "frames");
  int64_t done = 0;
  for (char line[256]; std::fgets(line, sizeof line, ffmpeg.output()) != nullptr;) {
    if (!std::string_view(line).starts_with("frame=")) continue;
    const int64_t frames = std::atoll(line + std::strlen("frame="));
    if (frames > done) progress.advance(frames - std::exchange(done, frames), "drawing");
  }
  const int status = ffmpeg.finish();
  std::string log = ffmpeg.errors();

  // Before version 6, ffmpeg has the status 0 if the disk fills up as it ends the file.
  const auto says = [&](const char* words) { return log.find(words) != std::string::npos; };
  if (status != 0 || done == 0 || says("Error writing trailer") || says("Error closing file")) {
    throw Error("ffmpeg could not draw on ", video_.path, ':',
                log.empty() ? " it was stopped" : last_lines_of(log));
  }
  return log;
}

int64_t Overlay::write(const Json& records, Model& model, const Path& out) const {
  const std::vector<Caption> captions = captions_of(records, model, duration());
  const Drawing drawing(canvas(), captions, names_of(model.classes), duration(), frame_rate());
  replace_file(out, [&](const Path& aside) {
    const std::string log = run_ffmpeg(drawing, {"-movflags", "+faststart", "-f", "mp4", as_input(aside)});
    if (log.find(kMissingLetter) != std::string::npos) {
      warn("no font here has all the letters of the labels, so ", out,
           " shows boxes for some. Install more fonts, ",
           "for example with `sudo apt-get install fonts-noto`.");
    }
    return true;
  });
  return std::ssize(captions);
}

}  // namespace fg
