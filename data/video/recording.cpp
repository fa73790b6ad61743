#include "data/video/recording.h"

#include "data/faults.h"
#include "data/json.h"
#include "data/parse.h"
#include "data/video/decoder.h"

namespace fg {
namespace {

double fraction_in(const Json& value, char stroke = '/') {
  const std::vector<std::string> parts = split_at(as_text(value), stroke);
  const double below = parse_number(parts.back()).value_or(0);
  return parts.size() == 2 && below > 0 ? parse_number(parts[0]).value_or(0) / below : 0;
}

double number_at(const Json& object, const char* key) { return as_seconds(field(object, key)).value_or(0); }

std::vector<std::string> ffprobe_command(const Path& file, std::vector<std::string> options) {
  options.insert(options.begin(), {"ffprobe", "-v", "warning", "-protocol_whitelist", "file"});
  options.push_back(as_input(file));
  return options;
}

// The times at which packets end, from reading the whole file without decoding it.
struct Packets {
  int64_t pictures = 0;
  double end_of_pictures = 0, end_of_all = 0;
};

Packets scan_packets(const Path& file, double picture_stream, double frame_seconds) {
  Process ffprobe(ffprobe_command(
      file, {"-show_entries", "packet=stream_index,pts_time,dts_time,duration_time", "-of", "csv=p=0"}));
  Packets packets;
  for (char line[256]; std::fgets(line, sizeof line, ffprobe.output()) != nullptr;) {
    const std::vector<std::string> cells = split_at(line, ',');
    if (cells.size() < 4) continue;
    const bool is_picture = parse_number(cells[0]) == picture_stream;
    const double start = parse_number(cells[1]).value_or(parse_number(cells[2]).value_or(0));
    const double end = start + parse_number(trimmed(cells[3])).value_or(is_picture ? frame_seconds : 0);
    packets.end_of_all = std::max(packets.end_of_all, end);
    if (!is_picture) continue;
    packets.end_of_pictures = std::max(packets.end_of_pictures, end);
    ++packets.pictures;
  }
  return packets;
}

// When the pictures end by the file's own word, or 0. Matroska keeps that in a tag. ASF (.wmv) gives every
// stream the container's duration.
double stated_end(const Json& stream, const std::string& format) {
  if (format == "asf") return 0;
  if (number_at(stream, "duration") > 0) {
    return number_at(stream, "start_time") + number_at(stream, "duration");
  }
  return number_at(field(stream, "tags"), "duration");
}

bool turns_a_quarter(const Json& side_data) {
  return std::llround(as_number(field(side_data, "rotation")).value_or(0) / 90) % 2 != 0;
}

Recording probe_video(const Path& file) {
  constexpr const char* kFacts =
      "stream=index,width,height,sample_aspect_ratio,r_frame_rate,avg_frame_rate,duration,start_time,"
      "nb_frames:stream_side_data=rotation:stream_tags=DURATION:format=format_name,duration,start_time";
  Process ffprobe(ffprobe_command(file, {"-select_streams", "V:0", "-show_entries", kFacts, "-of", "json"}));
  const std::string answer = ffprobe.rest_of_output();
  if (ffprobe.finish() != 0) {
    throw InputError(file, " is not a readable video: ", split_at(trimmed(ffprobe.errors()), '\n').back());
  }
  const Json facts = parse_json(answer, file.string());
  if (field(facts, "streams").empty()) throw InputError(file, " has no pictures");
  const Json &stream = facts["streams"][0], &container = field(facts, "format");
  const std::string format = container.value("format_name", "");
  const double declared = fraction_in(field(stream, "r_frame_rate"));
  double average = fraction_in(field(stream, "avg_frame_rate"));

  // Times count from the start of the container, or in a broadcast from its first picture, as ffmpeg's do.
  const double origin = number_at(is_broadcast(format) ? stream : container, "start_time");
  // A file written as a stream states no duration. ffprobe may guess one, and an AVI has 2^30 frames.
  const bool was_streamed = number_at(container, "duration") <= 0 ||
                            number_at(stream, "nb_frames") >= 1 << 30 ||
                            ffprobe.errors().find("Estimating duration from bitrate") != std::string::npos;
  double end = was_streamed ? 0 : stated_end(stream, format);
  if (end <= 0) {
    const Packets packets = scan_packets(file, number_at(stream, "index"), declared > 0 ? 1 / declared : 0);
    // The container's duration is that of its longest stream. If none reaches it, the file is cut short, and
    // the reader will say so.
    const double whole = was_streamed ? 0 : number_at(container, "duration");
    end = packets.end_of_all + 0.25 < whole ? whole + origin : packets.end_of_pictures;
    if (average <= 0) average = static_cast<double>(packets.pictures) / (end - origin);
  }

  // A file with uneven timestamps may declare a rate far above any that it shows.
  const double rate = average > 0 && (declared <= 0 || declared > 1.9 * average) ? average : declared;
  const double frames = rate * (end - origin);
  const auto [least, most] = std::minmax({number_at(stream, "width"), number_at(stream, "height")});
  if (most > kMaxImageSide) {
    throw InputError(file, " has frames with a side over the limit, ", kMaxImageSide, " pixels");
  }
  if (!(frames >= 0.5 && frames < 1e9 && least > 0)) {
    throw InputError(file, " has no usable size, frame rate or duration. Re-encode it with ffmpeg.");
  }
  const double aspect = fraction_in(field(stream, "sample_aspect_ratio"), ':');
  return {.path = file,
          .frames = std::llround(frames),
          .rate = rate,
          .images = {},
          .width = std::llround(number_at(stream, "width")),
          .height = std::llround(number_at(stream, "height")),
          .format = format,
          .may_end_anywhere = was_streamed || is_broadcast(format),
          .is_turned = std::ranges::any_of(field(stream, "side_data_list"), turns_a_quarter),
          .pixel_aspect = aspect > 0 ? aspect : 1};
}

Recording open_frame_folder(const Path& folder) {
  std::vector<std::string> names;
  for (const Path& file : files_in(folder, kImageExtensions)) names.push_back(file.filename());
  if (names.empty()) throw InputError(folder, " holds no JPEG, PNG, BMP or PPM frames");
  return {folder, std::ssize(names), 0, in_order_of_time(names, folder)};
}

// The video files under `folder`, and the folders that are said to hold frames, by the key of their names.
// A file wins over a folder of its name, which would hold frames taken from it.
std::map<std::string, std::vector<Path>> search(const Path& folder,
                                                const std::function<bool(const Path&)>& holds_frames) {
  constexpr int kMaxDepth = 8;  // a link may lead in a circle
  if (!fs::is_directory(folder)) throw InputError(folder, " is not a folder of videos");
  std::map<std::string, std::vector<Path>> files, folders;
  const auto options =
      fs::directory_options::follow_directory_symlink | fs::directory_options::skip_permission_denied;
  for (fs::recursive_directory_iterator entry(folder, options); entry != fs::end(entry); ++entry) {
    const Path& path = entry->path();
    const bool is_hidden = path.filename().string().starts_with('.');
    const bool is_file = !is_hidden && !entry->is_directory() && has_extension(path, kVideoExtensions);
    const bool is_folder = !is_hidden && entry->is_directory() && holds_frames(path);
    if (is_file || is_folder) (is_file ? files : folders)[video_key(path.filename())].push_back(path);
    if (is_hidden || is_folder || entry.depth() >= kMaxDepth) entry.disable_recursion_pending();
  }
  files.merge(folders);
  return files;
}

}  // namespace

void require_ffmpeg(const Path& file) {
  try {
    [[maybe_unused]] static const auto started = {Process({"ffmpeg", "-version"}).id(),
                                                  Process({"ffprobe", "-version"}).id()};
  } catch (const InputError& error) {
    throw InputError(file, " needs ffmpeg (", error.what(),
                     "). Install it, for example with `sudo apt-get install ffmpeg`.");
  }
}

void Recording::decode(const std::vector<int64_t>& wanted,
                       const std::function<void(int64_t, Image)>& use) const {
  const auto use_framed = [&](int64_t frame, Image image) {
    use(frame, framing.applied_to(std::move(image)));
  };
  if (images.empty() && !live) return decode_video(*this, wanted, use_framed);
  for (const int64_t frame : wanted) {
    use_framed(frame, live ? live(frame) : read_image(path / images.at(frame)));
  }
}

Region Recording::shown() const {
  if (images.empty()) {
    const double across =
        is_turned ? static_cast<double>(height) / pixel_aspect : static_cast<double>(width) * pixel_aspect;
    return {0, 0, std::llround(across), is_turned ? width : height};
  }
  const Image first = read_image(path / images[0]);
  return {0, 0, first.width, first.height};
}

bool Recording::frame_as(const Framing& wanted) {
  framing = wanted;
  if (framing.region.empty() && framing.shape.empty()) return false;
  if (!framing.region.empty()) with_place(path, [&] { framing.region.require_within(shown()); });
  const bool fits = (framing.region.empty() ? shown() : framing.region).has_shape_of(framing.shape);
  if (fits && framing.part.empty() && images.empty()) framing.shape = {};
  return !fits;
}

Recording open_recording(const Path& path) {
  if (fs::is_directory(path)) return open_frame_folder(path);
  require_not_output(path);
  require_ffmpeg(path);

  // One command may open a video many times, as for each fold, and ffprobe is slow to start.
  thread_local std::map<std::string, Recording> probed;
  if (!fs::is_regular_file(path)) return probe_video(path);
  const std::string key = text(path.string(), ' ', fs::file_size(path), ' ',
                               fs::last_write_time(path).time_since_epoch().count());
  if (!probed.contains(key)) probed.emplace(key, probe_video(path));
  return probed.at(key);
}

std::string recording_name(const Path& path) {
  return fs::is_directory(path) ? (fs::absolute(path) / "").lexically_normal().parent_path().filename()
                                : path.stem();
}

void require_distinct_names(const std::vector<Path>& videos) {
  std::map<std::string, Path> by_name;
  for (const Path& path : videos) {
    const auto [first, is_new] = by_name.emplace(video_key(recording_name(path)), path);
    if (!is_new) throw InputError(first->second, " and ", path, " have one name. Rename one.");
  }
}

std::vector<Path> find_recordings(const Path& folder) {
  const auto holds_frames = [](const Path& path) {
    return fs::is_directory(path) && files_in(path, kVideoExtensions).empty() &&
           !files_in(path, kImageExtensions).empty();
  };
  if (holds_frames(folder)) return {folder};
  std::set<Path> found;
  for (const auto& [key, paths] : search(folder, holds_frames)) found.insert(paths.begin(), paths.end());
  return {found.begin(), found.end()};
}

std::map<std::string, std::vector<Path>> find_by_name(const Path& folder, const std::vector<Video>& videos) {
  const Spellings wanted(names_of(videos), video_key);
  return search(folder, [&](const Path& path) { return wanted.knows(path.filename()); });
}

std::vector<Recording> open_recordings(const Path& folder, const std::vector<Video>& videos) {
  auto found = find_by_name(folder, videos);
  std::vector<Recording> recordings;
  std::vector<std::string> missing;
  Faults faults;
  for (const Video& video : videos) {
    const std::vector<Path>& paths = found[video_key(video.name)];
    if (paths.empty()) {
      missing.push_back(in_quotes(video.name));
    } else if (paths.size() > 1) {
      faults.add("both ", paths[0], " and ", paths[1], " could be ", in_quotes(video.name), ". Keep one.");
    } else {
      if (!fs::is_directory(paths[0])) require_ffmpeg(paths[0]);
      faults.attempt([&] { recordings.push_back(open_recording(paths[0])); });
    }
  }
  if (!missing.empty()) {
    faults.add(folder, " has no video file or folder of frames for ", counted(std::ssize(missing), "video"),
               ": ", some_of(missing, 100));
  }
  faults.throw_if_any();
  return recordings;
}

}  // namespace fg
