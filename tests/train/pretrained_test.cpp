#include "train/pretrained/pretrained.h"
#include "data/stores/features.h"
#include "data/text/wordpiece.h"
#include "tests/train/program.h"

namespace fg {
namespace {

const Path kPretrained = "tests/golden/pretrained";

TensorMap loaded_vit(const Path& folder) {
  const Backbone backbone(folder);
  const Vit vit(backbone.vit_config(backbone.image_size));
  backbone.load_into(vit);
  return vit.state();
}

TEST(PretrainedVit, ReadsTimmsNamesToo) {
  const Scratch folder;
  const TensorMap expected = loaded_vit(kPretrained / "vit");
  TensorMap timm = expected;
  timm["head.weight"] = zeros({10, 16});
  write_safetensors(folder / "model.safetensors", timm);
  folder.write("config.json", R"({"architecture": "vit_huge_patch14_224", "model_args": {"embed_dim": 16},
                                  "pretrained_cfg": {"mean": [0.1, 0.2, 0.3], "std": [1, 1, 1]}})");
  for (const auto& [name, tensor] : loaded_vit(folder / "")) {
    EXPECT_EQ(tensor.values(), expected.at(name).values()) << name;
  }
  EXPECT_EQ(Backbone(folder / "").pixel_mean, (Values{0.1, 0.2, 0.3}));
  EXPECT_EQ(std::get<VitConfig>(Backbone(folder / "").config).heads, 16);
}

TEST(PretrainedVit, ReadsTheNewNamesOfTransformers5) {
  const Scratch folder;
  const std::vector<std::pair<std::string, std::string>> renamed = {
      {"encoder.layer", "layers"},       {"attention.query", "q_proj"},
      {"attention.key", "k_proj"},       {"attention.value", "v_proj"},
      {"intermediate.dense", "mlp.fc1"}, {"attention.output.dense", "attention.o_proj"},
      {"output.dense", "mlp.fc2"}};
  TensorMap weights;
  for (const auto& [old_name, tensor] : read_safetensors(kPretrained / "vit/model.safetensors").group()) {
    std::string name = old_name;
    for (const auto& [part, with] : renamed) {
      if (const size_t at = name.find(part); at != std::string::npos) name.replace(at, part.size(), with);
    }
    weights[name] = tensor;
  }
  write_safetensors(folder / "model.safetensors", weights);
  folder.write("config.json", content_of(kPretrained / "vit/config.json"));
  const TensorMap loaded = loaded_vit(folder / "");
  for (const auto& [name, tensor] : loaded_vit(kPretrained / "vit")) {
    EXPECT_EQ(loaded.at(name).values(), tensor.values()) << name;
  }
}

TEST(PretrainedVit, GuessesNoSetting) {
  const Scratch folder;
  write_safetensors(folder / "model.safetensors", loaded_vit(kPretrained / "vit"));
  EXPECT_TRUE(contains(error_of([&] { loaded_vit(folder / ""); }), "has no config.json"));
  for (const auto& [config, cause] : std::map<std::string, std::string>{
           {"{}", "Add num_attention_heads"},
           {R"({"num_attention_heads": 2})", "how pixels are scaled"},
           {R"({"num_attention_heads": 2, "hidden_size": 16, "intermediate_size": 32})",
            "only 64 is supported"},
           {R"({"architecture": "vit_base_patch16_224"})", "of width 768"},
           {R"({"architecture": "vit_base_patch16_clip_224"})", "is not supported"},
           {R"({"architecture": "vit_base_patch16_224", "model_args": {"act_layer": "silu"}})",
            "act_layer"}}) {
    folder.write("config.json", config);
    EXPECT_TRUE(contains(error_of([&] { loaded_vit(folder / ""); }), cause));
  }
}

TEST(PretrainedVit, ReadsShardsAndWhatElseTransformersSaves) {
  const Scratch folder;
  Json index;
  for (int i = 0;
       const auto& [name, tensor] : read_safetensors(kPretrained / "vit/model.safetensors").group()) {
    if (name.find("attention.attention") != std::string::npos && name.ends_with("bias")) continue;
    index["weight_map"][name] = text(++i, ".safetensors");
    write_safetensors(folder / text(i, ".safetensors"), {{name, tensor}});
  }
  folder.write("model.safetensors.index.json", dump(index));
  folder.write("config.json", R"({"num_attention_heads": 2, "qkv_bias": false})");
  folder.write("preprocessor_config.json", R"({"image_mean": 51, "image_std": 255, "do_rescale": false})");
  const TensorMap loaded = loaded_vit(folder / "");
  for (const auto& [name, tensor] : loaded_vit(kPretrained / "vit")) {
    EXPECT_EQ(loaded.at(name).values(), name.ends_with("qkv.bias") ? Values(48) : tensor.values()) << name;
  }
  EXPECT_EQ(Backbone(folder / "").pixel_mean, (Values{0.2, 0.2, 0.2}));

  std::filesystem::remove(folder / "3.safetensors");
  EXPECT_TRUE(contains(error_of([&] { loaded_vit(folder / ""); }), "has no 3.safetensors"));
  folder.write("model.safetensors.index.json", R"({"weight_map": {"a": "../a.safetensors"}})");
  EXPECT_TRUE(contains(error_of([&] { loaded_vit(folder / ""); }), "not the name of a file beside it"));
}

TEST(WordPiece, ReadsTokenizerJsonByItsNumbers) {
  const Scratch folder;
  const WordPiece tokenizer(folder.write("tokenizer.json", R"({"model": {"continuing_subword_prefix": "##",
      "vocab": {"##ing": 7, "<s>": 0, "</s>": 2, "[UNK]": 3, "pour": 5}}})"),
                            /*uncased=*/true);
  EXPECT_EQ(tokenizer("Pouring tea"), (std::vector<int64_t>{0, 5, 7, 3, 2}));
  EXPECT_EQ(tokenizer.size(), 8);
}

TEST(PretrainedVit, NamesTheFileAndAnyTensorThatIsMissingMisshapenOrLeftOver) {
  const Scratch folder;
  folder.write("config.json", content_of(kPretrained / "vit/config.json"));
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
