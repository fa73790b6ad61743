// Downloads, from a hub that the test serves itself.
#include "tests/train/program.h"
#include "tests/web_server.h"

namespace fg {
namespace {

class ServedHub : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("curl")) GTEST_SKIP() << "needs curl";
  }

  static std::string model_file(const std::string& path) {
    const Path file = "tests/golden/pretrained/mpnet" / Path(path).filename();
    return std::filesystem::exists(file) ? http_answer(200, content_of(file)) : http_answer(404);
  }

  Outcome embed(const WebServer& hub) const {
    return foregrad({"embed-labels", "--annotations", "tests/golden/annotations.json", "--encoder",
                     "owner/tiny", "--out", folder / "words.npy", "--overwrite"},
                    {"HF_ENDPOINT=" + hub.address(), "HF_TOKEN=made-up", "FOREGRAD_CACHE=" + folder / "cache",
                     "CURL_HOME=" + folder / ""});
  }

  const Scratch folder;
};

TEST_F(ServedHub, IsAskedAgainWhileItIsBusy) {
  std::vector<int> failures = {408, 429, 502};
  const WebServer hub([&](const std::string& path) {
    if (!path.ends_with("/config.json") || failures.empty()) return model_file(path);
    const int status = failures.back();
    failures.pop_back();
    return http_answer(status, "busy", "Retry-After: 1\r\n");
  });
  EXPECT_EQ(embed(hub).status, 0);
  EXPECT_EQ(content_of(folder / "cache/owner/tiny/config.json"),
            content_of("tests/golden/pretrained/mpnet/config.json"));

  const WebServer down([](const std::string&) { return http_answer(503, "", "Retry-After: 1\r\n"); });
  EXPECT_TRUE(contains(embed(down).err, "answers 503. That is temporary"));
  EXPECT_EQ(down.requests_with("GET"), 4);
}

TEST_F(ServedHub, IsAskedAgainIfTheConnectionBreaksButNotForAFileThatItLacks) {
  bool has_broken = false;
  const WebServer hub([&](const std::string& path) {
    const std::string answer = model_file(path);
    const bool breaks = path.ends_with("vocab.txt") && !std::exchange(has_broken, true);
    return breaks ? answer.substr(0, answer.size() - 10) : answer;
  });
  EXPECT_EQ(embed(hub).status, 0);
  EXPECT_EQ(content_of(folder / "cache/owner/tiny/vocab.txt"),
            content_of("tests/golden/pretrained/mpnet/vocab.txt"));
  EXPECT_EQ(hub.requests_with("tokenizer_config.json"), 1);
  EXPECT_FALSE(std::filesystem::exists(folder / "cache/owner/tiny/tokenizer_config.json"));
}

TEST_F(ServedHub, AloneGetsTheToken) {
  folder.write(".curlrc", "location-trusted\n");
  const WebServer storage(model_file);
  const WebServer hub([&](const std::string& path) {
    return http_answer(302, "", "Location: " + storage.address() + path + "\r\n");
  });
  const Outcome outcome = embed(hub);
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(hub.requests_with("Authorization: Bearer made-up"), storage.requests_with("GET"));
  EXPECT_EQ(storage.requests_with("made-up"), 0);
}

TEST_F(ServedHub, GivesNoWeightsOfAModelThatCannotBeUsed) {
  const WebServer hub([](const std::string&) { return http_answer(200, R"({"model_type": "bert"})"); });
  EXPECT_TRUE(contains(embed(hub).err, "model_type is \"bert\""));
  EXPECT_EQ(hub.requests_with("safetensors"), 0);
}

TEST_F(ServedHub, IsAskedAnewOnlyIfTheCopyIsNotItsOwnOrHasChanged) {
  const WebServer hub(model_file), other(model_file);
  embed(hub);
  const int requests = hub.requests_with("GET");
  embed(other);
  EXPECT_EQ(other.requests_with("GET"), requests);
  EXPECT_EQ(embed(hub).status, 0);
  EXPECT_EQ(hub.requests_with("GET"), requests);

  folder.write("cache/owner/tiny/vocab.txt", "<s>\n</s>\n[UNK]\n");
  EXPECT_EQ(embed(hub).status, 0);
  EXPECT_EQ(hub.requests_with("vocab.txt"), 2);

  std::filesystem::remove(folder /
                          "cache/owner/tiny/source.json");  // as the first release left its downloads
  EXPECT_EQ(embed(hub).status, 0);
  EXPECT_EQ(hub.requests_with("safetensors"), 2);
}

}  // namespace
}  // namespace fg
