// Whole programs in the styles of several courses. Each checks its own results, and CI compiles it with nvcc
// too.
#include "tests/emucc/emucc.h"

namespace fg {
namespace {

Words program_names() {
  Words names;
  std::error_code elsewhere;  // GoogleTest fails a suite that is left empty
  for (const auto& file : std::filesystem::directory_iterator("tests/emucc/programs", elsewhere)) {
    if (file.path().extension() == ".cu") names.push_back(file.path().stem());
  }
  std::ranges::sort(names);
  return names;
}

// The host does not wait for a kernel, and a barrier puts one thread's line before those of the others.
constexpr const char* kHello = R"(the host is first
block 0 begins
thread 0, root 2.0
thread 1, root 2.0
block 1 begins
thread 0, root 2.0
thread 1, root 2.0
ok
)";

class EmuccProgram : public testing::TestWithParam<std::string> {};

TEST_P(EmuccProgram, RunsRightWithNoReport) {
  const Scratch scratch;
  const std::string source = "tests/emucc/programs/" + GetParam() + ".cu";
  const Outcome outcome =
      run_emucc({"-O2", "-arch=sm_80", source, "-o", scratch / "program", "-lcublas", "-run"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.out, GetParam() == "hello" ? kHello : "ok\n");
}
INSTANTIATE_TEST_SUITE_P(Courses, EmuccProgram, testing::ValuesIn(program_names()),
                         [](const auto& test) { return test.param; });

TEST(EmuccReadme, ShowsTheRealReport) {
  const std::string readme = content_of("README.md");
  const size_t begin = readme.find("$ echo '") + 8;
  const Scratch scratch;
  scratch.write("flip.cu", readme.substr(begin, readme.find('\'', begin) - begin));
  const Outcome outcome =
      outcome_of({"env", "-C", scratch / "", build_folder() / "emucc", "-run", "flip.cu"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(readme, "$ build/emucc -run flip.cu\n" + outcome.err + "```"));
}

}  // namespace
}  // namespace fg
