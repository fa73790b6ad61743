// Features in other units than a model was trained on.
#include "data/stores/standardizer.h"

#include "data/stores/store.h"
#include "tests/train/program.h"

namespace fg {
namespace {

class TrainedUnits : public testing::Test {
 protected:
  std::string verdict_on(const Tensor& rows) const {
    UnitCheck check(trained);
    check.add(Array(rows));
    return error_of([&] { check.require_same_units("b.npy"); });
  }

  const RandomScope scope{1};
  const Tensor offsets = from_values({6}, {0, 0, 0, 0, 0, 1e5});  // the last column is a clock
  const std::vector<Video> videos = {{"a", "test", {}, {}}};
  const Standardizer trained = fit_standardizer(std::vector{Array(normal({500, 6}) + offsets)}, videos);
  const Tensor noise = normal({100, 6});
};

TEST_F(TrainedUnits, AllowWhatAnyNewVideoMayHave) {
  const Tensor lost = concat({noise + offsets, full({900, 6}, -9999)}, 0);
  const Tensor drifted = noise + offsets + from_values({6}, {12, 0, 0, 0, 0, 5000});
  for (const Tensor& rows : {noise * 3 + offsets, noise / 10 + offsets, lost, drifted}) {
    EXPECT_EQ(verdict_on(rows), kNothingThrown);
  }
}

TEST_F(TrainedUnits, RefuseAnotherScaleOrOffset) {
  EXPECT_TRUE(contains(verdict_on(noise * 30 + offsets), "In 5 of 6 columns"));
  EXPECT_TRUE(contains(verdict_on(noise + 100 + offsets), "In 5 of 6 columns"));
  EXPECT_TRUE(contains(verdict_on(noise * from_values({6}, {1, 1, 1e3, 1, 1, 1}) + offsets), "column 2 has"));
  EXPECT_TRUE(contains(verdict_on(noise / 255 + offsets), "times smaller"));

  const Tensor faint = noise / 20 + offsets;
  EXPECT_EQ(verdict_on(faint), kNothingThrown);
  EXPECT_TRUE(contains(error_of([&] { require_trained_units(trained, std::vector{Array(faint)}, videos); }),
                       "the subset \"test\""));
}

TEST_F(TrainedUnits, AreRequiredForAScoreAndRemarkedOnOtherwise) {
  const Path fixture = "tests/fixtures/format-1";
  const Scratch folder;
  std::filesystem::create_directory(folder / "large");
  for (const Path& file : files_in(fixture / "features")) {
    write_npy(Path(folder / "large") / file.filename(), read_npy(file).to_tensor() * 255);
  }
  const Tensor large = read_npy(folder / "large/video4.npy").to_tensor();
  std::string lines;
  for (int64_t i = 0; const double x : large.values()) {
    lines += text(x, ++i % large.size(1) == 0 ? '\n' : ',');
  }

  const std::map<std::string, Words> sizes = {{"hat", {"hidden_dim=8", "ffn_dim=8", "history_tokens=2"}},
                                              {"sgear", {"decoder_dim=8", "decoder_depth=1"}}};
  for (const auto& [model, size] : sizes) {
    const std::string run = folder / model;
    result_of(Words{"train", model, "--annotations", fixture / "annotations.json", "--features",
                    fixture / "features", "--out", run} +
              sets(size + Words{"epochs=1"}));
    EXPECT_TRUE(refused({"eval", run, "--features", folder / "large"}, "other units"));
    const Outcome predicted = foregrad({"predict", run, folder / "large", "--out", run + ".json"});
    EXPECT_EQ(predicted.status, 0);
    EXPECT_TRUE(contains(predicted.err, "other units"));
    const Outcome piped = piped_from({"cat", folder.write("rows.txt", lines)}, {"stream", run, "-"});
    EXPECT_EQ(piped.status, 0);
    EXPECT_TRUE(contains(piped.err, "other units"));
  }
}

TEST(PipedTable, IsReadAsItsFileIs) {
  const Path fixture = "tests/fixtures/format-1";
  const Scratch folder;
  result_of(Words{"train", "sgear", "--annotations", fixture / "annotations.json", "--features",
                  fixture / "features", "--out", folder / "run"} +
            sets({"decoder_dim=8", "decoder_depth=1", "epochs=1"}));
  const Tensor rows = read_npy(fixture / "features/video4.npy").to_tensor();
  for (const bool has_index : {false, true}) {  // as pandas writes them
    std::string table;
    for (int64_t row = -1; row < rows.size(0); ++row) {
      if (has_index) table += row < 0 ? "," : text(row, ',');
      for (int64_t j = 0; j < rows.size(1); ++j) {
        table += row < 0 ? text(j) : text(rows.data<float>()[row * rows.size(1) + j]);
        table += j + 1 < rows.size(1) ? ',' : '\n';
      }
    }
    const Path file = folder.write(text("table", has_index, ".csv"), table);
    const std::string expected = foregrad({"stream", folder / "run", file}).out;
    EXPECT_FALSE(expected.empty());
    EXPECT_EQ(piped_from({"cat", file}, {"stream", folder / "run", "-"}).out, expected);
  }
}

}  // namespace
}  // namespace fg
