// DINOv2 and ResNets, from their files to every command that takes --backbone.
#include "data/lists.h"
#include "tests/train/program.h"
#include "train/pretrained/pretrained.h"

namespace fg {
namespace {

class Backbones : public testing::Test {
 protected:
  Backbones() {
    fs::copy("tests/fixtures/format-1/extracted/frames", folder / "frames", fs::copy_options::recursive);
    folder.write("labels.csv", "video,start,end,label\na,0.5,1,x\na,1.25,1.5,y\na,1.5,2,x\n");
  }

  static std::string tiny(const std::string& name) { return "tests/golden/pretrained/" + name; }

  // A copy of a tiny model, with other entries in its config.json.
  std::string altered(const std::string& name, const Json& entries) const {
    fs::remove_all(folder / "model");
    fs::copy(tiny(name), folder / "model");
    Json config = read_json(folder / "model/config.json");
    config.update(entries);
    write_json(folder / "model/config.json", config);
    return folder / "model";
  }

  static Values features_of(const std::string& backbone) {
    const RandomScope scope(1);
    const Tensor frames = uniform({1, 16, 16, 3}, 0, 255);
    return FrameEncoder(Backbone(backbone), 16, Device::cpu)(frames).values();
  }

  Words extract(const std::string& backbone, const std::string& out, const Words& settings = {}) const {
    return Words{"extract",    "--videos", folder / "frames", "--out", folder / out,
                 "--backbone", backbone,   "--rate",          "4"} +
           sets(Words{"folder_rate=4"} + settings);
  }
  Words train(const std::string& model, const Words& data) const {
    return Words{"train", model,          "--annotations", folder / "labels.csv",
                 "--out", folder / "run", "--overwrite"} +
           data + sets({"epochs=1", "test_subset=none", "folder_rate=4"});
  }
  Words predict(const std::string& input) const {
    return {"predict", folder / "run", folder / input, "--out", folder / "found.json", "--overwrite"};
  }
  Json found_in(const std::string& input, const Words& more = {}) const {
    result_of(predict(input) + more);
    return read_json(folder / "found.json")["results"];
  }
  Json trained_settings() const { return read_json(folder / "run/config.json")["settings"]; }

