#include "train/run/run_folder.h"

namespace fg {
namespace {

// The last two may also name a model on the hub, or none.
constexpr const char* kPathKeys[] = {
    "/data/annotations",   "/data/features",          "/data/videos",
    "/data/init",          "/data/visual_prototypes", "/data/language_prototypes",
    "/settings/extractor", "/settings/backbone"};

Json with_each_path(Json config, const std::function<std::string(const std::string&)>& change) {
  for (const char* key : kPathKeys) {
    const Json::json_pointer place(key);
    if (config.contains(place) && config[place].is_string()) config[place] = change(config[place]);
  }
  return config;
}

}  // namespace

std::string stored_path(const Path& path) {
  if (path.empty()) return "";
  const bool climbs = std::count(path.begin(), path.end(), Path("..")) > 0;  // perhaps out of a link
  const Path whole =
      climbs ? fs::weakly_canonical(fs::absolute(path)) : fs::absolute(path).lexically_normal();
  return whole.has_filename() ? whole : whole.parent_path();
}

// Through symbolic links there are two ways. The one that climbs less stays within a study's folder.
std::string path_from(const Path& folder, const Path& target) {
  const Path base = fs::weakly_canonical(stored_path(folder));
  const Path as_given = Path(stored_path(target)).lexically_relative(base);
  const Path resolved = fs::weakly_canonical(stored_path(target)).lexically_relative(base);
  const auto climb = [](const Path& path) { return std::count(path.begin(), path.end(), Path("..")); };
  const std::string way = climb(as_given) <= climb(resolved) ? as_given : resolved;
  return way.starts_with("../") ? way : "./" + way;
}

std::string absolute_path(const Path& folder, const std::string& way) {
  return stored_path((fs::weakly_canonical(stored_path(folder)) / way).lexically_normal());
}

Json with_relative_paths(Json config, const Path& folder) {
  return with_each_path(std::move(config), [&](const std::string& path) {
    std::error_code error;
    const bool is_word = path == "none" || path == "light";
    const bool is_local = Path(path).is_absolute() || (!is_word && fs::exists(path, error));
    return is_local ? path_from(folder, path) : path;
  });
}

Json with_absolute_paths(Json config, const Path& folder) {
  return with_each_path(std::move(config), [&](const std::string& path) {
    const bool is_relative = path.starts_with("./") || path.starts_with("../");
    return is_relative ? absolute_path(folder, path) : path;
  });
}

Json without_places(Json config) {
  for (const std::string_view key : kPathKeys) {
    const Json::json_pointer place{std::string(key)};
    if (!config.contains(place) || !config[place].is_string()) continue;
    if (key.starts_with("/data/")) {
      config["data"].erase(place.back());
    } else if (config[place].get<std::string>().find_first_of("./") == 0) {
      config[place] = "a folder";
    }
  }
  return config;
}

}  // namespace fg
