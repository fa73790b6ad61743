#include "train/run_folder.h"

#include "data/json.h"
#include "data/outputs.h"
#include "data/parse.h"
#include "train/old_values.h"

namespace fg {

namespace fs = std::filesystem;

void RunFolder::require_free(bool overwrite) const {
  std::error_code error;
  if (!fs::exists(path_, error)) return;
  if (!fs::is_directory(path_)) throw InputError(path_.string(), " is a file. A run needs a folder.");
  const auto is_leftover = [](const Path& file) {
    return file.filename().string().starts_with("config.json") && file.extension() == ".partial";
  };  // of a kill
  if (std::all_of(fs::directory_iterator(path_), {}, is_leftover)) return;
  if (!fs::exists(config())) {
    throw InputError(path_.string(), " holds files, and no run. Choose a new or empty folder.");
  }
  read_config();
  if (overwrite) return;
  throw InputError(path_.string(),
                   " already holds a run. Choose another folder, replace it with --overwrite, or finish it ",
                   "with: foregrad train --resume ", path_.string());
}

void RunFolder::create(const Json& config, bool overwrite) {
  std::error_code error;
  fs::create_directories(path_, error);
  if (error) throw InputError("cannot make the folder ", path_.string(), ": ", error.message());
  lock();
  require_free(overwrite);
  for (const Path& file :
       {model(), checkpoint(), suppression(), inputs(), predictions(), scores(), report(), log()}) {
    fs::remove(file);
  }
  for (const Path& file : std::vector<Path>(fs::directory_iterator(path_), {})) {
    if (file.filename().string().starts_with("logits-") && file.extension() == ".safetensors") {
      fs::remove(file);
    }
  }
  write_config(config);
}

void RunFolder::write_config(const Json& config) const {
  Json versioned = {{"format_version", kRunFormatVersion}};
  versioned.update(config);
  write_json(this->config(), versioned, /*indent=*/2);
}

void RunFolder::lock() { lock_ = std::make_shared<FolderLock>(path_); }

Json RunFolder::read_config() const {
  std::error_code error;
  if (!fs::exists(config(), error)) {
    throw InputError(path_.string(), " is not a run: ",
                     fs::exists(path_, error) ? "it has no config.json" : "it does not exist",
                     ". Give the folder that `foregrad train --out` wrote.");
  }
  Json content = read_json(config());
  const Json& version = field(content, "format_version");
  if (!version.is_number_unsigned() || version == 0) {
    throw InputError(config().string(), " has no valid format_version, so foregrad did not write it");
  }
  if (version > kRunFormatVersion) {
    throw InputError(config().string(), " has format_version ", dump(version),
                     ", and this foregrad reads up to ", kRunFormatVersion, ". Use a newer foregrad.");
  }
  return content;
}

std::string RunFolder::model_name() const {
  const Json name = field(read_config(), "model");
  if (name != "hat" && name != "sgear") {
    throw InputError(config().string(), " names the model ", excerpt(name), ", which this foregrad lacks");
  }
  return name;
}

void RunFolder::read_config(const std::string& model, Settings& settings,
                            const std::function<void(const Json&)>& read_rest) const {
  if (model_name() != model) {
    throw InputError(path_.string(), " is a run of ", model_name(), ", where one of ", model, " is needed");
  }
  const Json file = with_old_values(model, read_config());
  const Json standard = settings.to_json();
  try {
    for (const auto& setting : standard.items()) {
      if (file.at("settings").contains(setting.key())) continue;
      throw InputError(config().string(), " lacks the setting ", setting.key(),
                       ", which every foregrad writes. Put back the value that the run was trained with.");
    }
    settings.set_all(file.at("settings"), config().string());
    read_rest(file);
  } catch (const Json::exception& error) {
    throw InputError(config().string(), " is damaged: ", error.what());
  }
  settings.validate();
}

Safetensors RunFolder::weights() const {
  if (!fs::exists(model())) {
    throw InputError(path_.string(), " is unfinished: it has no model.safetensors. ", how_to_finish());
  }
  return read_safetensors(model());
}

// A subset's name may hold any character, and a file's may not.
Path RunFolder::logits(const std::string& subset) const {
  std::string name = "logits-";
  for (const unsigned char letter : folded(subset)) {
    name += std::isalnum(letter) != 0 || letter == '_' ? text(letter) : text('%', std::hex, int{letter});
  }
  return path_ / (name + ".safetensors");
}

void RunFolder::warn_if_unfinished() const {
  if (finished()) return;
  warn(text(path_.string(), " is unfinished: these are its weights after ", weights().note("steps"),
            " steps. ", how_to_finish()));
}

// Weights that were put there by another program say nothing, and count as finished.
bool RunFolder::finished() const {
  return fs::exists(model()) && !read_safetensors(model()).metadata.contains("unfinished");
}

}  // namespace fg
