#include "data/hub.h"

#include <dirent.h>
#include <sys/file.h>

#include <iostream>
#include <set>

#include "data/cache_folder.h"
#include "data/digest.h"
#include "data/download.h"
#include "data/faults.h"
#include "data/parse.h"

namespace fg {
namespace {

constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";
constexpr const char* kDownloadRecord = "source.json";

bool is_model_name(const std::string& name) {
  const std::vector<std::string> parts = split_at(name, '/');
  const auto plain = [](const std::string& part) {
    return !part.empty() && part[0] != '.' &&
           folded(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos &&
           part == trimmed(part);
  };
  return parts.size() == 2 && plain(parts[0]) && plain(parts[1]);
}

// As it is recorded: without a user, a password or a last slash.
std::string plain_address(std::string url) {
  while (url.ends_with('/')) url.pop_back();
  const size_t scheme_end = url.find("://");
  const size_t host = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  const size_t at = url.rfind('@', url.find('/', host));
  if (at != std::string::npos) url.erase(host, at + 1 - host);
  return url;
}

std::string digest_of_file(const Path& file) {
  if (!std::filesystem::exists(file)) return "";
  Digest digest;
  digest.add_file(file);
  return digest.hex();
}

// Null if the folder has none that can be read.
Json download_record_in(const Path& folder) {
  try {
    const Json record = read_json(folder / kDownloadRecord);
    return field(record, "files").is_object() ? record : Json();
  } catch (const InputError&) {
    return {};
  }
}

}  // namespace

ModelFiles::ModelFiles(const std::string& name_or_folder) : folder_(name_or_folder) {
  std::error_code error;
  if (std::filesystem::is_directory(folder_, error)) return;
  if (!is_model_name(name_or_folder) || std::filesystem::exists(folder_, error)) {
    throw InputError(in_quotes(name_or_folder), " is neither a folder with ", kWeightsFile,
                     " nor a model's name, such as owner/model");
  }
  model_ = name_or_folder;
  endpoint_ = environment_variable("HF_ENDPOINT", "https://huggingface.co");
  folder_ = cache_folder() / model_;

  // Another hub may have another model of this name, so its copy gets a folder of its own.
  const Json earlier = download_record_in(folder_);
  if (!earlier.is_null() && field(earlier, "endpoint") != plain_address(endpoint_)) {
    Digest address;
    address.add(plain_address(endpoint_));
    folder_ += "@" + address.hex();
  }
  read_record();
}

// The record is written last. Without a true one, every file is fetched anew, so that all are of one
// revision.
void ModelFiles::read_record() {
  record_ = {
      {"endpoint", plain_address(endpoint_)}, {"model", model_}, {"revision", ""}, {"files", Json::object()}};
  if (!std::filesystem::exists(folder_ / kDownloadRecord)) {
    // Earlier releases kept no record, and fetched the weights last.
    if (!std::filesystem::exists(folder_ / kWeightsFile)) return;
    for (const Path& file : files_in(folder_, "json txt safetensors")) {
      record_["files"][file.filename().string()] = digest_of_file(file);
    }
    return;
  }
  const Json stored = download_record_in(folder_);
  if (field(stored, "endpoint") != record_["endpoint"]) return;
  for (const auto& [name, digest] : stored["files"].items()) {
    if (!digest.is_null() && digest != digest_of_file(folder_ / name)) return;
  }
  record_.update(stored);
}

std::optional<Path> ModelFiles::find(const std::string& name) {
  const Path file = folder_ / name;
  if (model_.empty()) return std::filesystem::exists(file) ? std::optional(file) : std::nullopt;
  if (!record_["files"].contains(name) && !lock_) lock_folder();
  if (!record_["files"].contains(name)) return fetch(name);
  return record_["files"][name].is_null() ? std::nullopt : std::optional(file);
}

// Of several processes, one downloads. The others wait here, and then find its record.
void ModelFiles::lock_folder() {
  private_cache_folder(Path(model_).parent_path() / folder_.filename());
  DIR* const folder = opendir(folder_.c_str());
  if (folder == nullptr) {
    throw InputError("cannot read ", folder_.string(), ". Set FOREGRAD_CACHE to another folder.");
  }
  lock_ = std::shared_ptr<DIR>(folder, closedir);
  flock(dirfd(folder), LOCK_EX);
  read_record();
}

std::optional<Path> ModelFiles::fetch(const std::string& name) {
  const Path file = folder_ / name;
  const std::string token = trimmed(environment_variable("HF_TOKEN", ""));
  if (record_["files"].empty()) std::cerr << "Downloading " << model_ << " into " << folder_.string() << '\n';
  const Download got =
      download(url_of(name), file, token, /*show_progress=*/has_extension(file, "safetensors"));
  if (got.result == Download::Result::forbidden) {
    throw InputError(in_quotes(model_), " is no folder here, and the hub refuses ", url_of(name),
                     ". Check the name. For a private or gated model, ",
                     token.empty() ? "set HF_TOKEN." : "check that HF_TOKEN is valid and may read it.");
  }
  if (got.result == Download::Result::absent) {
    std::filesystem::remove(file);
    record_["files"][name] = nullptr;
    return {};
  }
  if (record_["revision"] == "") record_["revision"] = got.revision;
  if (!got.revision.empty() && record_["revision"] != got.revision) {
    throw InputError(model_, " changed on the hub between two of its files. Delete ", folder_.string(),
                     " and try again.");
  }
  record_["files"][name] = digest_of_file(file);
  return file;
}

std::string ModelFiles::url_of(const std::string& name) const {
  return text(endpoint_, endpoint_.ends_with('/') ? "" : "/", model_, "/resolve/main/", name);
}

void ModelFiles::refuse_without(const std::string& name, const std::string& advice) const {
  if (model_.empty()) throw InputError(folder_.string(), " has no ", name, ". ", advice);
  throw InputError(in_quotes(model_), " is no folder here, and ", url_of(name),
                   " cannot be had. Check the name, or give another model.");
}

Json ModelFiles::read_object(const std::string& name) {
  const std::optional<Path> file = find(name);
  Json object = file ? read_json(*file) : Json::object();
  if (!object.is_object()) {
    throw InputError((folder_ / name).string(), " is damaged: it holds no JSON object");
  }
  return object;
}

Safetensors ModelFiles::read_weights(const Path& file) const {
  try {
    return read_safetensors(file);
  } catch (const InputError&) {
    if (lock_) std::filesystem::remove(file);  // or it would be taken for an earlier release's download
    throw;
  }
}

Safetensors ModelFiles::weights() {
  Safetensors all;
  if (const std::optional<Path> whole = find(kWeightsFile)) {
    all = read_weights(*whole);
  } else {
    all.path = folder_ / kShardIndex;
    const Json shard_of_tensor = field(read_object(kShardIndex), "weight_map");
    if (shard_of_tensor.empty()) {
      refuse_without(kWeightsFile, "Save the model in that format, as save_pretrained does by default.");
    }
    std::set<std::string> shards;
    for (const Json& shard : shard_of_tensor) {
      if (!shard.is_string() || !is_model_name("shard/" + shard.get<std::string>())) {
        throw InputError(all.path.string(), ": ", excerpt(shard), " is not the name of a file beside it");
      }
      shards.insert(shard.get<std::string>());
    }
    for (const std::string& shard : shards) {
      const std::optional<Path> file = find(shard);
      if (!file) refuse_without(shard, "Its index lists that shard. Copy the model again.");
      all.arrays.merge(read_weights(*file).arrays);
    }
  }
  if (lock_) write_json(folder_ / kDownloadRecord, record_, /*indent=*/2);
  lock_.reset();
  return all;
}

}  // namespace fg
