#include <thread>

#include "data/process.h"
#include "tests/train/program.h"

namespace fg {
namespace {

#ifdef __linux__
// A thread's end stands in for that of the process. Otherwise the child would end by itself, with status 0.
TEST(Process, EndsWithWhatStartedIt) {
  std::optional<Process> child;
  std::thread([&] { child.emplace(Words{"sleep", "20"}); }).join();
  EXPECT_EQ(child.value().finish(), -1);
}
#endif

TEST(Process, ReadsItsInputAndNamesAProgramThatIsMissing) {
  EXPECT_EQ(Process({"cat"}, Process::Errors::collect, "a word").rest_of_output(), "a word");
  EXPECT_TRUE(contains(error_of([] { Process({"no-such-program"}); }), "no-such-program: No such file"));
}

}  // namespace
}  // namespace fg
