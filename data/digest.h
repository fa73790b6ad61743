// A short name for some content, the same on every machine. It tells a change by accident, not by design.
#pragma once

#include "data/files.h"

namespace fg {

// zlib's CRC-32 and Adler-32, side by side.
class Digest {
 public:
  Digest& add(std::string_view bytes);
  Digest& add_file(const Path& file);  // a block at a time. Throws InputError if it cannot be read

  std::string hex() const;  // 16 digits

 private:
  uint64_t crc_ = 0, adler_ = 1;
};

}  // namespace fg
