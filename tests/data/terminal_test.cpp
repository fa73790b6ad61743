#include "data/faults.h"

#include "tests/train/program.h"

namespace fg {
namespace {

TEST(Terminal, ControlCharactersAreEscaped) {
  EXPECT_EQ(printable("a\33[2J\r\n\x7F"), R"(a\u001b[2J\u000d\u000a\u007f)");
  EXPECT_EQ(printable("\xC2\x9B and \x9B"), R"(\u009b and \x9b)");
  EXPECT_EQ(safe_to_print("Öl 注ぐ\n"), "Öl 注ぐ\n");
  const Json label = "a\xC2\x9B\x7F";
  EXPECT_EQ(Json::parse(safe_to_print(dump(label))), label);
}

TEST(Terminal, PasswordsAreMasked) {
  for (const std::string password : {"secret", "p@ss/w:rd", "two words", "1234"}) {
    EXPECT_EQ(without_passwords("cannot open rtsp://me:" + password + "@cam:554/a: refused\n"),
              "cannot open rtsp://me:***@cam:554/a: refused\n");
  }
  EXPECT_EQ(without_passwords("https://abc@cam/v?user=me&Password=x&size=2"),
            "https://***@cam/v?user=me&Password=***&size=2");
  for (const std::string plain :
       {"http://cam:80/v.mp4 at mAP@0.5", "http://cam/a@b", "key=value", R"({"http://cam:80/v":"a@b"})"}) {
    EXPECT_EQ(without_passwords(plain), plain);
  }
  EXPECT_EQ(in_quotes("rtsp://me:" + std::string(200, 'x') + "@cam"), "\"rtsp://me:***@cam\"");
}

TEST(Terminal, BothStreamsOfTheProgramAreGuarded) {
  EXPECT_TRUE(refused({"eval", "ftp://me:secret@host/\33[2J"}, R"(ftp://me:***@host/\u001b[2J)"));
  const Scratch folder;
  const Outcome outcome = foregrad({"recipes", folder.write("a.json", R"({"test_subset": "a\u001b[2J"})")});
  EXPECT_TRUE(contains(outcome.out, R"(test_subset=a\u001b[2J)"));
}

}  // namespace
}  // namespace fg
