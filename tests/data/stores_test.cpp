#include "data/stores/features.h"
#include "data/stores/hdf5.h"
#include "data/stores/lmdb.h"
#include "data/stores/pickle.h"
#include "data/stores/zip.h"
#include "tests/support.h"

namespace fg {
namespace {

const Path kStores = "tests/golden/stores";

std::vector<Array> two_videos(const Path& path) {
  return open_features(path, {{"a", "", {}, {}}, {"b", "", {}, {}}});
}

class Stores : public testing::TestWithParam<std::string> {};

TEST_P(Stores, HoldTheSameFeatures) {
  if ((GetParam() == "h5" && !has_hdf5()) || (GetParam() == "lmdb" && !has_lmdb())) {
    GTEST_SKIP() << "needs its library";
  }
  Values a, b;
  for (int i = 0; i < 20; ++i) a.push_back(i - 3);
  for (int i = 0; i < 28; ++i) b.push_back(i / 4.0);
  for (const bool from_the_cache : {false, true}) {
    const std::vector<Array> features = two_videos(kStores / GetParam());
    EXPECT_EQ(features[0].shape(), (Shape{5, 4})) << from_the_cache;
    EXPECT_EQ(features[0].to_tensor().values(), a);
    EXPECT_EQ(features[1].to_tensor().values(), b);
  }
}

INSTANTIATE_TEST_SUITE_P(Of, Stores,
                         testing::Values("npz", "npz-streams", "pt", "csv", "h5", "pickles", "protocol-2.pkl",
                                         "protocol-3.pkl", "protocol-5.pkl", "lmdb"));

TEST(Lmdb, FallsBackNineFramesAndNeverForward) {
  if (!has_lmdb()) GTEST_SKIP() << "needs liblmdb";
  const Tensor rows = open_features(kStores / "lmdb", {{"sparse", "", {}, {}}})[0].to_tensor();
  EXPECT_EQ(slice(rows, 1, 0, 1).values(),
            (Values{0, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 0, 0, 0, 0, 0, 0, 0, 0, 20}));
  EXPECT_FALSE(std::filesystem::exists(kStores / "lmdb/lock.mdb"));
  const Scratch folder;
  folder.write("data.mdb", content_of(kStores / "lmdb/data.mdb").substr(0, 8192));
  EXPECT_TRUE(contains(error_of([&] { two_videos(folder / ""); }), "truncated"));
}

TEST(Pickles, RunNothingAndCannotLoop) {
  const auto fault = [](const std::string& program) {
    return error_of([&] { parse_pickle({program, {}}, {}); });
  };
  EXPECT_TRUE(contains(fault("\x80\2cos\nsystem\n\x8c\2ls\x85R."), "asks to run \"os.system\""));
  EXPECT_TRUE(contains(fault("\x80\2}q\1K\1h\1s."), "nested more than"));
  EXPECT_TRUE(contains(fault("\x80\2" + std::string(3'000'001, '(')), "instructions"));
}

TEST(FeatureFiles, NameWhatTheyHoldAndFollowAChange) {
  const Scratch folder;
  const std::string matrix = content_of("tests/fuzz/seeds/a.npy");
  write_zip(folder / "a.npz", {{"x.npy", matrix}, {"y.npy", matrix}});
  EXPECT_TRUE(contains(error_of([&] { open_feature_file(folder / "a.npz", 4); }), "holds \"x\", \"y\""));
  for (const char* table :
       {"1.5,2\n3,4\n", "My features\n\nframe;x;y\n0;1,5;2\n1;3;4\n", ",0,1\n0,1.5,2\n1,3,4\n"}) {
    EXPECT_EQ(open_feature_file(folder.write("t.csv", table), 2).to_tensor().values(), (Values{1.5, 2, 3, 4}))
        << table;
  }
  EXPECT_TRUE(contains(error_of([&] { open_feature_file(folder.write("t.csv", "1,2\n3,nan\n"), 2); }),
                       "t.csv: line 2: \"nan\""));
}

}  // namespace
}  // namespace fg
