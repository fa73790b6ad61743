#include "data/stores/feature_index.h"

#include "data/faults.h"
#include "data/parse.h"

namespace fg {

FeatureIndex::FeatureIndex(const Path& path, const std::vector<Video>& videos) : path_(path) {
  if (!fs::exists(path)) {
    throw InputError(path, " does not exist. Features are a folder with a file <video>.npy for each video.");
  }
  const bool is_folder = fs::is_directory(path);
  if (is_folder ? fs::exists(path / "data.mdb") : path.filename() == "data.mdb") {
    for (const auto& [name, rows] : read_lmdb(is_folder ? path : fs::absolute(path).parent_path())) {
      names_.push_back(name);
      stored_[video_key(name)].push_back({path, name, "", rows});
    }
    return;
  }

  const auto videos_with = [&](const std::string& suffix) {
    return std::ranges::count_if(videos, [&](const Video& one) { return has(video_key(one.name) + suffix); });
  };
  const std::vector<Path> files = is_folder ? files_in(path, kStoreExtensions) : std::vector{path};
  for (const Path& file : files) files_[video_key(file.stem())].push_back(file);
  const bool named_after_videos = videos_with("") + videos_with("_rgb") > 0;
  for (const Path& file : files) {
    if (named_after_videos || has_extension(file, "npy csv tsv")) {
      names_.push_back(file.filename());
    } else {
      add_store(file);
    }
  }
  if (stored_.empty()) extension_ = files.empty() ? ".npy" : files[0].extension().string();
  if (is_folder && files.empty()) {
    for (const auto& entry : fs::directory_iterator(path)) {
      names_.push_back(entry.path().filename().string() + (entry.is_directory() ? "/" : ""));
    }
    std::ranges::sort(names_);
  }

  // One "water_flow" beside "water" is another video. If most videos have such a twin, it is their stream.
  for (const char* suffix : {"_rgb", "_flow"}) {
    if (2 * videos_with(suffix) > std::ssize(videos)) suffixes_.emplace_back(suffix);
  }
}

// Any part of an array's name may be its video, as in "v0/rgb", "rgb/v0" or "train/v0". The rest is its role.
void FeatureIndex::add_store(const Path& file) {
  const bool holds_flow = name_key(file.stem()).find("flow") != std::string::npos;
  for (const auto& [name, array] : read_store(file)) {
    names_.push_back(file == path_ ? name : text(file.filename(), name.empty() ? "" : ": ", name));
    const std::vector<std::string> parts = split_at(name, '/');
    for (size_t video = 0; video < parts.size(); ++video) {
      std::string role;
      for (size_t i = 0; i < parts.size(); ++i) {
        if (i != video) role += (role.empty() ? "" : "/") + parts[i];
      }
      const bool is_flow = holds_flow && name_key(role).find("rgb") == std::string::npos;
      if (is_flow) role = role.empty() ? "flow" : "flow/" + role;
      stored_[video_key(parts[video])].push_back({file, name, role, array});
    }
  }
}

std::vector<NamedArray> FeatureIndex::arrays_under(const std::string& key) const {
  if (stored_.contains(key)) return stored_.at(key);
  if (!files_.contains(key)) return {};
  const std::vector<Path>& files = files_.at(key);
  if (files.size() > 1) {
    throw InputError("both ", files[0], " and ", files[1], " could be ", in_quotes(key), ". Keep one.");
  }
  return arrays_in_file(files[0]).arrays;
}

std::set<std::string> FeatureIndex::videos(const std::vector<Video>& known) const {
  std::set<std::string> keys, roles;
  if (stored_.empty()) {
    for (const auto& [key, files] : files_) keys.insert(key);
  }
  for (const Video& video : known) {
    for (const char* suffix : {"", "_rgb"}) {
      const auto found = stored_.find(video_key(video.name) + suffix);
      if (found == stored_.end()) continue;
      for (const NamedArray& named : found->second) roles.insert(named.role);
    }
  }
  for (const auto& [key, arrays] : stored_) {
    for (const NamedArray& named : arrays) {
      if (roles.contains(named.role) && named.array.shape().rank() >= 2) keys.insert(key);
    }
  }
  for (const std::string& suffix : suffixes_) {
    for (const std::string& key : std::set(keys)) {
      if (!key.ends_with(suffix)) continue;
      keys.erase(key);
      keys.insert(key.substr(0, key.size() - suffix.size()));
    }
  }
  return keys;
}

std::optional<VideoArrays> FeatureIndex::find(const std::string& video) const {
  const std::string key = video_key(video);
  VideoArrays found{text(path_, ": ", in_quotes(video)), arrays_under(key)};
  for (const std::string& suffix : suffixes_) {
    for (NamedArray& array : arrays_under(key + suffix)) {
      array.role = suffix + (array.role.empty() ? "" : "/" + array.role);
      found.arrays.push_back(array);
    }
  }
  if (found.arrays.empty() && !files_.contains(key)) return {};
  if (stored_.empty() && files_.contains(key)) found.place = files_.at(key)[0];
  return found;
}

}  // namespace fg
