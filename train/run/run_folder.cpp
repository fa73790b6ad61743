#include "train/run/run_folder.h"

#include <iostream>
#include <list>

#include "data/parse.h"

namespace fg {

namespace {

// Within a run's folder: where its replacement begins, and that folder's name once the replacement can stand.
constexpr const char *kBegunRun = "replacement.partial", *kReadyRun = "replacement.ready";

// What a run cannot do without, and then what follows from that.
const std::vector<std::string> kOwnFiles = {"config.json",       "inputs.safetensors",
                                            "log.jsonl",         "suppression.safetensors",
                                            "model.safetensors", "checkpoint.safetensors"},
                               kResultFiles = {"predictions.json", "scores.json", "baseline.json",
                                               "report.html"};

std::vector<Path> files_of_run(const Path& folder) {
  std::vector<Path> files = files_in(folder);
  std::erase_if(files, [](const Path& file) {
    const std::string name = file.filename();
    const bool has_logits = name.starts_with("logits-") && name.ends_with(".safetensors");
    return !has_logits && std::ranges::count(kOwnFiles, name) + std::ranges::count(kResultFiles, name) == 0;
  });
  return files;
}

std::vector<Path> runs_within(const Path& folder) {
  std::vector<Path> runs;
  for (const Path& path : fs::directory_iterator(folder)) {
    const std::string name = path.filename();
    if (name == "baseline.run" || (name.starts_with("fold-") && name.ends_with(".run"))) runs.push_back(path);
  }
  return runs;
}

// If a kill cuts this short, whoever next locks the folder does the rest.
void move_ready_run_in(const Path& folder) {
  const Path ready = folder / kReadyRun;
  if (fs::exists(ready / "config.json")) {
    for (const Path& file : files_of_run(folder)) {
      if (file.filename() != "config.json") fs::remove(file);
    }
    for (const Path& inner : runs_within(folder)) fs::remove_all(inner);
    fs::rename(ready / "config.json", folder / "config.json");
  }
  for (const Path& file : files_of_run(ready)) fs::rename(file, folder / file.filename());
  fs::remove_all(ready);
}

}  // namespace

struct RunFolder::Writing {
  explicit Writing(const Path& folder) : lock(folder) {}
  Writing(const Writing&) = delete;
  Writing& operator=(const Writing&) = delete;
  ~Writing() {
    std::error_code ignored;
    if (!begun.empty()) fs::remove_all(begun, ignored);
  }

