// Names of videos and classes, which two files may spell in two ways.
#include <utf8proc.h>

#include <algorithm>
#include <memory>

#include "data/files.h"
#include "data/parse.h"

namespace fg {

std::string name_key(const std::string& name) {
  if (std::ranges::all_of(name, [](unsigned char letter) { return letter < 128; })) {
    return folded(name);
  }
  const std::unique_ptr<uint8_t, void (*)(void*)> key(
      utf8proc_NFKC_Casefold(reinterpret_cast<const uint8_t*>(name.c_str())), std::free);
  return key ? trimmed(reinterpret_cast<const char*>(key.get())) : name;
}

std::string video_name(const std::string& written) {
  std::string name = trimmed(written);
  name.erase(name.find_last_not_of("/\\") + 1);
  name.erase(0, name.find_last_of("/\\") + 1);
  while (name.find('.', 1) != std::string::npos &&
         (has_extension(name, kVideoExtensions) || has_extension(name, "npy npz"))) {
    name.erase(name.rfind('.'));
  }
  return name.empty() ? written : trimmed(name);
}

std::string video_key(const std::string& written) { return name_key(video_name(written)); }

std::string class_key(const std::string& label) {
  const std::string plain = name_key(label);
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  const auto is_letter = [&](size_t at) {
    return at < plain.size() && std::isalpha(static_cast<unsigned char>(plain[at])) != 0;
  };
  std::string key;
  bool after_gap = false;
  for (size_t i = 0; i < plain.size(); ++i) {
    const bool joins_words = plain[i] == '-' && i > 0 && is_letter(i - 1) && is_letter(i + 1);
    if (std::isspace(static_cast<unsigned char>(plain[i])) != 0 || plain[i] == '_' || joins_words) {
      after_gap = true;
      continue;
    }
    if (after_gap && !key.empty() && is_digit(key.back()) && is_digit(plain[i])) key += ' ';
    key += plain[i];
    after_gap = false;
  }
  return key.empty() ? plain : key;
}

Spellings::Spellings(const std::vector<std::string>& known, Key key)
    : key_(key), exact_(known.begin(), known.end()) {
  for (const std::string& name : known) by_key_.emplace(key(name), name);
}

std::string Spellings::operator()(const std::string& name) const {
  return exact_.contains(name) || !knows(name) ? name : by_key_.at(key_(name));
}

std::vector<std::string> Spellings::known_among(std::vector<std::string> names) const {
  std::erase_if(names, [&](const std::string& name) { return !knows(name); });
  return names;
}

std::vector<std::string> Spellings::unknown_among(std::vector<std::string> names) const {
  std::erase_if(names, [&](const std::string& name) { return knows(name); });
  return names;
}

}  // namespace fg
