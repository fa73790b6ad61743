#include "data/parse.h"
#include "data/video/recording.h"
#include "train/cli/command_line.h"

namespace fg::cli {
namespace {

// ELAN and BORIS open a video by its path. One that the labels give may be relative to them.
void locate_media(std::vector<Video>& videos, const Path& annotations, const Path& folder) {
  auto found = folder.empty() ? std::map<std::string, std::vector<Path>>() : find_by_name(folder, videos);
  for (Video& video : videos) {
    const std::vector<Path>& paths = found[video_key(video.name)];
    const Path file =
        paths.size() == 1
            ? paths[0]
            : (fs::is_directory(annotations) ? annotations : annotations.parent_path()) / video.media;
    std::error_code error;
    if (fs::is_regular_file(file, error) && has_extension(file, kVideoExtensions)) {
      video.media = fs::absolute(file).lexically_normal();
    } else if (!folder.empty()) {
      warn(folder, " has no one video file for ", in_quotes(video.name));
    }
  }
}

}  // namespace

Status convert(CommandLine& line) {
  Path annotations, folder, out;
  line.annotations_option(annotations);
  line.out_option(out, "A .csv, .eaf, .boris, .vtt or .srt file");
  line.option("--videos", folder, "DIR", "The video files, for ELAN or BORIS to open");
  line.set_option("How to read the annotations, such as where=rater:Ann");
  line.require({"--annotations", "--out"});
  line.parse();

  if (!has_extension(out, "csv") && !has_extension(out, kToolExtensions)) {
    throw InputError("--out is ", in_quotes(out), "; it must end in .csv, .eaf, .boris, .vtt or .srt");
  }
  TrainingSettings settings;
  std::vector<std::string> keys = label_keys();
  std::erase(keys, "test_subset");
  settings.assign_only(line.assignments, keys);
  Faults faults;
  std::vector<Video> videos = read_labels(annotations, label_options(settings), faults).videos;
  check_order_of_times(videos, annotations, faults);
  faults.throw_if_any();
  locate_media(videos, annotations, folder);

  size_t count = 0, blank = 0;
  for (Video& video : videos) {
    blank += std::erase_if(video.segments,
                           [](const Segment& one) { return one.end == one.start || one.label.empty(); });
    count += video.segments.size();
  }
  if (blank > 0) {
    warn("leaving out ", counted(static_cast<int64_t>(blank), "segment"), " with no length or no label");
  }
  write_labels(out, videos);
  line.print({{"out", out.string()}, {"num_videos", videos.size()}, {"num_segments", count}},
             text("Wrote ", counted(static_cast<int64_t>(count), "segment"), " of ",
                  counted(std::ssize(videos), "video"), " to ", out, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
