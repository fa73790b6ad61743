#include "data/files.h"

#include "tests/support.h"

namespace fg {
namespace {

// Runs store digests, so the value must never change. These are the two checksums' published check values.
TEST(Digest, IsTheSameForBytesInAnyPiecesAndForAFile) {
  Digest pieces;
  pieces.add("1234");
  pieces.add({});
  pieces.add("56789");
  EXPECT_EQ(pieces.hex(), "cbf43926091e01de");

  const Scratch folder;
  Digest file;
  file.add_file(folder.write("a", "123456789"));
  EXPECT_EQ(file.hex(), pieces.hex());
  EXPECT_TRUE(contains(error_of([&] { file.add_file(folder / "absent"); }), "cannot read"));
}

}  // namespace
}  // namespace fg