  FolderLock lock;
  std::list<Output> earlier_files;
  Path begun;  // holds the new run while an earlier one is in its place
  std::list<Leftover> leftovers;
};

Path RunFolder::file(const std::string& name) const {
  return (writing_ && !writing_->begun.empty() ? writing_->begun : path_) / name;
}

void RunFolder::reserve(bool overwrite) {
  std::error_code error;
  if (!fs::exists(path_, error)) return;
  if (!fs::is_directory(path_)) throw InputError(path_, " is a file. A run needs a folder.");
  lock();
  const auto is_leftover = [](const Path& file) {
    return file.filename().string().starts_with("config.json") && file.extension() == ".partial";
  };
  if (std::all_of(fs::directory_iterator(path_), {}, is_leftover)) return;
  if (!fs::exists(config())) {
    throw InputError(path_, " holds files, and no run. Choose a new or empty folder.");
  }
  read_config();
  if (!overwrite) {
    throw InputError(
        path_, " already holds a run. Choose another folder, replace it with --overwrite, or finish it ",
        "with: foregrad train --resume ", path_.string());
  }
  for (const Path& earlier : files_of_run(path_)) writing_->earlier_files.emplace_back(earlier);
  for (const Path& inner : runs_within(path_)) writing_->earlier_files.emplace_back(inner / "config.json");
}

void RunFolder::create(const Json& config, bool overwrite) {
  if (!writing_) {
    std::error_code error;
    fs::create_directories(path_, error);
    if (error) throw InputError("cannot make the folder ", path_, ": ", error.message());
    reserve(overwrite);
  }
  if (!writing_->earlier_files.empty()) {
    const Path begun = writing_->begun = path_ / kBegunRun;
    writing_->leftovers.emplace_back(begun);
    for (const std::string& name : kOwnFiles) writing_->leftovers.emplace_back(begun / name);
    fs::create_directory(begun);

    // A private run stays private. Its checkpoint holds the weights too.
    for (const Path& folder : {begun, path_}) {
      inherit_mode(folder / "checkpoint.safetensors", path_ / "model.safetensors");
      for (const Path& earlier : files_of_run(path_)) inherit_mode(folder / earlier.filename(), earlier);
    }
  }
  write_config(config);
}

void RunFolder::take_over() const {
  if (!writing_ || writing_->begun.empty()) return;
  fs::rename(writing_->begun, path_ / kReadyRun);
  writing_->begun.clear();
  writing_->earlier_files.clear();
  move_ready_run_in(path_);
}

void RunFolder::make_inner_folder(const RunFolder& inner) const {
  fs::create_directory(inner.path());
  const fs::perms mode = fs::status(fs::exists(model()) ? model() : checkpoint()).permissions();
  for (const fs::perms readers : {fs::perms::group_all, fs::perms::others_all}) {
    if ((mode & readers) == fs::perms::none) fs::permissions(inner.path(), readers, fs::perm_options::remove);
  }
}

void RunFolder::write_config(const Json& config) const {
  Json whole = fs::exists(this->config()) ? read_json(this->config()) : Json::object();
  whole["format_version"] = kRunFormatVersion;
  whole.update(with_relative_paths(config, path_));
  write_json(this->config(), whole, /*indent=*/2);
}

void RunFolder::lock() {
  writing_ = std::make_shared<Writing>(path_);
  if (!fs::exists(config())) return;
  if (fs::exists(path_ / kBegunRun)) {
    std::cerr << "A run that was to replace " << path_.string()
              << " was killed before its first checkpoint. The folder still holds the earlier run.\n";
    fs::remove_all(path_ / kBegunRun);
  }
  if (fs::exists(path_ / kReadyRun)) move_ready_run_in(path_);
}

Json RunFolder::read_config() const {
  std::error_code error;
  if (!fs::exists(config(), error)) {
    if (error) throw InputError("cannot open ", path_, ": ", error.message());
    throw InputError(
        path_, " is not a run: ", fs::exists(path_, error) ? "it has no config.json" : "it does not exist",
        ". Give the folder that `foregrad train --out` wrote.");
  }
  for (const std::string& name : kOwnFiles) require_not_output(file(name));
  if (fs::exists(path_ / kReadyRun, error)) {
    throw InputError(path_, " was stopped while one run replaced another. ", how_to_finish());
  }
  Json content = read_json(config());
  const Json& version = field(content, "format_version");
  if (!version.is_number_unsigned() || version == 0) {
    throw InputError(config(), " has no valid format_version, so foregrad did not write it");
  }
  if (version > kRunFormatVersion) {
    throw InputError(config(), " has format_version ", dump(version), ", and this foregrad reads up to ",
                     kRunFormatVersion, ". Use a newer foregrad.");
  }
  return with_absolute_paths(std::move(content), path_);
}

Safetensors RunFolder::weights() const {
  if (!fs::exists(model())) {
    throw InputError(path_, " is unfinished: it has no model.safetensors. ", how_to_finish());
  }
  Safetensors file = read_safetensors(model());
  if (file.metadata.contains("has_inputs") && !fs::exists(inputs())) {
    throw InputError(inputs(), " is missing, and the weights need it. Copy the whole run folder.");
  }
  return file;
}

// A subset's name may hold any character, and a file's may not.
Path RunFolder::logits(const std::string& subset) const {
  std::string name = "logits-";
  for (const unsigned char letter : folded(subset)) {
    name += std::isalnum(letter) != 0 || letter == '_' ? text(letter) : text('%', std::hex, int{letter});
  }
  return file(name + ".safetensors");
}

void RunFolder::warn_if_unfinished() const {
  if (finished()) return;
  warn(path_, " is unfinished: these are its weights after ", weights().note("steps"), " steps. ",
       how_to_finish());
}

// Weights that were put there by another program say nothing, and count as finished.
bool RunFolder::finished() const {
  return fs::exists(model()) && !read_safetensors(model()).metadata.contains("unfinished");
}

}  // namespace fg
