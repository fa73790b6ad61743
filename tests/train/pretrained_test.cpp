#include "data/stores/embeddings.h"
#include "tests/train/program.h"
#include "train/pretrained/vit.h"

namespace fg {
namespace {

const Path kPretrained = "tests/golden/pretrained";

TensorMap loaded_vit(const Path& folder) {
  const PretrainedVit pretrained(folder);
  const Vit vit(pretrained.config);
  pretrained.load_into(vit);
  return vit.state();
}

TEST(PretrainedVit, ReadsTimmsNamesToo) {
  const Scratch folder;
  const TensorMap expected = loaded_vit(kPretrained / "vit");
  TensorMap timm = expected;
  timm["head.weight"] = zeros({10, 16});
  write_safetensors(folder / "model.safetensors", timm);
  folder.write("config.json", R"({"pretrained_cfg": {"mean": [0.1, 0.2, 0.3]}})");
  for (const auto& [name, tensor] : loaded_vit(folder / "")) {
    EXPECT_EQ(tensor.values(), expected.at(name).values()) << name;
  }
  EXPECT_EQ(PretrainedVit(folder / "").pixel_mean, (Values{0.1, 0.2, 0.3}));
}

TEST(PretrainedVit, NamesTheFileAndAnyTensorThatIsMissingMisshapenOrLeftOver) {
  const Scratch folder;
  const TensorMap good = read_safetensors(kPretrained / "vit/model.safetensors").group();
  const auto fault_with = [&](const std::string& name, const Tensor& value) {
    TensorMap tensors = good;
    value.defined() ? void(tensors[name] = value) : void(tensors.erase(name));
    write_safetensors(folder / "model.safetensors", tensors);
    return error_of([&] { loaded_vit(folder / ""); });
  };
  for (const auto& [name, tensor] : good) {
    if (name.starts_with("classifier")) continue;
    for (const Tensor& value : {Tensor(), zeros({3}), full(tensor.shape(), NAN)}) {
      EXPECT_TRUE(contains(fault_with(name, value), folder / "model.safetensors")) << name;
    }
  }
  const std::string key = "vit.encoder.layer.1.attention.attention.key.bias";
  EXPECT_TRUE(contains(fault_with(key, {}), key + " is missing"));
  EXPECT_TRUE(
      contains(fault_with("vit.encoder.layer.0.layer_scale", zeros({16})), "layer_scale has no place"));
}

TEST(Hub, FetchesAModelOnceAndKeepsNoBrokenFile) {
  if (!is_installed("curl")) GTEST_SKIP() << "needs curl";
  const Scratch folder;
  const std::string weights = "hub/owner/tiny/resolve/main/model.safetensors",
                    whole = content_of(kPretrained / "mpnet/model.safetensors");
  folder.write("hub/owner/tiny/resolve/main/vocab.txt", content_of(kPretrained / "mpnet/vocab.txt"));
  const auto embed = [&] {
    return foregrad({"embed-labels", "--annotations", "tests/golden/annotations.json", "--encoder",
                     "owner/tiny", "--out", folder / "words.npy", "--overwrite"},
                    {"HF_ENDPOINT=file://" + folder / "hub", "FOREGRAD_CACHE=" + folder / "cache"});
  };
  EXPECT_TRUE(contains(embed().err, "cannot be had"));
  folder.write(weights, whole.substr(0, whole.size() / 2));
  EXPECT_EQ(embed().status, 2);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "cache/owner/tiny"), {}),
            1);  // the vocabulary
  folder.write(weights, whole);
  EXPECT_EQ(embed().status, 0);
  std::filesystem::remove_all(folder / "hub");
  EXPECT_EQ(embed().status, 0);
}

TEST(Embeddings, ComeBackInEveryFormatAndByNameInAnyOrder) {
  const Scratch folder;
  const std::vector<ActionClass> classes = {{"a_b", "a b"}, {"é", "é"}}, reversed = {classes[1], classes[0]};
  const Tensor rows = from_values({2, 2}, {0.1, 2, 3, 4});
  for (const char* name : {"e.npy", "e.JSON", "e.safetensors"}) {
    write_embeddings(folder / name, rows, classes);
    EXPECT_EQ(read_embeddings(folder / name, classes).values(), rows.values());
  }
  EXPECT_TRUE(near(read_embeddings(folder / "e.safetensors", reversed), {3, 4, 0.1, 2}));
  const auto read = [&](const std::string& json) {
    return read_embeddings(folder.write("e.json", json), classes);
  };
  EXPECT_TRUE(near(read(R"({"other": [9], "é": [2], "A B": [1]})"), {1, 2}));
  EXPECT_TRUE(contains(error_of([&] { read(R"({"é": [0], "a_b": [1]})"); }), "all zeros"));
  EXPECT_TRUE(contains(error_of([&] { read(R"({"é": [1], "a_b": [1, 2]})"); }), "as many numbers"));
  EXPECT_TRUE(contains(error_of([&] { read_embeddings(folder / "e.npy", {classes[0]}); }), "a row for each"));
}

}  // namespace
}  // namespace fg
