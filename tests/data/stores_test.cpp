#include <sys/file.h>

#include <numeric>

#include "data/stores/features.h"
#include "data/stores/store.h"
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

TEST(Lmdb, ReadsFloat16UnderAnySpellingOfTheVideo) {
  if (!has_lmdb()) GTEST_SKIP() << "needs liblmdb";
  Values expected;
  for (int i = 0; i < 80; ++i) expected.push_back(std::sin(i));
  const Array rows = open_features(kStores / "lmdb-float16", {{"a", "", {}, {}}})[0];
  EXPECT_EQ(rows.shape(), (Shape{10, 8}));
  EXPECT_TRUE(near(rows.to_tensor(), expected, 1e-3));
  EXPECT_TRUE(contains(error_of([&] { two_videos(kStores / "lmdb-float16"); }), "It has \"A.mp4\""));
}

template <class T>
std::string_view type_found_for(const Tensor& x) {
  const Values values = x.values();
  const std::vector<T> elements(values.begin(), values.end());
  return number_type_of({{reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)}})
      .safetensors_name;
}

TEST(BareNumbers, AreFloat32UnlessTheyCannotBe) {
  const RandomScope scope(1);
  const Tensor noise = normal({256});
  Values tenths, counts, halves(256);
  for (int i = 0; i < 256; ++i) {
    tenths.push_back(i / 10.0);
    counts.push_back(i);
  }
  for (const Tensor& x : {noise, relu(noise), noise * 1e-6, noise + 1000, noise * 1e3 + 1.7e9, zeros({256}),
                          from_values({256}, tenths), from_values({256}, counts)}) {
    EXPECT_EQ(type_found_for<float>(x), "F32") << x;
  }
  EXPECT_EQ(type_found_for<double>(noise), "F64");
  EXPECT_EQ(type_found_for<double>(from_values({256}, counts)), "F64");
  halves[4] = halves[9] = 0x3C00;  // one-hot features, since these are the bits of 1 in float16
  EXPECT_EQ(type_found_for<uint16_t>(from_values({256}, halves)), "F16");
}

TEST(BareNumbers, TellBfloat16FromFloat16) {
  const RandomScope scope(1);
  const auto type_of = [](const Tensor& x, bool as_bfloat) {
    Values halves;
    for (const double value : x.values()) {
      const auto bits = std::bit_cast<uint32_t>(static_cast<float>(value));
      const uint32_t as_float16 =
          std::abs(value) < 1e-4 ? 0 : (bits >> 16 & 0x8000) | ((bits >> 13) - (112 << 10)) % 0x8000;
      halves.push_back(as_bfloat ? bits >> 16 : as_float16);
    }
    return type_found_for<uint16_t>(from_values({x.numel()}, halves));
  };
  const Tensor noise = normal({1024});
  for (const Tensor& x : {noise, relu(noise), noise / 50, noise * 100}) {
    EXPECT_EQ(type_of(x, true), "BF16");
    EXPECT_EQ(type_of(x, false), "F16");
  }
  EXPECT_EQ(type_of(uniform({1024}), false), "F16");
  EXPECT_TRUE(contains(error_of([&] { type_of(uniform({1024}), true); }), "float16 or bfloat16"));
}

TEST(Hdf5, FollowsLinksAndMakesNothingUp) {
  if (!has_hdf5()) GTEST_SKIP() << "needs libhdf5";
  const auto open = [](const std::string& video) {
    return open_features(kStores / "odd/odd.h5", {{video, "", {}, {}}})[0];
  };
  Values expected(20);
  std::iota(expected.begin(), expected.end(), -3);
  for (const char* video : {"external", "virtual", "grouped"}) {
    EXPECT_EQ(open(video).to_tensor().values(), expected) << video;
  }

  const std::map<std::string, std::string> causes = {{"unwritten", "never written"},
                                                     {"some_chunks", "only 1 of its 3 chunks"},
                                                     {"some_rows", "zeros from row 5 of 20"},
                                                     {"lost_source", "\"gone.h5\" is missing"},
                                                     {"gap", "20 of its 24 elements"},
                                                     {"lost_file", "links to another file"},
                                                     {"dangling", "not there"},
                                                     {"lzf", "the filter \"lzf\""}};
  for (const auto& [video, cause] : causes) {
    const std::string message = error_of([&, &name = video] { open(name); });
    EXPECT_TRUE(contains(message, '"' + video + '"'));
    EXPECT_TRUE(contains(message, cause));
    EXPECT_FALSE(contains(message, "damaged"));
  }
}

