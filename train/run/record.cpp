#include "train/run/record.h"

#include "engine/backend.h"
#include "engine/ranks.h"

namespace fg {

void record_command(const RunFolder& run, Device device, int64_t steps_done) {
  if (!ranks::leads()) return;
  Json config = read_json(run.config());
  Json& commands = config["commands"];
  if (!commands.is_array()) commands = Json::array();
  commands.push_back({{"version", this_invocation.version},
                      {"commit", this_invocation.commit},
                      {"arguments", transformed(this_invocation.arguments, without_folders)},
                      {"device", text(device)},
                      {"hardware", backend(device).describe()},
                      {"precision", text(precision())},
                      {"ranks", ranks::place().count},
                      {"steps_before", steps_done}});
  write_json(run.config(), config, /*indent=*/2);
}

std::string without_folders(const std::string& argument) {
  constexpr std::string_view kBeforeAPath = "=:,\"' ";
  std::string word = without_passwords(argument);
  for (size_t start = word.find('/'); start != word.npos; start = word.find('/', start + 1)) {
    if (start > 0 && kBeforeAPath.find(word[start - 1]) == kBeforeAPath.npos) continue;
    const bool is_url = word.find("://") != word.npos;
    const size_t end = is_url ? word.find_first_of("?#", start) : word.find(",/", start);
    const Path path = word.substr(start, end - start);
    const Path name = (path.has_filename() ? path : path.parent_path()).filename();
    const std::string rest =
        is_url || end == word.npos ? "" : without_folders(word.substr(end));  // of a list
    return word.substr(0, start) + ".../" + name.string() + rest;
  }
  return word;
}

}  // namespace fg
