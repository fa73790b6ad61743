// Passwords and tokens within the URLs of a message.
#include <algorithm>

#include "data/faults.h"
#include "data/parse.h"

namespace fg {
namespace {

size_t end_of_json_string(const std::string& line, size_t start) {
  size_t end = line.size();
  for (const char* closing : {"\",", "\":", "\"]", "\"}"}) end = std::min(end, line.find(closing, start));
  return end;
}

// `line` has "user:password@host" from `start` on, or just a host. People leave an @, a / or a space in a
// password as it is, so the password is taken to reach as far as it could.
void mask_login(std::string& line, size_t start) {
  const size_t colon = line.find_first_of(":/ [", start);
  size_t at = line.find('@', start);
  const size_t end = end_of_json_string(line, start);
  if (at >= end) return;
  at = line.rfind('@', std::min(line.find(' ', at), end));
  if (at < colon) {
    line.replace(start, at - start, "***");  // a token in place of a user
    return;
  }
  if (line[colon] != ':') return;
  const size_t after_digits = line.find_first_not_of("0123456789", colon + 1);
  const bool in_later_word = line.find(' ', colon) < at;
  const bool is_port =
      after_digits > colon + 1 && std::isalpha(static_cast<uint8_t>(line[after_digits])) == 0;
  if (in_later_word && is_port) return;
  line.replace(colon + 1, at - colon - 1, "***");
}

// The values of password=, token= and the like in the URL that goes on from `start`.
void mask_parameters(std::string& line, size_t start) {
  for (size_t i = start; i < line.size() && line[i] != ' ' && line[i] != '"'; ++i) {
    if (line[i] != '=') continue;
    const size_t key_start = std::max(start, std::max<size_t>(i, 10) - 10);
    const std::string key = folded(line.substr(key_start, i - key_start));
    for (const char* secret : {"password", "passwd", "pass", "pwd", "passphrase", "token", "secret", "key",
                               "signature", "sig", "auth"}) {
      if (!key.ends_with(secret)) continue;
      const size_t end = std::min(line.find_first_of("& \"", i), line.size());
      line.replace(i + 1, end - i - 1, "***");
      break;
    }
  }
}

}  // namespace

std::string without_passwords(const std::string& message) {
  std::string masked;
  for (std::string& line : split_at(message, '\n')) {
    for (size_t url = line.find("://"); url != std::string::npos; url = line.find("://", url + 3)) {
      mask_login(line, url + 3);
      mask_parameters(line, url + 3);
    }
    masked += line + '\n';
  }
  masked.pop_back();
  return masked;
}

}  // namespace fg
