#include "data/outputs.h"
#include "train/cli/commands.h"
#include "train/input/extractor.h"
#include "train/progress.h"
#include "train/sharing.h"

namespace fg::cli {
namespace {

namespace fs = std::filesystem;

// An empty folder, or one that the same extraction began.
void require_extraction_folder(const Path& out, const Json& description) {
  if (fs::exists(out / kExtractorFile)) {
    if (const Json earlier = read_json(out / kExtractorFile); earlier != description) {
      throw InputError(out.string(), " holds features that were made with ", dump(earlier), ", not ",
                       dump(description), ". Choose another folder.");
    }
  } else if (fs::exists(out) && (!fs::is_directory(out) || !files_in(out, "npy").empty())) {
    throw InputError(out.string(), " is a file, or holds other features. Choose a new or empty folder.");
  }
}

}  // namespace

Status extract(const Arguments& arguments) {
  allow_only(arguments, {"motion_cues", "folder_rate"});
  TrainingSettings settings;
  settings.assign(arguments.assignments);
  settings.extractor =
      extractor_named(arguments.backbone.empty() ? "google/vit-base-patch16-224" : arguments.backbone);
  settings.step_seconds = 1 / arguments.rate;
  const Path out = arguments.out;
  require_extraction_folder(out, extractor_description(settings));

  std::map<std::string, Path> videos;
  for (const Path& path : find_recordings(arguments.videos)) {
    const auto [first, is_new] = videos.emplace(recording_name(path), path);
    if (!is_new) {
      throw InputError(first->second.string(), " and ", path.string(), " have one name. Rename one.");
    }
  }
  if (videos.empty()) throw InputError(arguments.videos, " holds no video files and no folders of frames");
  const auto total = std::ssize(videos);
  std::erase_if(videos, [&](const auto& video) {
    const Path done = out / (video.first + ".npy");
    return fs::exists(done) && fs::last_write_time(done) >= fs::last_write_time(video.second);
  });

  // One that cannot be read does not hold up the others.
  Faults faults;
  std::vector<Recording> recordings;
  double seconds = 0;
  for (const auto& video : videos) {
    faults.attempt([&] {
      Recording recording = open_recording(video.second);
      if (recording.rate == 0) recording.rate = settings.folder_rate;
      if (recording.rate == 0) {
        throw InputError(recording.path.string(),
                         " is a folder of frames. Give their rate with --set folder_rate=FPS.");
      }
      seconds += std::ceil(static_cast<double>(recording.frames) / recording.rate);
      recordings.push_back(recording);
    });
  }
  if (recordings.empty()) faults.throw_if_any();
  const Extractor extractor(settings, arguments.device);
  require_agreement("the number of videos to extract", std::ssize(recordings));
  fs::create_directories(out);
  std::optional<FolderLock> lock;
  if (ranks::leads()) {
    lock.emplace(out);
    require_extraction_folder(out, extractor_description(settings));  // another may have come first
    write_json(out / kExtractorFile, extractor_description(settings), /*indent=*/2);
  }
  ranks::barrier();
  {
    Progress progress(std::llround(seconds), "s of video");
    for (int64_t task = 0; const Recording& recording : recordings) {
      if (is_own(task++)) {
        faults.attempt([&] { extractor.write(recording, out / (recording_name(recording.path) + ".npy")); });
      }
      progress.advance(std::llround(std::ceil(static_cast<double>(recording.frames) / recording.rate)),
                       "extracting");
    }
  }
  ranks::barrier();
  faults.throw_if_any();
  ranks::barrier();  // no rank has failed

  Json object = extractor_description(settings);
  object.update({{"out", arguments.out},
                 {"width", extractor.width()},
                 {"num_videos", total},
                 {"num_extracted", recordings.size()}});
  print(arguments, object,
        text(arguments.out, " has the features of ", counted(total, "video"), " (", recordings.size(),
             " new): ", extractor.width(), " numbers for every ", settings.step_seconds,
             " s. Train on them with --features ", arguments.out, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