  const Scratch folder;
};

TEST_F(Backbones, ExtractGivesPyTorchsFeaturesAtThePublishedSizeOrAnother) {
  for (const std::string name : {"dinov2", "resnet", "timm-resnet"}) {
    const Safetensors golden = read_safetensors(tiny(name) + ".safetensors");
    const Tensor frames = golden.tensor("input/frames");
    const int64_t side = frames.size(1);
    fs::remove_all(folder / "frames");
    for (int64_t i = 0; i < frames.size(0); ++i) {
      std::string ppm = text("P6 ", side, ' ', side, " 255\n");
      for (const double level : slice(frames, 0, i, 1).values()) {
        ppm += static_cast<char>(static_cast<int>(level));
      }
      folder.write(text("frames/a/", i, ".ppm"), ppm);
    }
    Words settings = {"motion_cues=false"};
    if (name == "timm-resnet") {
      settings.push_back(text("image_size=", side));  // which is odd, and not its own
    }
    EXPECT_EQ(result_of(extract(tiny(name), name, settings))["image_size"], side);
    const Tensor expected = golden.tensor("output/features");
    const Values errors = (read_npy(folder / (name + "/a.npy")).to_tensor() - expected).values();
    const auto largest = [](const Values& values) {
      return std::ranges::max(transformed(values, [](double x) { return std::abs(x); }));
    };
    EXPECT_LT(largest(errors), 1e-4 * largest(expected.values())) << name;
  }
}

TEST_F(Backbones, Dinov2IsTheSameUnderEveryNaming) {
  const Values expected = features_of(tiny("dinov2"));
  const std::string model = altered("dinov2", Json::object());
  TensorMap weights;
  for (const auto& [old_name, tensor] : read_safetensors(tiny("dinov2/model.safetensors")).group()) {
    std::string name = "dinov2." + old_name;
    for (const auto& [part, with] : std::map<std::string, std::string>{{"attention.query", "q_proj"},
                                                                       {"attention.key", "k_proj"},
                                                                       {"attention.value", "v_proj"},
                                                                       {"output.dense", "o_proj"}}) {
      if (const size_t at = name.find(part); at != std::string::npos) name.replace(at, part.size(), with);
    }
    weights[name] = tensor;
  }
  write_safetensors(model + "/model.safetensors", weights);
  EXPECT_EQ(features_of(model), expected);

  const Backbone backbone(model);
  const Vit vit(backbone.vit_config(36));
  backbone.load_into(vit);
  write_safetensors(model + "/model.safetensors", vit.state());
  folder.write(
      "model/config.json",
      R"({"architecture": "vit_small_patch14_dinov2", "model_args": {"embed_dim": 16, "num_heads": 2}})");
  EXPECT_EQ(features_of(model), expected);
}

TEST_F(Backbones, AVariantIsRefusedByName) {
  const std::tuple<std::string, Json, std::string> cases[] = {
      {"dinov2", {{"model_type", "dinov2_with_registers"}}, "dinov2_with_registers"},
      {"dinov2", {{"use_swiglu_ffn", true}}, "use_swiglu_ffn"},
      {"dinov2", {{"mlp_ratio", 2}}, "mlp_ratio"},
      {"resnet", {{"downsample_in_first_stage", true}}, "downsample_in_first_stage"},
      {"resnet", {{"downsample_in_bottleneck", true}}, "downsample_in_bottleneck"},
      {"resnet", {{"hidden_act", "silu"}}, "silu"},
      {"resnet", {{"depths", {1, 2, 2}}}, "has stages of [1,2,1] blocks"},
      {"timm-resnet", {{"model_args", nullptr}}, "has stages of [1,2,1,1] blocks"},
      {"timm-resnet", {{"model_args", {{"output_stride", 16}}}}, "output_stride"},
      {"timm-resnet", {{"global_pool", "max"}}, "global_pool"}};
  for (const auto& [name, entries, cause] : cases) {
    const std::string model = altered(name, entries);
    EXPECT_TRUE(contains(error_of([&model] { features_of(model); }), cause));
  }
  for (const std::string name :
       {"resnet50d", "resnext50_32x4d", "wide_resnet50_2", "resnetv2_50", "resnet50_gn", "seresnet50",
        "resnetblur50", "vit_small_patch14_reg4_dinov2", "vit_giant_patch14_dinov2"}) {
    const std::string model = altered("timm-resnet", {{"architecture", name}});
    EXPECT_TRUE(contains(error_of([&] { features_of(model); }), name + "\" is not supported"));
  }
}

TEST_F(Backbones, NoTensorMayBeMissingOrLeftOver) {
  for (const std::string name : {"dinov2", "resnet", "timm-resnet"}) {
    const std::string model = altered(name, Json::object()), file = model + "/model.safetensors";
    const TensorMap whole = read_safetensors(file).group();
    for (const auto& [key, tensor] : whole) {
      const bool is_unused = key.starts_with("fc.") || key.starts_with("classifier") ||
                             key.ends_with("tracked") || key.ends_with("mask_token");
      if (is_unused || key.ends_with("bias")) continue;
      TensorMap tensors = whole;
      tensors.erase(key);
      write_safetensors(file, tensors);
      EXPECT_TRUE(contains(error_of([&] { features_of(model); }), file)) << key;
    }
    TensorMap tensors = whole;
    tensors[Backbone(tiny(name)).prefix + "register_tokens"] = zeros({4});
    write_safetensors(file, tensors);
    EXPECT_TRUE(contains(error_of([&] { features_of(model); }), "register_tokens has no place"));
  }
}

TEST_F(Backbones, AViTKeepsTheDigestThatStoredRunsHave) {
  EXPECT_EQ(result_of(extract(tiny("vit"), "rows"))["extractor_digest"], "vit-849be3a3c37d8462");
}

TEST_F(Backbones, TheSizeOfTheFrameIdentifiesFeatures) {
  for (const std::string& backbone : {tiny("resnet"), tiny("dinov2"), std::string("light")}) {
    for (const char* rows : {"own", "small"}) fs::remove_all(folder / rows);
    const Json own = result_of(extract(backbone, "own"));
    result_of(extract(backbone, "small", {"image_size=12"}));
    EXPECT_NE(content_of(folder / "own/a.npy"), content_of(folder / "small/a.npy"));
    EXPECT_EQ(result_of(extract(backbone, "own", {text("image_size=", own["image_size"])}))["num_extracted"],
              0);
    EXPECT_TRUE(refused(extract(backbone, "small"), "image_size=12"));
    EXPECT_TRUE(refused(train("linear", {"--features", folder / "own", "--set", "image_size=12"}),
                        "image_size is 12"));

    result_of(train("linear", {"--features", folder / "small"}));
    EXPECT_EQ(trained_settings()["image_size"], 12);
    EXPECT_EQ(found_in("frames/a"), found_in("small/a.npy"));
    EXPECT_TRUE(refused(predict("own/a.npy"), "image_size is"));

    Json description = read_json(folder / "own/extractor.json");  // as earlier releases wrote it
    description.erase("image_size");
    description.erase("extractor_digest");
    write_json(folder / "own/extractor.json", description);
    EXPECT_TRUE(refused(predict("own/a.npy"), "image_size is"));
  }
  EXPECT_TRUE(refused(extract(tiny("dinov2"), "odd", {"image_size=13"}), "such as 16"));
}

TEST_F(Backbones, ARunFindsItsBackboneWhereItIsToldTo) {
  const std::string model = altered("timm-resnet", Json::object());
  result_of(train("hat", {"--videos", folder / "frames", "--backbone", model, "--set", "hidden_dim=8"}));
  EXPECT_EQ(trained_settings()["image_size"], 32);
  const Json found = found_in("frames/a");
  fs::rename(model, folder / "moved");
  EXPECT_TRUE(refused(predict("frames/a"), "is no longer in"));
  EXPECT_EQ(found_in("frames/a", {"--backbone", folder / "moved"}), found);
  EXPECT_EQ(foregrad({"stream", folder / "run", folder / "frames/a", "--backbone", folder / "moved"}).status,
            0);
  EXPECT_TRUE(refused(predict("frames/a") + Words{"--backbone", tiny("resnet")}, "is not the one that made"));
}

TEST_F(Backbones, SgearTunesDinov2AndReadsTheFeaturesOfAResNet) {
  const auto sgear = [&](const std::string& name, const Words& settings) {
    return train("sgear",
                 Words{"--videos", folder / "frames", "--backbone", tiny(name)} +
                     sets(Words{"tau_a=0.25", "num_frames=2", "frame_rate=4", "decoder_dim=8"} + settings));
  };
  const std::string scale = "backbone.model.blocks.1.ls2.gamma";
  const Values pretrained = read_safetensors(tiny("dinov2/model.safetensors"))
                                .tensor("encoder.layer.1.layer_scale2.lambda1")
                                .values();
  for (const bool frozen : {true, false}) {
    result_of(sgear("dinov2", {frozen ? "freeze_backbone=true" : "freeze_backbone=false"}));
    EXPECT_EQ(read_safetensors(folder / "run/model.safetensors").tensor(scale).values() == pretrained,
              frozen);
    EXPECT_TRUE(trained_settings()["path"] == "frames" && trained_settings()["image_size"] == 20);
    EXPECT_FALSE(found_in("frames/a")["a"].empty());
  }

  result_of(sgear("resnet", {}));
  EXPECT_TRUE(trained_settings()["path"] == "features" && trained_settings()["image_size"] == 32);
  EXPECT_FALSE(found_in("frames/a")["a"].empty());
  EXPECT_TRUE(refused(sgear("resnet", {"path=frames"}), "holds a ResNet"));
}

}  // namespace
}  // namespace fg