TEST(Hdf5, TellsALockFromATruncation) {
  if (!has_hdf5()) GTEST_SKIP() << "needs libhdf5";
  const Scratch folder;
  const std::string whole = content_of(kStores / "odd/shard.h5"), file = folder.write("a.h5", whole);
  const std::shared_ptr<FILE> writer(std::fopen(file.c_str(), "r"), std::fclose);
  flock(fileno(writer.get()), LOCK_EX);
  EXPECT_TRUE(contains(error_of([&] { read_store(file); }), "it is locked"));
  EXPECT_TRUE(
      contains(error_of([&] { read_store(folder.write("b.h5", whole.substr(0, 1000))); }), "truncated"));
}

TEST(FeatureFiles, AreReadWhateverTheirTypeAndWhateverLiesBeside) {
  Values expected(20);
  std::iota(expected.begin(), expected.end(), 0);
  const std::vector<Path> files = files_in(kStores / "ordinary");
  EXPECT_EQ(files.size(), 9);
  for (const Path& file : files) EXPECT_EQ(open_feature_file(file, 4).to_tensor().values(), expected) << file;
}

TEST(Pickles, RunNothingAndCannotLoop) {
  const auto fault = [](const std::string& program) {
    return error_of([&] { parse_pickle({program, {}}, {}); });
  };
  EXPECT_TRUE(contains(fault("\x80\2cos\nsystem\n\x8c\2ls\x85R."), "asks to run \"os.system\""));
  EXPECT_TRUE(contains(fault("\x80\2}q\1K\1h\1s."), "nested more than"));
  EXPECT_TRUE(contains(fault("\x80\2" + std::string(3'000'001, '(')), "instructions"));
}

TEST(FeatureFiles, ThatWereAppendedToAreNotReadInPart) {
  const Scratch folder;
  for (const Path& file : {Path("tests/fuzz/seeds/a.npy"), kStores / "protocol-3.pkl"}) {
    const Path twice = folder.write(file.filename(), content_of(file) + content_of(file));
    EXPECT_TRUE(contains(error_of([&] { open_feature_file(twice, 4); }), "one after another"));
  }
}

TEST(FeatureFiles, NameWhatTheyHoldAndFollowAChange) {
  const Scratch folder;
  const std::string matrix = content_of("tests/fuzz/seeds/a.npy");
  write_zip(folder / "a.npz", {{"x.npy", matrix}, {"y.npy", matrix}});
  EXPECT_TRUE(contains(error_of([&] { open_feature_file(folder / "a.npz", 4); }), "holds \"x\", \"y\""));
  for (const char* table : {"1.5,2\n3,4\n", "My features\n\nframe;x;y\n0;1,5;2\n1;3;4\n",
                            ",0,1\n0,1.5,2\n1,3,4\n", "clip,x,y,seen\na,1.5,2,True\na,3,4,False\n"}) {
    EXPECT_EQ(open_feature_file(folder.write("t.csv", table), 2).to_tensor().values(), (Values{1.5, 2, 3, 4}))
        << table;
  }
  EXPECT_TRUE(contains(error_of([&] { open_feature_file(folder.write("t.csv", "1,2\n3,nan\n"), 2); }),
                       "t.csv: line 2: \"nan\""));
  EXPECT_TRUE(contains(error_of([&] { open_feature_file(folder.write("t.csv", "nan,2\n3,4\n"), 2); }),
                       "t.csv: line 1: \"nan\""));
}

}  // namespace
}  // namespace fg
