// From video files with awkward names to features, events and a page.
#include "data/process.h"
#include "data/stores/store.h"
#include "data/video/framing.h"
#include "tests/train/program.h"

namespace fg {
namespace {

class FromVideos : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("ffmpeg")) GTEST_SKIP() << "needs ffmpeg";
    std::filesystem::create_directory(videos);
    outcome_of({"ffmpeg", "-f", "lavfi", "-i", "testsrc=s=64x48:r=10:d=4", "-c:v", "libvpx", "-metadata",
                "title=x", videos + "/a b.webm"});
    std::filesystem::copy(videos + "/a b.webm", odd_video);
    std::string sheet = "video,start,end,label,subset\n";
    for (const char* video : {"a b,", "-y;ls.mp4,"}) {
      for (const char* segment : {"0.6,1.2,<script>alert(1)</script>", "1.6,2.2,=1+1", "2.8,3.6,../x"}) {
        sheet += text(video, segment, video[0] == 'a' ? ",train\n" : ",test\n");
      }
    }
    folder.write("labels.csv", sheet);
  }

  Words train(const std::string& model) const {
    return Words{"train",    model,  "--annotations", folder / "labels.csv",
                 "--videos", videos, "--out",         folder / model} +
           (model == "hat" ? sets({"hidden_dim=8", "epochs=15", "lr=0.01"})
                           : sets({"tau_a=0.2", "epochs=2", "image_size=8", "patch_size=4", "dim=8",
                                   "decoder_dim=8", "num_frames=3"}));
  }

  const Scratch folder;
  const std::string videos = folder / "videos", odd_video = videos + "/-y;ls.mp4";
};

TEST_F(FromVideos, ExtractionResumesAndNamesWhatItCannotRead) {
  folder.write("videos/broken.avi", "no video");
  const Words extract = {
      "extract", "--videos", videos, "--out", folder / "rows", "--backbone", "tests/golden/pretrained/vit",
      "--rate",  "2"};
  EXPECT_TRUE(refused(extract, "broken.avi is not a readable video"));
  const std::string first = content_of(folder / "rows/-y;ls.npy");
  EXPECT_EQ(read_npy(folder / "rows/a b.npy").shape(), (Shape{8, 16 + 192}));
  std::filesystem::remove(videos + "/broken.avi");
  std::filesystem::remove(folder / "rows/-y;ls.npy");
  EXPECT_EQ(result_of(extract)["num_extracted"], 1);
  EXPECT_TRUE(content_of(folder / "rows/-y;ls.npy") == first);
  EXPECT_EQ(
      result_of({"extract", "--videos", videos, "--out", folder / "rows", "--rate", "2"})["num_extracted"],
      0);
  EXPECT_TRUE(refused({"extract", "--videos", videos, "--out", folder / "rows", "--backbone", "light"},
                      "Choose another folder"));

  // The run learns from the folder how its features were made.
  result_of(Words{"train", "sgear", "--annotations", folder / "labels.csv", "--features", folder / "rows",
                  "--out", folder / "run"} +
            sets({"epochs=1", "dim=8"}));
  EXPECT_EQ(foregrad({"stream", folder / "run", odd_video}).out,
            foregrad({"stream", folder / "run", folder / "rows/-y;ls.npy"}).out);
}

TEST_F(FromVideos, AFileAPipeAndPredictGiveTheSameEvents) {
  for (const std::string model : {"hat", "sgear"}) {
    result_of(train(model));
    result_of({"predict", folder / model, videos, "--out", folder / "found.json", "--overwrite"});
    const Json records = read_json(folder / "found.json")["results"]["-y;ls"];
    std::string lines;
    for (const Json& record : records) lines += dump(record) + '\n';
    EXPECT_FALSE(lines.empty());
    EXPECT_EQ(foregrad({"stream", folder / model, odd_video}).out, lines);
    EXPECT_EQ(piped_from({"cat", odd_video}, {"stream", folder / model, "-", "--video"}).out, lines);
    result_of({"predict", folder / model, odd_video, "--out", folder / "found.csv", "--overwrite"});
    EXPECT_TRUE(contains(content_of(folder / "found.csv"), "\n\"'-y;ls\",") &&
                contains(content_of(folder / "found.csv"), ",'=1+1,"));
  }
}

