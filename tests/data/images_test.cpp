#include "data/video/image.h"
#include "data/video/recording.h"
#include "tests/train/program.h"

namespace fg {
namespace {

using namespace std::string_literals;
using Levels = std::vector<uint8_t>;

// A grey PNG with the rows 1 2 3 and 4 5 6. Its pixels are not compressed, and its checksums are left 0.
std::string png_turned(char orientation) {
  const auto chunk = [](const std::string& name, const std::string& content) {
    return "\0\0\0"s + static_cast<char>(content.size()) + name + content + "\0\0\0\0"s;
  };
  return "\x89PNG\r\n\x1A\n" + chunk("IHDR", "\0\0\0\3\0\0\0\2\10\0\0\0\0"s) +
         chunk("eXIf", "II*\0\10\0\0\0\1\0\x12\1\3\0\1\0\0\0"s + orientation + "\0\0\0"s) +
         chunk("IDAT", "\x78\1\1\10\0\xF7\xFF\0\1\2\3\0\4\5\6\0\0\0\0"s) + chunk("IEND", "");
}

TEST(Images, AreTurnedAsTheirExifDataSay) {
  const Scratch folder;
  const std::vector<Levels> shown = {{1, 2, 3, 4, 5, 6}, {3, 2, 1, 6, 5, 4}, {6, 5, 4, 3, 2, 1},
                                     {4, 5, 6, 1, 2, 3}, {1, 4, 2, 5, 3, 6}, {4, 1, 5, 2, 6, 3},
                                     {6, 3, 5, 2, 4, 1}, {3, 6, 2, 5, 1, 4}};
  for (char orientation = 1; orientation <= 8; ++orientation) {
    const Image image = read_image(folder.write("a.png", png_turned(orientation)));
    Levels red;
    for (size_t i = 0; i < image.rgb.size(); i += 3) red.push_back(image.rgb[i]);
    EXPECT_EQ(red, shown[orientation - 1]);
    EXPECT_EQ(image.width, orientation < 5 ? 3 : 2);
  }
}

TEST(Images, TellTheOrientationAndTheEndOfAJpeg) {
  const std::string jpeg = "\xFF\xD8\xFF\xE0\0\4\xFF\xD9"s +  // an end, as a thumbnail has
                           "\xFF\xE1\0\x1E"s + "Exif\0\0MM\0*\0\0\0\10\0\1\1\x12\0\3\0\0\0\1\0\6\0\0"s +
                           "\xFF\xDA\0\2pixels\xFF\xD9"s;
  EXPECT_EQ(exif_orientation(jpeg), 6);
  EXPECT_FALSE(is_cut_short(jpeg + "a camera's notes"));
  for (size_t length = 2; length < jpeg.size(); ++length) EXPECT_TRUE(is_cut_short(jpeg.substr(0, length)));
}

TEST(Images, OfAnyDepthAreScaledToTheirWhite) {
  const Scratch folder;
  const auto read = [&](const std::string& file) { return read_image(folder.write("a.ppm", file)).rgb; };
  EXPECT_EQ(read("P6 1 1 65535\n\xC8\x90\x64\x00\xFF\xFF"s), (Levels{200, 100, 255}));
  EXPECT_EQ(read("P6\n# ten bits\n1 1\n1023\n\3\xFF\2\0\0\0"s), (Levels{255, 128, 0}));
  EXPECT_EQ(read("P5 1 1 15\n\5"), (Levels{85, 85, 85}));
  EXPECT_TRUE(contains(error_of([&] { read("P6 2 1 255\nabc"); }), "is truncated"));
  EXPECT_TRUE(contains(error_of([&] { read("P6 1 # 1"); }), "header is damaged"));
}

TEST(FrameNames, AreOrderedByWhateverRisesEvenly) {
  for (const Words& names : std::vector<Words>{{"0.png", "33.png", "67.png", "100.png"},
                                               {"9_cam1.png", "10_cam1.png", "11_cam1.png"},
                                               {"cam1_9_a7f.png", "cam1_10_3b2.png", "cam1_11_e.png"},
                                               {"t0.0.png", "t0.25.png", "t0.5.png", "t0.75.png", "t1.0.png"},
                                               {"v1.8.png", "v1.9.png", "v1.10.png"},
                                               {"0101_120058.jpg", "0101_120059.jpg", "0101_120100.jpg"}}) {
    Words alphabetical = names;
    std::ranges::sort(alphabetical);
    EXPECT_EQ(in_order_of_time(alphabetical, "v"), names);
  }
  for (const Words& names : std::vector<Words>{{"0.png", "33.png", "100.png", "133.png"},
                                               {"1_cam1.png", "2_cam1.png", "4_cam1.png"},
                                               {"1_cam1.png", "1_cam2.png", "2_cam1.png", "2_cam2.png"},
                                               {"0.png", "1.png", "cover.png"}}) {
    EXPECT_TRUE(contains(error_of([&] { in_order_of_time(names, "v"); }), "numbered evenly")) << names[2];
  }
}

}  // namespace
}  // namespace fg
