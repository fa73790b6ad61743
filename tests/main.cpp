#include <iostream>

#include "tests/support.h"

namespace {

// Each test draws the same numbers, whichever ran before it. Its warnings are shown only if it fails.
class Isolation : public testing::EmptyTestEventListener {
  void OnTestStart(const testing::TestInfo& /*test*/) override {
    fg::manual_seed(fg::test_seed());
    messages_.str("");
    terminal_ = std::cerr.rdbuf(&messages_);
  }
  void OnTestEnd(const testing::TestInfo& test) override {
    std::cerr.rdbuf(terminal_);
    if (test.result()->Failed()) std::cerr << messages_.str();
  }

  std::stringbuf messages_;
  std::streambuf* terminal_ = nullptr;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  const fg::Scratch cache;
  setenv("FOREGRAD_CACHE", (cache / "").c_str(), 1);
  testing::UnitTest& tests = *testing::UnitTest::GetInstance();
  tests.listeners().Append(new Isolation);
  const int status = RUN_ALL_TESTS();
  std::cout << tests.successful_test_count() << " passed, " << tests.failed_test_count() << " failed, "
            << tests.skipped_test_count() << " skipped\n";
  return status;
}
