#include "data/stores/standardizer.h"

#include "data/stores/store.h"
#include "tests/train/program.h"
#include "train/hat/training.h"

namespace fg {
namespace {

Standardizer fitted_to(const Tensor& rows) {
  return fit_standardizer(std::vector{Array(rows)}, std::vector<Video>{{"a", "", {}, {}}});
}

double deviation_in(const Tensor& x) {
  const Tensor offsets = x - mean(x);
  return std::sqrt(mean(offsets * offsets).item());
}

TEST(Standardizer, GivesEachColumnItsOwnScale) {
  const Tensor units = from_values({4}, {1e-6, 1e3, 1e4, 2});
  const Tensor rows = normal({500, 4}) * units + from_values({4}, {0, 0, 0, 1e6});
  const Tensor z = fitted_to(rows)(rows);
  for (int64_t column = 0; column < 4; ++column) {
    EXPECT_NEAR(deviation_in(slice(z, 1, column, 1)), 1, 1e-3) << column;
    EXPECT_NEAR(mean(slice(z, 1, column, 1)).item(), 0, 0.02) << column;
  }
}

TEST(Standardizer, IsNotFlattenedByWildValues) {
  const Tensor rows = normal({2000, 2});
  for (const auto& [wild, least] : {std::pair{1, 0.95}, std::pair{200, 0.4}}) {
    const Standardizer standardizer = fitted_to(concat({rows, full({wild, 2}, -9999)}, 0));
    EXPECT_GT(deviation_in(standardizer(rows)), least) << wild;
    EXPECT_EQ(share_clipped(standardizer, std::vector{Array(from_values({2, 2}, {0, 1, 2, 50}))}), 0.25);
    const double z = standardizer(full({1, 2}, -9999)).values()[0];
    EXPECT_TRUE(z > -9 && z < standardizer(full({1, 2}, -4)).values()[0]) << z;
  }
}

TEST(Standardizer, KeepsRareValuesAndIgnoresAConstantColumn) {
  Tensor rows = zeros({5000, 2}) + from_values({2}, {0, 1.7e9});
  rows.mutable_data<float>()[0] = 1;
  const Values z = fitted_to(rows)(from_values({2, 2}, {1, 1.8e9, 0, 0})).values();
  EXPECT_NEAR(z[0], 20, 0.01);
  EXPECT_NEAR(z[2], 0, 0.01);
  EXPECT_EQ(z[1], 0);
  EXPECT_EQ(z[3], 0);
  EXPECT_TRUE(contains(error_of([] { fitted_to(ones({9, 2})); }), "constant"));
}

TEST(Standardizer, IsFoldedIntoHatWithoutCancelling) {
  hat::RunSettings settings;
  settings.assign({"feat_dim=4", "hidden_dim=8", "ffn_dim=8", "num_classes=2", "history_tokens=2"});
  const hat::Network network(settings.config);
  const Tensor rows =
      normal({200, 4}) * from_values({4}, {2, 0.1, 1e3, 0}) + from_values({4}, {3, 0, 1.7e9, 1.7e9});
  const Standardizer whole = fitted_to(rows), rest = hat::unfolded_part(whole);
  const Tensor expected = network.reduce(whole(rows));

  const hat::Network stored = hat::refolded(network, whole, rest);
  EXPECT_TRUE(passes(compare(stored.reduce(rest(rows)), expected, 1e-5)));
  EXPECT_TRUE(passes(compare(hat::refolded(stored, rest, whole).reduce(whole(rows)), expected, 1e-5)));
  EXPECT_EQ(slice(rest(rows), 1, 0, 2).values(), slice(rows, 1, 0, 2).values());  // ordinary columns stay raw
}

// A constant column is 0 once it is standardised, so its value can change no result.
TEST(Standardizer, LetsBothModelsIgnoreAUnixTime) {
  const Path fixture = "tests/fixtures/format-1";
  const Scratch folder;
  for (const auto& [name, constant] : {std::pair{"small", 20.0}, std::pair{"large", 1.7e9}}) {
    std::filesystem::create_directory(folder / name);
    for (const Path& file : files_in(fixture / "features")) {
      const Tensor rows = read_npy(file).to_tensor();
      write_npy(Path(folder / name) / file.filename(), concat({rows, full({rows.size(0), 1}, constant)}, 1));
    }
  }
  const std::map<std::string, Words> sizes = {
      {"hat", {"hidden_dim=8", "ffn_dim=8", "history_tokens=2", "postprocess=nms"}},
      {"sgear", {"decoder_dim=8", "decoder_depth=1"}}};
  for (const auto& [model, size] : sizes) {
    std::vector<Json> records;
    for (const std::string name : {"small", "large"}) {
      const std::string run = folder / (model + name);
      result_of(Words{"train", model, "--annotations", fixture / "annotations.json", "--features",
                      folder / name, "--out", run} +
                sets(size + Words{"epochs=1"}));
      result_of({"predict", run, folder / (name + "/video4.npy"), "--out", run + ".json"});
      records.push_back(read_json(run + ".json").at("results").at("video4"));
    }
    EXPECT_FALSE(records[0].empty()) << model;
    EXPECT_EQ(records[0], records[1]) << model;
  }
  std::filesystem::remove(folder / "hatlarge/inputs.safetensors");
  EXPECT_TRUE(refused({"import", folder / "hatlarge/model.safetensors", "--recipe",
                       folder / "hatlarge/config.json", "--out", folder / "copy"},
                      "inputs.safetensors"));
  EXPECT_TRUE(refused({"eval", folder / "hatlarge"}, "inputs.safetensors"));
}

TEST(Standardizer, LeavesTheWeightsOfOrdinaryFeaturesWholeWithoutTheirRun) {
  const Path fixture = "tests/fixtures/format-1";
  const Words data = {"--annotations", fixture / "annotations.json", "--features", fixture / "features"};
  const Scratch folder;
  const Json trained =
      result_of(Words{"train", "hat", "--out", folder / "run"} + data +
                sets({"hidden_dim=8", "ffn_dim=8", "history_tokens=2", "postprocess=nms", "epochs=3"}));
  std::filesystem::remove(folder / "run/inputs.safetensors");
  result_of(Words{"import", folder / "run/model.safetensors", "--recipe", folder / "run/config.json", "--out",
                  folder / "copy"} +
            data);
  EXPECT_GT(trained["test"]["average_map"], 0);
  EXPECT_EQ(result_of({"eval", folder / "copy"})["average_map"], trained["test"]["average_map"]);
}

}  // namespace
}  // namespace fg
