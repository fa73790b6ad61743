#include "tests/train/kitchen.h"

#include <minizip/unzip.h>

#include "data/stores/store.h"

namespace fg {
namespace {

constexpr int64_t kFrames = 48, kWidth = 24, kHeight = 18, kFeatures = 6;

// Of the segment that starts at 2 * index seconds. Action 4 never happens.
int64_t action_of(const std::string& video, int64_t index) {
  return (video.back() + index * index + index / 2) % 4;
}

}  // namespace

Kitchen::Kitchen() {
  folder.write("lists/actions.csv",
               "id,verb,noun,action\n0,0,0,take cup\n1,0,1,take board:cutting\n2,1,0,put-down cup\n3,2,2,cut "
               "tomato\n4,2,1,cut board:cutting\n");
  folder.write("lists/EPIC_100_tail_verbs.csv", "verb\n2\n");
  folder.write("lists/EPIC_100_tail_nouns.csv", "noun\n1\n");
  folder.write("lists/EPIC_100_unseen_participant_ids_validation.csv", "participant_id\nP18\n");
  const std::map<std::string, Words> subsets = {{"train", {"P01_01", "P01_02", "P02_03", "P02_04"}},
                                                {"validation", {"P01_05", "P18_06"}},
                                                {"test_timestamps", {"P33_07"}}};
  for (const auto& [subset, videos] : subsets) {
    const bool labelled = subset != "test_timestamps";
    std::string list = text("narration_id,participant_id,video_id,start_timestamp,stop_timestamp",
                            labelled ? ",all_nouns,verb_class,noun_class\n" : "\n");
    for (const std::string& video : videos) {
      for (int64_t i = 0; i < 6; ++i) {
        list += text(
            video, '_', i, ',', video.substr(0, 3), ',', video, ",00:00:", 2 * i, ".00,00:00:", 2 * i + 1,
            ".50",
            labelled ? text(",\"['a', 'b']\",", std::array{"0,0", "0,1", "1,0", "2,2"}[action_of(video, i)])
                     : "",
            '\n');
      }
      write_video(video, kFrames);
    }
    folder.write("lists/EPIC_100_" + subset + ".csv", list);
  }
}

void Kitchen::write_video(const std::string& video, int64_t first_of_noise) const {
  std::mt19937 noise(video.back());
  Values rows;
  for (int64_t frame = 0; frame < kFrames; ++frame) {
    const int64_t coming = action_of(video, frame / 8 + 1);
    const auto level = [&](int64_t channel) {
      return (channel == coming ? 150 : 0) + noise() % (frame < first_of_noise ? 50 : 100);
    };
    std::string image = text("P6 ", kWidth, ' ', kHeight, " 255\n");
    for (int64_t i = 0; i < 3 * kWidth * kHeight; ++i) image += static_cast<char>(level(i % 3));
    folder.write(text("frames/", video.substr(0, 3), '/', video, "/frame_", frame + 1, ".ppm"), image);
    for (int64_t j = 0; j < kFeatures; ++j) rows.push_back(static_cast<double>(level(j)));
  }
  std::filesystem::create_directories(features);
  write_npy(Path(features) / (video + ".npy"), from_values({kFrames, kFeatures}, rows));
}

Words Kitchen::train(const std::string& run, bool from_frames, const Words& more) const {
  return Words{"train",
               "sgear",
               "--annotations",
               lists,
               from_frames ? "--videos" : "--features",
               from_frames ? frames : features,
               "--out",
               folder / run} +
         sets({"step_seconds=0.25", "num_frames=3", "decoder_dim=16", "decoder_depth=1",
               "decoder_positions=32", "batch_size=8", "epochs=2", "shifts=0"}) +
         (from_frames ? sets({"image_size=8", "patch_size=4", "dim=16"}) : Words{}) + more;
}

std::map<std::string, Json> unzipped(const Path& archive) {
  std::map<std::string, Json> files;
  const std::shared_ptr<void> zip(unzOpen(archive.c_str()), unzClose);
  for (int status = unzGoToFirstFile(zip.get()); status == UNZ_OK; status = unzGoToNextFile(zip.get())) {
    char name[256];
    unz_file_info info;
    unzGetCurrentFileInfo(zip.get(), &info, name, sizeof name, nullptr, 0, nullptr, 0);
    std::string content(info.uncompressed_size, ' ');
    unzOpenCurrentFile(zip.get());
    unzReadCurrentFile(zip.get(), content.data(), content.size());
    if (unzCloseCurrentFile(zip.get()) != UNZ_OK) throw Error(name, " has a wrong checksum");
    files[name] = Json::parse(content);
  }
  return files;
}

}  // namespace fg
