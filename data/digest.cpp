// A short name for some content, the same on every machine. It tells a change by accident, not by design.
#include <zlib.h>

#include <cstring>
#include <fstream>
#include <iomanip>

#include "data/files.h"

namespace fg {

Digest& Digest::add(std::string_view bytes) {
  if (bytes.empty()) return *this;  // zlib starts afresh when it is given a null pointer
  const auto* first = reinterpret_cast<const Bytef*>(bytes.data());
  crc_ = crc32_z(crc_, first, bytes.size());
  adler_ = adler32_z(adler_, first, bytes.size());
  return *this;
}

Digest& Digest::add_file(const Path& file) {
  std::ifstream in(file, std::ios::binary);
  std::vector<char> block(1 << 16);
  while (in) {
    in.read(block.data(), std::ssize(block));
    add({block.data(), static_cast<size_t>(in.gcount())});
  }
  if (!in.eof()) throw InputError("cannot read ", file, ": ", std::strerror(errno));
  return *this;
}

std::string Digest::hex() const {
  return text(std::hex, std::setfill('0'), std::setw(16), crc_ << 32 | adler_);
}

}  // namespace fg
