#include "tests/fuzz/parsers.h"
#include "tests/support.h"

namespace fg {
namespace {

TEST(Parsers, AcceptOrRefuseEveryMutationOfAGoodFile) {
  Dice dice;
  for (const Parser& parser : parsers()) {
    const Scratch folder;
    const std::string good = content_of("tests/fuzz/seeds/" + parser.seed);
    ASSERT_TRUE(accepts(parser, good, folder / "")) << parser.seed;
    for (size_t length = 0; length < std::min<size_t>(good.size(), 16); ++length) {
      ASSERT_NO_THROW(accepts(parser, good.substr(0, length), folder / ""))
          << parser.seed << " cut to " << length;
    }
    int refused = 0;
    for (int trial = 0; trial < 100; ++trial) {
      std::string changed = good;
      const int64_t at = dice(0, std::ssize(good) - 1), kind = dice(0, 3);
      if (kind == 0) changed.erase(at, dice(1, 300));
      if (kind == 1) changed.insert(at, good, dice(0, at), dice(1, 20));
      if (kind >= 2) {
        changed[at] = kind == 2 ? static_cast<char>(dice(0, 255)) : "\",;\n\t -.9e:\xFF"[dice(0, 12)];
      }
      ASSERT_NO_THROW(refused += accepts(parser, changed, folder / "") ? 0 : 1)
          << parser.seed << ", trial " << trial;
    }
    EXPECT_GT(refused, 0) << parser.seed;
  }
}

}  // namespace
}  // namespace fg
