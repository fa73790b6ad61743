#include "data/files.h"

#include <sys/stat.h>

#include <csignal>

#include "tests/support.h"

namespace fg {
namespace {

int mode_of(const Path& file) { return static_cast<int>(std::filesystem::status(file).permissions()); }
void write_word(const Path& file, const char* word) {
  write_file(file, [&](std::ostream& out) { out << word; });
}

TEST(Outputs, TwoWritersOfOneFileDoNotMix) {
  const Scratch folder;
  write_file(folder / "file", [&](std::ostream& out) {
    out << "the first" << std::flush;
    write_word(folder / "file", "2nd");
    EXPECT_EQ(content_of(folder / "file"), "2nd");
    out << " writer";
  });
  EXPECT_EQ(content_of(folder / "file"), "the first writer");
  EXPECT_EQ(files_in(folder / "").size(), 1);
}

TEST(Outputs, AReplacedFileKeepsItsMode) {
  const Scratch folder;
  const Path file = folder.write("file", "old");
  chmod(file.c_str(), 0440);
  replace_file(file, [&](const Path& aside) { return mode_of(aside) == 0600; });
  EXPECT_EQ(mode_of(file), 0440);
}

TEST(Outputs, CannotBeReadUnderAnyName) {
  const Scratch folder;
  const Path file = folder.write("file", "labels");
  std::filesystem::create_symlink(file, folder / "link");
  {
    const Output output(file);
    EXPECT_TRUE(contains(error_of([&] { map_file(folder / "link"); }), "both read and written"));
  }
  EXPECT_EQ(map_file(file).view, "labels");
}

// Ends this process by `signal_number`, in the middle of a write.
void die_while_writing(const Path& file, int signal_number) {
  std::signal(SIGINT, SIG_DFL);
  clear_leftovers_on_signals();
  write_file(file, [&](std::ostream&) { std::raise(signal_number); });
}

TEST(OutputsDeathTest, NoPartialFileStays) {
  const Scratch folder;
  EXPECT_EXIT(die_while_writing(folder / "a", SIGINT), testing::KilledBySignal(SIGINT), "");
  EXPECT_TRUE(files_in(folder / "").empty());

  EXPECT_EXIT(die_while_writing(folder / "a", SIGKILL), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(files_in(folder / "").size(), 1);
  const Path others = folder.write("download.partial", "not ours");
  write_word(folder / "b", "next");
  EXPECT_EQ(files_in(folder / ""), (std::vector<Path>{folder / "b", others}));
}

TEST(Outputs, TheCacheIsItsOwnersAlone) {
  const Scratch folder;
  chmod(private_cache_folder("converted").c_str(), 0755);  // as an earlier release left it
  const Path copy =
      cached_file(folder.write("source", "x"), "test", [](const Path& target) { write_word(target, "x"); });
  EXPECT_EQ(mode_of(copy), 0600);
  EXPECT_EQ(mode_of(copy.parent_path()), 0700);
}

}  // namespace
}  // namespace fg
