// Extracted features know what they were made from, and how.
#include "data/safetensors.h"
#include "data/stores/store.h"
#include "tests/train/program.h"

namespace fg {
namespace {

namespace fs = std::filesystem;

class Extraction : public testing::Test {
 protected:
  Extraction() {
    fs::copy("tests/fixtures/format-1/extracted", folder / "", fs::copy_options::recursive);
    folder.write("labels.csv", "video,start,end,label\na,0.5,1.5,x\n");
  }

  Words extract(const std::string& out, const std::string& backbone = "light",
                const std::string& rate = "4") const {
    return {
        "extract", "--videos", folder / "frames",    "--out", folder / out, "--backbone", backbone, "--rate",
        "2",       "--set",    "folder_rate=" + rate};
  }
  Words train(const Words& data) const {
    return Words{"train", "hat",          "--annotations", folder / "labels.csv",
                 "--out", folder / "run", "--overwrite"} +
           data + sets({"hidden_dim=8", "epochs=1", "test_subset=none"});
  }
  Words predict(const std::string& input) const {
    return {"predict", folder / "run", folder / input, "--out", folder / "found.json", "--overwrite"};
  }
  Values features(const std::string& out) const {
    return read_npy(folder / (out + "/a.npy")).to_tensor().values();
  }

  // With a frame of the same size and time.
  void replace_a_frame() const {
    const std::string frame = folder / "frames/a/3.ppm";
    const auto time = fs::last_write_time(frame);
    folder.write("frames/a/3.ppm", content_of(folder / "frames/a/0.ppm"));
    fs::last_write_time(frame, time);
  }

  // The first release named a ViT by its absolute path, and kept no digest of it.
  void write_as_the_first_release(const std::string& file, const std::string& within, const Path& vit) const {
    Json content = read_json(folder / file);
    Json& settings = content[Json::json_pointer(within)];
    settings.erase("extractor_digest");
    settings["extractor"] = vit.string();
    write_json(folder / file, content);
  }

  const Scratch folder;
};

TEST_F(Extraction, OfTheFirstReleaseOpensAndGivesWhatItGave) {
  result_of(train({"--features", folder / "features"}));
  const Json settings = read_json(folder / "run/config.json")["settings"];
  EXPECT_TRUE(settings["extractor"] == "light" && settings["motion_cues"] == true &&
              settings["step_seconds"] == 0.5);

  Json description = read_json(folder / "features/extractor.json");
  description.erase("motion_cues");
  write_json(folder / "features/extractor.json", description);
  result_of(predict("features/a.npy"));

  const Values stored = features("features");
  EXPECT_EQ(result_of(extract("features"))["num_extracted"], 1);  // nothing says what they were made from
  EXPECT_TRUE(near(read_npy(folder / "features/a.npy").to_tensor(), stored));
}

TEST_F(Extraction, FollowsTheContentOfAVideoAndNotItsTime) {
  result_of(extract("rows"));
  const Values before = features("rows");
  fs::last_write_time(folder / "frames/a", fs::file_time_type::clock::now() + std::chrono::hours(1));
  EXPECT_EQ(result_of(extract("rows"))["num_extracted"], 0);

  replace_a_frame();
  EXPECT_TRUE(refused(train({"--features", folder / "rows"}), "frames/a has changed since"));
  EXPECT_EQ(result_of(extract("rows"))["num_extracted"], 1);
  EXPECT_NE(features("rows"), before);

  result_of(extract("rows", "light", "2"));
  EXPECT_EQ(features("rows").size(), 2 * before.size());

  folder.write("frames/a/3.ppm", "no image");
  EXPECT_TRUE(refused(extract("rows"), "3.ppm is not a readable image"));
  EXPECT_FALSE(fs::exists(folder / "rows/a.npy"));
}

TEST_F(Extraction, AtAnotherRateIsRefusedOnceForAllItsFiles) {
  result_of(train({"--features", folder / "features"}));
  Json description = read_json(folder / "features/extractor.json");
  description["step_seconds"] = 1;
  write_json(folder / "features/extractor.json", description);
  fs::copy(folder / "features/a.npy", folder / "features/b.npy");
  EXPECT_TRUE(
      refused(predict("features"), "error: " + folder / "features/extractor.json: step_seconds is 1"));
}

TEST_F(Extraction, ARunOfTheFirstReleaseGoesOnWithItsVit) {
  fs::copy("tests/golden/pretrained/vit", folder / "vit");
  result_of(extract("rows", folder / "vit"));
  const Words on_rows = {"--features", folder / "rows"};
  const Words on_frames = Words{"--videos", folder / "frames", "--backbone", folder / "vit"} +
                          sets({"folder_rate=4", "step_seconds=0.5"});
  for (const Words& data : {on_rows, on_frames}) {
    result_of(train(data));
    const std::string whole = content_of(folder / "run/model.safetensors");
    result_of(train(data) + Words{"--max-steps", "1"});
    write_as_the_first_release("run/config.json", "/settings", folder / "vit");
    result_of({"train", "--resume", folder / "run"});
    EXPECT_TRUE(content_of(folder / "run/model.safetensors") == whole);
  }
}

TEST_F(Extraction, ARunAndItsVitMayMoveApart) {
  fs::copy("tests/golden/pretrained/vit", folder / "vit");
  result_of(extract("rows", folder / "vit"));
  result_of(train({"--features", folder / "rows", "--max-steps", "1"}));
  fs::create_directory(folder / "far");
  fs::rename(folder / "run", folder / "far/run");
  const Words labels = {"--annotations", folder / "labels.csv"}, rows = {"--features", folder / "rows"};
  result_of(Words{"train", "--resume", folder / "far/run"} + labels + rows);

  fs::rename(folder / "vit", folder / "far/vit");
  const Words eval = Words{"eval", folder / "far/run", "--subset", "train"} + labels;
  const Json scores = result_of(eval + rows);
  const Words on_frames = eval + Words{"--videos", folder / "frames"} + sets({"folder_rate=4"});
  EXPECT_TRUE(refused(on_frames, "--set extractor=FOLDER"));
  EXPECT_EQ(result_of(on_frames + sets({"extractor=" + folder / "far/vit"}))["map"], scores["map"]);

  write_as_the_first_release("rows/extractor.json", "", folder / "far/vit");
  EXPECT_EQ(result_of(eval + rows)["map"], scores["map"]);
  write_as_the_first_release("rows/extractor.json", "", folder / "another");
  EXPECT_TRUE(refused(eval + rows, "extractor is"));
}

TEST_F(Extraction, KnowsABackboneByItsWeights) {
  fs::copy("tests/golden/pretrained/vit", folder / "vit");
  result_of(extract("rows", folder / "vit"));
  EXPECT_EQ(read_json(folder / "rows/extractor.json")["extractor"], "../vit");
  result_of(train({"--features", folder / "rows"}));

  fs::copy(folder / "vit", folder / "moved");
  TensorMap weights = read_safetensors(folder / "vit/model.safetensors").group();
  weights["vit.layernorm.bias"] = full({16}, 1);
  write_safetensors(folder / "vit/model.safetensors", weights);
  const Words on_frames = predict("frames") + sets({"folder_rate=4"});
  EXPECT_TRUE(refused(on_frames, "is not the one that made this model's features"));
  EXPECT_TRUE(refused(extract("rows", folder / "vit"), "extractor_digest"));
  result_of(on_frames + sets({"extractor=" + folder / "moved"}));
  EXPECT_EQ(result_of(extract("rows", folder / "moved"))["num_extracted"], 0);
}

}  // namespace
}  // namespace fg
