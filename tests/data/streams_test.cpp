// Which arrays and columns become a video's features.
#include <iostream>

#include "data/files.h"
#include "data/safetensors.h"
#include "data/stores/features.h"
#include "data/stores/store.h"
#include "tests/support.h"

namespace fg {
namespace {

class FeatureFolder : public testing::Test {
 protected:
  std::vector<Array> open(const std::vector<std::string>& names, int64_t width = 0,
                          const std::string& file = "") const {
    std::vector<Video> videos;
    for (const std::string& name : names) videos.push_back({name, "train", 10, {{2, 4, "pour"}}});
    return open_features(folder / file, videos, width);
  }
  std::string refusal(const std::vector<std::string>& names, const std::string& file = "") const {
    return error_of([&] { open(names, 0, file); });
  }

  const Scratch folder;
  const RandomScope scope{1};
  const Tensor rgb = normal({20, 3}), flow = normal({20, 2});
  const Values both = concat({rgb, flow}, 1).values();
};

TEST_F(FeatureFolder, CropsAreAveragedOnAnyAxisOnRequest) {
  const auto crops_of = [](const Tensor& x, int axis) {
    return concat({unsqueeze(x * 2, axis), unsqueeze(x * 0, axis)}, axis);
  };
  const std::vector<Video> videos = {{"a", "", {}, {}}};
  for (const int axis : {0, 1, 2}) {
    write_safetensors(folder / "a.safetensors",
                      {{"rgb", crops_of(rgb, axis)}, {"flow", unsqueeze(crops_of(flow, axis), 0)}});
    EXPECT_EQ(open_features(folder / "", videos, 0, text(axis))[0].to_tensor().values(), both);
    EXPECT_TRUE(contains(refusal({"a"}), text("--set crop_axis=", axis)));
  }
  const auto read = [&](const Tensor& stored, const char* axis) {
    write_npy(folder / "b.npy", stored);
    return open_feature_file(folder / "b.npy", 3, axis).to_tensor().values();
  };
  EXPECT_EQ(read(crops_of(transpose(rgb, 0, 1), 0).to(DType::float64), "0"), rgb.values());
  EXPECT_EQ(read(rgb, "1"), rgb.values());
  EXPECT_TRUE(contains(error_of([&] { read(normal({65, 10, 3}), "0"); }), "would average 65 crops"));
  EXPECT_TRUE(contains(error_of([&] { read(normal({10, 40, 3}), "1"); }), "crop_axis=0"));
  EXPECT_TRUE(contains(error_of([&] { read(normal({65, 10, 3}), "none"); }), "crop_axis=1"));
  EXPECT_TRUE(contains(error_of([&] { read(crops_of(rgb / 0, 1), "1"); }), "must be finite"));
}

TEST_F(FeatureFolder, JoinsFlowUnderAnyName) {
  const std::vector<TensorMap> layouts = {{{"a/rgb", rgb}, {"a/optical_flow", flow}},
                                          {{"a/features", rgb}, {"a/flow", flow}, {"a/flow_mask", flow}},
                                          {{"rgb/A.mp4", rgb}, {"flow/A.mp4", flow}},
                                          {{"a_rgb", rgb}, {"a_flow", flow}}};
  for (const TensorMap& layout : layouts) {
    write_safetensors(folder / "all.safetensors", layout);
    EXPECT_EQ(open({"a"})[0].to_tensor().values(), both) << layout.begin()->first;
    EXPECT_EQ(stored_videos(folder / "", {{"a", "", {}, {}}}), std::vector<std::string>{"a"})
        << layout.begin()->first;
  }
  write_npy(folder / "b.npy", rgb);
  write_npy(folder / "b_flow.npy", flow);
  EXPECT_EQ(open({"b"})[0].to_tensor().values(), both);
}

TEST_F(FeatureFolder, NamesAnyOtherStreamUnlessTheModelIsWithoutIt) {
  write_safetensors(folder / "a.safetensors", {{"feats", rgb}, {"audio", normal({50, 2})}});
  EXPECT_TRUE(contains(refusal({"a"}), "holds \"feats\", \"audio\""));
  EXPECT_EQ(open({"a"}, /*width=*/3)[0].to_tensor().values(), rgb.values());
}

TEST_F(FeatureFolder, RefusesTwoSpellingsOfOneVideoAndShowsWhatItHas) {
  write_safetensors(folder / "all.safetensors", {{"v0", rgb}, {"V0.mp4", rgb}, {"v1_i3d", rgb}});
  EXPECT_TRUE(contains(refusal({"v0"}, "all.safetensors"), "holds \"V0.mp4\", \"v0\""));
  EXPECT_TRUE(contains(refusal({"v1"}, "all.safetensors"), "\"v1_i3d\""));
  std::filesystem::rename(folder / "all.safetensors", folder / "v2_i3d.safetensors");
  EXPECT_TRUE(contains(refusal({"v2"}), "It has \"v2_i3d.safetensors"));
}

TEST_F(FeatureFolder, OneFileOfAnotherWidthTransposesNothing) {
  for (const char* name : {"a.npy", "b.npy"}) write_npy(folder / name, rgb);
  write_npy(folder / "odd.npy", normal({20, 4}));
  EXPECT_TRUE(contains(refusal({"a", "odd", "b"}), "odd.npy has the shape [20, 4]"));

  // Here the durations show that the second axis is time.
  const std::vector<Video> videos = {{"a", "", 3, {}}, {"b", "", 3, {}}, {"odd", "", 4, {}}};
  EXPECT_EQ(open_features(folder / "", videos)[2].shape(), (Shape{4, 20}));
}

TEST_F(FeatureFolder, RefusesAVideoThatNeverChanges) {
  write_npy(folder / "a.npy", rgb);
  write_npy(folder / "b.npy", zeros({20, 3}));
  EXPECT_TRUE(contains(refusal({"a", "b"}), "b.npy: the features are constant"));
}

TEST_F(FeatureFolder, RefusesAVideoInOtherUnitsButNotAWildColumn) {
  for (const char* name : {"a.npy", "b.npy"}) write_npy(folder / name, rgb);
  write_npy(folder / "pixels.npy", rgb * 640);
  write_npy(folder / "unseen.npy", concat({flow, full({20, 1}, -9999)}, 1));
  EXPECT_TRUE(contains(refusal({"a", "b", "pixels"}), "pixels.npy has values of about"));
  EXPECT_EQ(refusal({"a", "b", "unseen"}), kNothingThrown);
}

TEST_F(FeatureFolder, LeavesOutFrameNumbersUnlessTheModelHasThem) {
  Values frames;
  for (int i = 0; i < 20; ++i) frames.push_back(1 + 5 * i);
  const Tensor numbered = concat({rgb, from_values({20, 1}, frames), flow}, 1);
  for (const char* name : {"a.npy", "b.npy"}) write_npy(folder / name, numbered);
  EXPECT_EQ(open({"a", "b"})[1].to_tensor().values(), both);
  EXPECT_EQ(open_feature_file(folder / "a.npy", 5).to_tensor().values(), both);
  EXPECT_EQ(open({"a", "b"}, /*width=*/6)[1].to_tensor().values(), numbered.values());
}

TEST_F(FeatureFolder, KeepsADistanceTravelledButNotARoundedClock) {
  Values columns;
  double distance = 0;
  for (int i = 0; const double speed : uniform({60}).values()) {
    distance += 0.1 + speed;
    const double frame_with_a_gap = i < 30 ? i : i + 7;
    columns.insert(columns.end(),
                   {std::floor(1.2 * i), distance, std::round(i / 0.3) / 100, frame_with_a_gap});
    ++i;
  }
  const Tensor rows = from_values({60, 4}, columns);
  write_npy(folder / "a.npy", rows);
  EXPECT_EQ(open({"a"})[0].to_tensor().values(), slice(rows, 1, 1, 1).values());
}

TEST_F(FeatureFolder, ReadsTablesWithSpacesAndRefusesShuffledColumns) {
  folder.write("a.csv", "# x, y and z\n1.5e+00 2  -3\n4 0 6\n");
  EXPECT_EQ(open({"a"})[0].to_tensor().values(), (Values{1.5, 2, -3, 4, 0, 6}));
  folder.write("b.csv", "x,y,z\n1,2,3\n4,0,6\n");
  folder.write("c.csv", "x,z,y\n1,3,2\n4,6,0\n");
  EXPECT_EQ(refusal({"a", "b"}), kNothingThrown);
  EXPECT_TRUE(contains(refusal({"a", "b", "c"}), "c.csv has the column \"z\" where"));
}

TEST(MappedFiles, AreNamedAtTheSystemsLimit) {
  int64_t limit = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> limit;
  if (limit == 0 || limit > 100'000) GTEST_SKIP() << "this system's limit is too far off to reach quickly";
  const Scratch folder;
  const Path file = folder.write("a", "a");
  const std::string message = error_of<Error>([&] {
    std::vector<Bytes> mapped;
    while (std::ssize(mapped) < limit) mapped.push_back(map_bytes(file, 1));
  });
  EXPECT_TRUE(contains(message, "vm.max_map_count"));
  EXPECT_EQ(map_file(file).view, "a");
}

TEST(MappedFilesDeathTest, AreNamedWhenTheyAreCut) {
  const Scratch folder;
  const Path file = folder.write("video7.npy", "content");
  const auto read_a_cut_file = [&] {
    std::cerr.rdbuf(std::clog.rdbuf());  // the suite holds back what tests print
    name_files_that_are_cut();
    const Bytes bytes = map_file(file);
    std::filesystem::resize_file(file, 0);
    std::_Exit(bytes.view[0]);
  };
  EXPECT_EXIT(read_a_cut_file(), testing::ExitedWithCode(2), "video7.npy.* was cut short.*--resume");
}

}  // namespace
}  // namespace fg
