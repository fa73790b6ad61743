#include "data/parse.h"
#include "train/cli/command_line.h"
#include "train/inputs/extractor.h"

namespace fg::cli {
namespace {

// An empty folder, or one that the same extraction began.
void require_extraction_folder(const Path& out, const TrainingSettings& settings) {
  const ExtractionFolder folder(out);
  if (const std::optional<Json> earlier = folder.description()) {
    std::optional<std::string> key = folder.difference_from(settings);
    if (field(*earlier, "frame_size") != settings.frame_size) key = "frame_size";
    if (parse_crop(as_text(field(*earlier, "crop"))) != parse_crop(settings.crop)) key = "crop";
    if (!key) return;
    throw InputError(out, " holds features that were made with ", *key, '=', excerpt(field(*earlier, *key)),
                     ", not ", dump(extractor_description(settings)[*key]), ". Choose another folder.");
  }
  if (fs::exists(out) && (!fs::is_directory(out) || !files_in(out, "npy").empty())) {
    throw InputError(out, " is a file, or holds other features. Choose a new or empty folder.");
  }
}

// Videos that are added to a folder are framed as the earlier ones were.
void choose_frame_size(const std::vector<Path>& videos, const ExtractionFolder& folder,
                       TrainingSettings& settings) {
  if (const std::optional<Json> earlier = folder.description()) {
    return settings.derive("frame_size", field(*earlier, "frame_size"));
  }
  std::vector<Recording> readable;
  Faults told_later;
  for (const Path& video : videos) {
    told_later.attempt([&] {
      const Recording recording = open_recording(video);
      recording.shown();
      readable.push_back(recording);
    });
  }
  fg::choose_frame_size(readable, settings);
}

}  // namespace

Status extract(CommandLine& line) {
  Path source, out;
  std::string backbone = "light";
  double rate = 5;
  line.option("--videos", source, "DIR", "Video files, or folders of frames");
  line.option("--out", out, "DIR", "The folder for the features");
  line.option(
      "--backbone", backbone, "NAME|DIR",
      "A pretrained ViT, DINOv2 or ResNet, or light, which needs no download [the folder's, or light]");
  line.option("--rate", rate, "R", 1e-3, 1000, "Rows a second [5]");
  line.set_option("image_size=PIXELS, crop=X,Y,W,H, frame_size=WxH, motion_cues=false, or folder_rate=FPS");
  line.require({"--videos", "--out"});
  line.parse();

  require_same_on_all_ranks({{"--rate", rate}, {"--set", line.assignments}});
  TrainingSettings settings;
  settings.assign_only(line.assignments, {"image_size", "crop", "frame_size", "motion_cues", "folder_rate"});
  const ExtractionFolder folder(out);
  if (const std::optional<Json> earlier = folder.description(); earlier && !line.has("--backbone")) {
    backbone = as_text(field(*earlier, "extractor"));
  }
  settings.extractor = extractor_named(backbone);
  settings.step_seconds = 1 / rate;
  const std::vector<Path> videos = find_recordings(source);
  if (videos.empty()) throw InputError(source, " holds no video files and no folders of frames");
  require_distinct_names(videos);
  const auto total = std::ssize(videos);
  const Extractor extractor(settings, line.device);
  settings.extractor_digest = extractor.digest();
  settings.set("image_size", extractor.image_size(), Source::data);
  choose_frame_size(videos, folder, settings);
  require_extraction_folder(out, settings);

  // One that cannot be read does not hold up the others.
  Faults faults;
  std::vector<Recording> recordings;
  std::vector<Path> replaced;
  double seconds = 0;
  for (const Path& video : videos) {
    faults.attempt([&] {
      const ExtractionFolder::State state = folder.state_of(video, settings.folder_rate);
      if (state == ExtractionFolder::State::current) return;
      if (state == ExtractionFolder::State::replaced) replaced.push_back(video);
      Recording recording = open_recording(video);
      if (recording.rate == 0) recording.rate = settings.folder_rate;
      if (recording.rate == 0) {
        throw InputError(recording.path,
                         " is a folder of frames. Give their rate with --set folder_rate=FPS.");
      }
      recording.frame_as(framing_of(settings));  // which may refuse this one
      seconds += std::ceil(static_cast<double>(recording.frames) / recording.rate);
      recordings.push_back(recording);
    });
  }
  if (recordings.empty() && replaced.empty()) faults.throw_if_any();
  frame_recordings(recordings, settings);
  Json names = Json::array();
  for (const Recording& recording : recordings) {
    names.push_back({recording_name(recording.path), recording.frames});
  }
  require_same_on_all_ranks({{"the videos to extract", names}, {"the extractor", extractor.digest()}});
  fs::create_directories(out);
  std::optional<FolderLock> lock;
  if (ranks::leads()) {
    lock.emplace(out);
    require_extraction_folder(out, settings);  // another may have come first
    folder.describe(settings);
    for (const Path& video : replaced) folder.remove_features_of(video);
  }
  ranks::barrier();
  {
    Progress progress(std::llround(seconds), "s of video");
    for (int64_t task = 0; const Recording& recording : recordings) {
      if (is_own(task++)) faults.attempt([&] { folder.add(recording, extractor); });
      progress.advance(std::llround(std::ceil(static_cast<double>(recording.frames) / recording.rate)),
                       "extracting");
    }
  }
  ranks::barrier();
  faults.throw_if_any();
  ranks::barrier();  // no rank has failed

  Json object = extractor_description(settings);
  object.update({{"out", out.string()},
                 {"width", extractor.width()},
                 {"num_videos", total},
                 {"num_extracted", recordings.size()}});
  line.print(object, text(out, " has the features of ", counted(total, "video"), " (", recordings.size(),
                          " new): ", extractor.width(), " numbers for every ", settings.step_seconds,
                          " s. Train on them with --features ", out, '\n'));
  return kSuccess;
}

}  // namespace fg::cli