TEST_F(FromVideos, FootageOfAnotherShapeIsCroppedAndAnotherSceneIsNoticed) {
  const auto variant = [&](const std::string& name, const std::string& filter) {
    std::string file = folder / (name + ".mkv");
    outcome_of({"ffmpeg", "-i", odd_video, "-vf", filter, "-c:v", "ffv1", file});
    return file;
  };
  result_of(Words{"train", "linear", "--annotations", folder / "labels.csv", "--videos", videos, "--out",
                  folder / "run"} +
            sets({"task=anticipation", "tau_a=0.2", "epochs=3", "flip=true"}));
  const Json config = read_json(folder / "run/config.json");
  EXPECT_EQ(config["settings"]["frame_size"], "64x48");
  EXPECT_EQ(config["data"]["train_clips"], 2 * 3);

  const Words stream = {"stream", folder / "run"};
  const Outcome plain = foregrad(stream + Words{odd_video});
  EXPECT_FALSE(plain.out.empty() || contains(plain.err, "warning"));
  const std::string wide = variant("wide", "pad=96:48:16:0"), aside = variant("aside", "pad=96:64:32:16");
  EXPECT_EQ(foregrad(stream + Words{wide}).out, plain.out);
  EXPECT_EQ(piped_from({"cat", wide}, stream + Words{"-", "--video"}).out, plain.out);
  EXPECT_EQ(foregrad(stream + Words{aside} + sets({"crop=32,16,64,48"})).out, plain.out);
  const std::string narrow = variant("narrow", "scale=32:48,setsar=2");  // shown in the same shape
  EXPECT_FALSE(contains(foregrad(stream + Words{narrow}).err, "only the middle"));
  EXPECT_EQ(foregrad(stream + Words{narrow} + sets({"crop=0,0,64,48"})).status, 0);
  for (const char* scene : {"noise=alls=100:allf=t", "lutyuv=y=0", "scale=32:24,pad=64:48"}) {
    const std::string other = variant(text("scene", *scene), scene);
    EXPECT_TRUE(contains(foregrad(stream + Words{other}).err, "unlike")) << scene;
  }
  EXPECT_TRUE(refused(stream + Words{aside} + sets({"crop=40,16,64,48"}), "96x64"));
}

TEST(Framing, CropsToTheShapeAndScalesThePart) {
  Image image{2, 6, {}};
  for (int i = 0; i < 12; ++i) image.rgb.insert(image.rgb.end(), 3, static_cast<uint8_t>(i));
  const auto pixels = [&](const Framing& framing) {
    const Image framed = framing.applied_to(image);
    std::vector<int> reds;
    for (size_t i = 0; i < framed.rgb.size(); i += 3) reds.push_back(framed.rgb[i]);
    return reds;
  };
  EXPECT_EQ(pixels({.shape = {0, 0, 9, 9}}), (std::vector{2, 3, 8, 9}));
  EXPECT_EQ(pixels({.shape = {0, 0, 8, 8}, .part = {4, 0, 4, 8}}), (std::vector{3, 9}));
  EXPECT_EQ(pixels({.region = {1, 1, 3, 1}, .mirrors = true}), (std::vector{9, 8, 7}));
  EXPECT_TRUE(contains(error_of([] { parse_crop("1,2,3"); }), "x,y,width,height"));
}

// The added script clicks three quarters along a timeline, and says where the video then is. It also
// asks for the key of 40 bars, each longer than the last.
TEST_F(FromVideos, TheReportDrawsInABrowserAndAClickSeeks) {
  if (!is_installed("chromium")) GTEST_SKIP() << "needs chromium";
  const std::string click = R"(<script>
      const line = document.querySelector('.timeline'), box = line.getBoundingClientRect(), video = document.querySelector('video');
      const names = [...document.querySelectorAll('.key')].map(key => key.textContent);
      run.videos = [{truth: Array.from({length: 40}, (_, i) => [0, i + 1, 'c' + i]), found: []}];
      const many = make('div', {}, key()).textContent;
      video.addEventListener('seeked', () => video.currentTime > 0 && console.log(`SEEKED ${video.currentTime.toFixed(1)} ${names} ${many}`));
      line.dispatchEvent(new MouseEvent('click', {clientX: box.left + 0.75 * box.width}));
    </script>)";
  for (const std::string model : {"hat", "sgear"}) {
    result_of(train(model));
    const std::string page =
        folder.write(model + "/test.html",
                     content_of(result_of({"report", folder / model})["report"].get<std::string>()) + click);
    const Process browser({"sh", "-c", "exec \"$@\" 2>&1", "sh", "timeout", "60", "chromium", "--headless",
                           "--no-sandbox", "--disable-gpu", "--disable-background-networking",
                           "--no-first-run", "--enable-logging=stderr",
                           "--user-data-dir=" + folder / (model + "-profile"), "file://" + page});
    std::string console;
    for (char line[4096]; console.empty() && std::fgets(line, sizeof line, browser.output()) != nullptr;) {
      if (contains(line, "CONSOLE")) console = line;  // a script error would come first
    }
    EXPECT_TRUE(contains(console, "SEEKED 3.0 ../x,<script>alert(1)</script>,=1+1"));
    EXPECT_TRUE(contains(console, "c39 c38"));
    EXPECT_TRUE(contains(console, "c10 and 10 more"));
  }
}

TEST(MotionCues, TellWhereAndWhichWay) {
  const auto stripes = [](double shift) {
    Image image{64, 64, {}};
    for (int i = 0; i < 64 * 64; ++i) {
      image.rgb.insert(
          image.rgb.end(), 3,
          static_cast<uint8_t>(128 + 100 * std::sin(0.5 * (i % 64 - (i < 32 * 64 ? shift : 0)))));
    }
    return image;
  };
  MotionCues cues;
  cues.add(stripes(0));
  cues.add(stripes(0.5));
  std::vector<float> row;
  cues.append_to(row);
  const float *moving = &row[3 * 9], *still = &row[3 * 54];
  EXPECT_TRUE(moving[0] > still[0] + 1 && moving[1] > 1 && std::abs(moving[2]) < 0.01);
  EXPECT_TRUE(near(from_values({3}, {still[0], still[1], still[2]}), {std::log(0.002), 0, 0}));
}

}  // namespace
}  // namespace fg
