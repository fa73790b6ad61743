// Users' text on its way to a terminal or a log. A control character there could redraw the screen.
#include <utf8proc.h>

#include <algorithm>
#include <cstdio>
#include <iomanip>

#include "data/faults.h"

namespace fg {
namespace {

// With those that turn the direction of writing round, which can make one number look like another.
bool is_control(int32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x202A && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string with_escapes(const std::string& word, bool keeps_line_breaks) {
  std::string escaped;
  for (size_t i = 0; i < word.size();) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(word.data() + i);
    int32_t code = 0;
    const auto length = utf8proc_iterate(bytes, static_cast<utf8proc_ssize_t>(word.size() - i), &code);
    if (length < 0) {
      escaped += text("\\x", std::hex, int{*bytes});
    } else if (is_control(code) && !(code == '\n' && keeps_line_breaks)) {
      escaped += text("\\u", std::hex, std::setfill('0'), std::setw(4), code);
    } else {
      escaped.append(word, i, length);
    }
    i += std::max<int64_t>(length, 1);
  }
  return escaped;
}

class GuardedStream : public std::streambuf {
 public:
  explicit GuardedStream(FILE* file) : file_(file) {}

 private:
  std::streamsize xsputn(const char* letters, std::streamsize count) override {
    const std::string safe = safe_to_print(std::string(letters, count));
    return std::fwrite(safe.data(), 1, safe.size(), file_) == safe.size() ? count : 0;
  }
  int overflow(int code) override {
    const auto letter = static_cast<char>(code);
    return xsputn(&letter, 1) == 1 ? code : EOF;
  }
  int sync() override { return std::fflush(file_); }

  FILE* file_;
};

}  // namespace

std::string printable(const std::string& word) { return with_escapes(word, /*keeps_line_breaks=*/false); }

std::string safe_to_print(const std::string& message) {
  return with_escapes(without_passwords(message), /*keeps_line_breaks=*/true);
}

// The buffers are never freed, since the streams outlive every static object.
void guard_standard_streams() {
  std::ios::sync_with_stdio(false);  // for a fast std::cin. Called later, it would put the old buffers back
  static auto* const out = new GuardedStream(stdout);
  static auto* const errors = new GuardedStream(stderr);
  std::cout.rdbuf(out);
  std::cerr.rdbuf(errors);
}

}  // namespace fg
