#include "data/video/recording.h"

#include "data/faults.h"
#include "data/outputs.h"
#include "data/parse.h"
#include "data/text/names.h"
#include "data/video/decoder.h"
#include "data/video/ffmpeg.h"
#include "data/video/frame_names.h"

namespace fg {
namespace {

namespace fs = std::filesystem;

constexpr const char* kImageExtensions = "jpg jpeg png bmp ppm";

Recording open_frame_folder(const Path& folder) {
  std::vector<std::string> names;
  for (const Path& file : files_in(folder, kImageExtensions)) names.push_back(file.filename());
  if (names.empty()) throw InputError(folder.string(), " holds no JPEG, PNG, BMP or PPM frames");
  return {folder, std::ssize(names), 0, in_order_of_time(names, folder)};
}

}  // namespace

// A file wins over a folder of its name, which would hold frames taken from it.
std::map<std::string, std::vector<Path>> find_by_name(const Path& folder, const std::vector<Video>& videos) {
  constexpr int kMaxDepth = 8;
  std::map<std::string, std::vector<Path>> found;
  for (const Video& video : videos) found[video_key(video.name)];
  for (auto entry =
           fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink |
                                                        fs::directory_options::skip_permission_denied);
       entry != fs::recursive_directory_iterator(); ++entry) {
    const Path& path = entry->path();
    const auto wanted = found.find(video_key(path.filename()));
    if (wanted != found.end() && (has_extension(path, kVideoExtensions) || entry->is_directory())) {
      wanted->second.push_back(path);
      entry.disable_recursion_pending();
    }
    if (entry.depth() >= kMaxDepth) entry.disable_recursion_pending();
  }
  for (auto& [name, paths] : found) {
    const auto is_folder = [](const Path& path) { return fs::is_directory(path); };
    if (!std::all_of(paths.begin(), paths.end(), is_folder)) std::erase_if(paths, is_folder);
  }
  return found;
}

void Recording::decode(const std::vector<int64_t>& wanted,
                       const std::function<void(int64_t, Image)>& use) const {
  if (images.empty() && !live) return decode_video(*this, wanted, use);
  for (const int64_t frame : wanted) use(frame, live ? live(frame) : read_image(path / images.at(frame)));
}

Recording open_recording(const Path& path) {
  if (fs::is_directory(path)) return open_frame_folder(path);
  require_not_output(path);
  require_ffmpeg(path);
  return probe_video(path);
}

std::string recording_name(const Path& path) {
  return fs::is_directory(path) ? (fs::absolute(path) / "").lexically_normal().parent_path().filename()
                                : path.stem();
}

std::vector<Path> find_recordings(const Path& folder) {
  if (!fs::is_directory(folder)) throw InputError(folder.string(), " is not a folder of videos");
  std::vector<Path> found = files_in(folder, kVideoExtensions);
  if (found.empty() && !files_in(folder, kImageExtensions).empty()) return {folder};
  std::set<Path> stems;
  for (const Path& file : found) stems.insert(file.stem());
  for (const Path& inner : std::set<Path>(fs::directory_iterator(folder), {})) {
    if (!fs::is_directory(inner) || inner.filename().string().starts_with('.') ||
        stems.contains(inner.filename())) {
      continue;
    }
    if (std::distance(inner.begin(), inner.end()) > 40) {
      throw InputError(inner.string(), " is nested too deep. Does a link lead in a circle?");
    }
    for (const Path& more : find_recordings(inner)) found.push_back(more);
  }
  return found;
}

std::vector<Recording> open_recordings(const Path& folder, const std::vector<Video>& videos) {
  std::error_code error;
  if (!fs::is_directory(folder, error)) throw InputError(folder.string(), " is not a folder of videos");
  const auto found = find_by_name(folder, videos);
  std::vector<Recording> recordings;
  std::vector<std::string> missing;
  Faults faults;
  for (const Video& video : videos) {
    const std::vector<Path>& paths = found.at(video_key(video.name));
    if (paths.empty()) {
      missing.push_back(in_quotes(video.name));
    } else if (paths.size() > 1) {
      faults.add("both ", paths[0].string(), " and ", paths[1].string(), " could be ", in_quotes(video.name),
                 ". Keep one.");
    } else {
      if (!fs::is_directory(paths[0])) require_ffmpeg(paths[0]);
      faults.attempt([&] { recordings.push_back(open_recording(paths[0])); });
    }
  }
  if (!missing.empty()) {
    faults.add(folder.string(), " has no video file or folder of frames for ",
               counted(std::ssize(missing), "video"), ": ", some_of(missing, 100));
  }
  faults.throw_if_any();
  return recordings;
}

}  // namespace fg
