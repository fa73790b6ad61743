#include "data/safetensors.h"
#include "data/stores/features.h"
#include "data/stores/store.h"
#include "data/windows.h"
#include "tests/support.h"

namespace fg {
namespace {

template <class T>
std::string npy(const std::string& type, const std::string& shape, const std::vector<T>& elements,
                bool fortran = false) {
  const std::string header = text("{'descr': '", type, "', 'fortran_order': ", fortran ? "True" : "False",
                                  ", 'shape': ", shape, ", }\n");
  return text("\x93NUMPY\1", '\0', static_cast<char>(header.size()), '\0', header,
              std::string(reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)));
}

std::vector<Video> named(const std::vector<std::string>& names) {
  std::vector<Video> videos(names.size());
  for (size_t i = 0; i < names.size(); ++i) videos[i].name = names[i];
  return videos;
}

TEST(Npy, ReadsEachTypeAndOrder) {
  const Scratch folder;
  const auto read = [&](const std::string& content) {
    return read_npy(folder.write("x.npy", content)).to_tensor().values();
  };
  EXPECT_EQ(read(npy<double>("<f8", "(2, 3)", {1, 2, 3, 4, 5, 6}, /*fortran=*/true)),
            (Values{1, 3, 5, 2, 4, 6}));
  EXPECT_EQ(read(npy<uint16_t>("<f2", "(5,)", {0x3C00, 0xC100, 0x0001, 0x7BFF, 0xFC00})),
            (Values{1, -2.5, 0x1p-24, 65504, -INFINITY}));
  EXPECT_EQ(read(npy<int64_t>("<i8", "(1L, 2L)", {-3, 4})), (Values{-3, 4}));
  EXPECT_EQ(read(npy<int8_t>("|i1", "(2,)", {-128, 4})), (Values{-128, 4}));
  EXPECT_EQ(read(npy<int16_t>("<i2", "(1,)", {-300})), Values{-300});
  EXPECT_EQ(read(npy<uint16_t>("<u2", "(1,)", {65535})), Values{65535});
  EXPECT_EQ(read(npy<uint32_t>("<u4", "(1,)", {1U << 31})), Values{0x1p31});
  EXPECT_EQ(read(npy<uint64_t>("<u8", "(1,)", {uint64_t{1} << 63})), Values{0x1p63});
  EXPECT_EQ(read(npy<uint8_t>(">f4", "(1,)", {0xC0, 0x20, 0, 0})), Values{-2.5});
  EXPECT_EQ(read(npy<float>("<f4", "()", {7})), (Values{7}));
}

TEST(Npy, NamesTheFileAndTheCause) {
  const Scratch folder;
  const auto fault = [&](const std::string& content) {
    return error_of([&] { read_npy(folder.write("x.npy", content)); });
  };
  EXPECT_TRUE(contains(fault(npy<float>("<f4", "(2, 3)", {1, 2})),
                       "x.npy: the shape [2, 3] needs 24 bytes but has 8, so the file is truncated"));
  EXPECT_TRUE(contains(fault(npy<float>("|O", "(1,)", {1})), "pickled"));
  EXPECT_TRUE(contains(fault(npy<float>("<f4", "(99999999999, 99999999999)", {1})), "impossible"));
  EXPECT_TRUE(contains(fault("PK\3\4 and so on"), "ZIP"));
  EXPECT_TRUE(contains(fault(""), "empty"));
}

TEST(Safetensors, KeepsTensorsAndMetadata) {
  const Scratch folder;
  const Tensor x = transpose(normal({3, 5}, {.device = Device::emu}), 0, 1);
  write_safetensors(folder / "w", {{"a/x", x}, {"b", zeros({0, 2})}, {"c", full({}, 2)}},
                    {{"key", "say \"é\""}});
  const Safetensors file = read_safetensors(folder / "w");
  EXPECT_TRUE(passes(compare(file.group("a/").at("x"), x, 0)));
  EXPECT_EQ(file.tensor("b").shape(), (Shape{0, 2}));
  EXPECT_EQ(file.tensor("c").item(), 2);
  EXPECT_EQ(file.note("key"), "say \"é\"");
}

TEST(Arrays, KeepEveryBitOfFloat64) {
  const Scratch folder;
  const Values values = {16777217, 1e60, 0.1, -1e-300};
  const Tensor x = transpose(from_values({2, 2}, values, {DType::float64}), 0, 1);
  write_npy(folder / "x.npy", x);
  write_safetensors(folder / "x.safetensors", {{"a", ones({3})}, {"x", x}});
  const Safetensors file = read_safetensors(folder / "x.safetensors");
  for (const Tensor& read :
       {read_npy(folder / "x.npy").to_tensor(), file.tensor("x"), file.group().at("x")}) {
    EXPECT_EQ(read.dtype(), DType::float64);
    EXPECT_EQ(read.values(), (Values{16777217, 0.1, 1e60, -1e-300}));
  }
  EXPECT_EQ(file.tensor("a").dtype(), DType::float32);
  EXPECT_EQ(file.tensor("a").values(), (Values{1, 1, 1}));
}

TEST(Arrays, KeepEveryBitOfInt64) {
  const Scratch folder;
  const std::vector<int64_t> values = {INT64_MAX, (1 << 24) + 1, INT64_MIN + 1, (int64_t{1} << 53) + 1};
  const Tensor x = transpose(from_values({2, 2}, values), 0, 1);
  write_npy(folder / "x.npy", x);
  write_safetensors(folder / "x.safetensors", {{"a", ones({3})}, {"x", x.to(Device::emu)}});
  EXPECT_TRUE(contains(content_of(folder / "x.npy"), "'<i8'"));
  for (const Tensor& read :
       {read_npy(folder / "x.npy").to_tensor(), read_safetensors(folder / "x.safetensors").tensor("x")}) {
    ASSERT_EQ(read.options(), x.options());
    EXPECT_EQ(sum(equal(read, x)).item(), 4);
  }
}

// Any other exception, or a sanitizer's report, fails the test.
TEST(Readers, RefuseEveryTruncationAndSurviveAnyDamage) {
  const Scratch folder;
  write_npy(folder / "npy", normal({3, 4}));
  write_safetensors(folder / "safetensors", {{"a", normal({3, 4})}, {"b", normal({2})}}, {{"k", "v"}});
  Dice dice;
  for (const std::string kind : {"npy", "safetensors"}) {
    const std::string whole = content_of(folder / kind);
    const auto refuses = [&](const std::string& content) {
      const Path file = folder.write("damaged", content);
      return error_of([&] {
               kind == "npy" ? void(read_npy(file).to_tensor()) : void(read_safetensors(file).group());
             }) != kNothingThrown;
    };
    ASSERT_FALSE(refuses(whole));
    for (size_t length = 0; length < whole.size(); ++length) {
      ASSERT_TRUE(refuses(whole.substr(0, length))) << kind << length;
    }
    for (int trial = 0; trial < 1000; ++trial) {
      std::string damaged = whole;
      damaged[dice(0, std::ssize(whole) - 1)] =
          dice(0, 1) ? "0129-,.()[]{}'\""[dice(0, 14)] : static_cast<char>(dice(0, 255));
      refuses(damaged);
    }
  }
}

TEST(Files, AFailedWriteKeepsTheOldFile) {
  const Scratch folder;
  const Path file = folder.write("file", "old");
  EXPECT_THROW(write_file(file, [](std::ostream& out) { out.write("new", 3).setstate(std::ios::badbit); }),
               Error);
  EXPECT_EQ(content_of(file), "old");
  EXPECT_FALSE(std::filesystem::exists(folder / "file.partial"));
}

TEST(Features, ListsEveryFaultInOnePass) {
  const Scratch folder;
  for (const char* name : {"good1.npy", "good2.npy"}) write_npy(folder / name, ones({4, 2}));
  write_npy(folder / "nan.npy", from_values({2, 2}, {0, 0, NAN, 0}));
  write_npy(folder / "wide.npy", ones({5, 3}));
  write_npy(folder / "empty.npy", ones({0, 2}));
  const std::string message = error_of([&] {
    open_features(folder / "", named({"good1", "good2", "nan", "wide", "empty", "gone1", "gone2"}));
  });
  for (const char* part : {"nan.npy: row 1, column 0 is NaN", "wide.npy has the shape [5, 3]", "empty.npy",
                           "gone1.npy", "gone2.npy"}) {
    EXPECT_TRUE(contains(message, part));
  }
}

TEST(Features, FindsTheWidthOnEitherAxis) {
  const Scratch folder;
  const Tensor a = normal({7, 3}), b = normal({5, 3});
  write_npy(folder / "a.npy", reshape(transpose(a, 0, 1), {1, 3, 7}));
  write_npy(folder / "b.npy", transpose(b, 0, 1));
  EXPECT_EQ(open_features(folder / "", named({"a", "b"}))[0].to_tensor().values(), a.values());
  EXPECT_EQ(open_features(folder / "", named({"b"}), /*expected_width=*/3)[0].to_tensor().values(),
            b.values());
}

TEST(Windows, PadWithZerosAndStayWithinAVideo) {
  const Windows windows({Array(from_values({4, 1}, {1, 2, 3, 4})), Array(from_values({2, 1}, {5, 6}))}, 3);
  EXPECT_EQ(windows.size(), 6);
  EXPECT_EQ(windows(std::vector<int64_t>{3, 0, 4, 5}).values(), (Values{2, 3, 4, 0, 0, 1, 0, 0, 5, 0, 5, 6}));
}

}  // namespace
}  // namespace fg
