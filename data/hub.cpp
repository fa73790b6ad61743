#include "data/hub.h"

#include "data/faults.h"
#include "data/parse.h"
#include "data/process.h"

namespace fg {
namespace {

constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kShardIndex = "model.safetensors.index.json";
constexpr const char* kDownloadRecord = "source.json";

// One that cannot lead out of its folder.
bool is_plain_name(const std::string& name) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
  };
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, is_plain);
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

std::string digest_of_file(const Path& file) { return fs::exists(file) ? Digest().add_file(file).hex() : ""; }

// Null if the folder has none that can be read.
Json download_record_in(const Path& folder) {
  const Json record = read_json_or_null(folder / kDownloadRecord);
  return field(record, "files").is_object() ? record : Json();
}

// Writes `file`, or returns a status of 401, 403 or 404. While the server is busy or the connection breaks,
// curl tries again after 1, 2 and 4 s, or when the server asks it to.
CurlAnswer download(const std::string& url, const Path& file, const std::string& token) {
  constexpr int kCannotWrite = 23, kNoSuchFile = 37;  // of curl's statuses
  CurlAnswer answer;
  replace_file(file, [&](const Path& aside) {
    answer = curl(url,
                  {"--retry", url.starts_with("file:") ? "0" : "3", "--retry-all-errors", "--retry-max-time",
                   "600", "--connect-timeout", "30", "--speed-limit", "1", "--speed-time", "120", "--output",
                   fs::absolute(aside)},
                  token, /*show_progress=*/has_extension(file, "safetensors"));
    if (answer.curl_status == kCannotWrite) {
      throw Error("no room for the download in ", file.parent_path().string());
    }
    if (answer.curl_status == kNoSuchFile) answer = {0, 404, {}, ""};
    const int status = answer.http_status;
    if (answer.curl_status == 0 && (status < 300 || status == 401 || status == 403 || status == 404)) {
      return true;
    }

    const bool is_temporary = status == 200 || status == 408 || status == 429 || status >= 500;
    throw InputError(
        "cannot download ", url, ": ",
        status >= 300 ? text("the server answers ", status)
                      : text("curl's status is ", answer.curl_status, ' ', answer.errors),
        ". ", is_temporary ? "That is temporary. Try again later" : "Check the network and HF_ENDPOINT",
        ", or give a folder with the model's files.");
  });
  return answer;
}

}  // namespace

ModelFiles::ModelFiles(const std::string& name_or_folder) : folder_(name_or_folder) {
  std::error_code error;
  if (fs::is_directory(folder_, error)) return;
  const std::vector<std::string> parts = split_at(name_or_folder, '/');
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain_name) || fs::exists(folder_, error)) {
    throw InputError(in_quotes(name_or_folder), " is neither a folder with ", kWeightsFile,
                     " nor a model's name, such as owner/model");
  }
  model_ = name_or_folder;
  endpoint_ = environment_variable("HF_ENDPOINT", "https://huggingface.co");
  folder_ = cache_folder() / model_;

  // Another hub may have another model of this name, so its copy gets a folder of its own.
  const Json earlier = download_record_in(folder_);
  if (!earlier.is_null() && field(earlier, "endpoint") != plain_address(endpoint_)) {
    folder_ += "@" + Digest().add(plain_address(endpoint_)).hex();
  }
  read_record();
}

// The record is written last. Without a true one, every file is fetched anew, so all are of one revision.
void ModelFiles::read_record() {
  record_ = {
      {"endpoint", plain_address(endpoint_)}, {"model", model_}, {"revision", ""}, {"files", Json::object()}};
  if (!fs::exists(folder_ / kDownloadRecord)) {
    // Earlier releases kept no record, and fetched the weights last.
    if (!fs::exists(folder_ / kWeightsFile)) return;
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
  if (model_.empty()) return fs::exists(file) ? std::optional(file) : std::nullopt;
  // Of several processes, one downloads. The others wait here, and then find its record.
  if (!record_["files"].contains(name) && !lock_) {
    lock_.emplace(private_cache_folder(Path(model_).parent_path() / folder_.filename()), /*waits=*/true);
    read_record();
  }
  if (!record_["files"].contains(name)) return fetch(name);
  return record_["files"][name].is_null() ? std::nullopt : std::optional(file);
}

std::optional<Path> ModelFiles::fetch(const std::string& name) {
  const Path file = folder_ / name;
  const std::string token = trimmed(environment_variable("HF_TOKEN", ""));
  if (record_["files"].empty()) std::cerr << "Downloading " << model_ << " into " << folder_.string() << '\n';
  CurlAnswer answer = download(url_of(name), file, token);
  if (answer.http_status >= 400) fs::remove(file);  // it holds the server's complaint
  if (answer.http_status == 401 || answer.http_status == 403) {
    throw InputError(in_quotes(model_), " is no folder here, and the hub refuses ", url_of(name),
                     ". Check the name. For a private or gated model, ",
                     token.empty() ? "set HF_TOKEN." : "check that HF_TOKEN is valid and may read it.");
  }
  if (answer.http_status == 404) {
    record_["files"][name] = nullptr;
    return {};
  }
  const std::string revision = answer.headers["x-repo-commit"];
  if (record_["revision"] == "") record_["revision"] = revision;
  if (!revision.empty() && record_["revision"] != revision) {
    throw InputError(model_, " changed on the hub between two of its files. Delete ", folder_,
                     " and try again.");
  }
  record_["files"][name] = digest_of_file(file);
  return file;
}

std::string ModelFiles::url_of(const std::string& name) const {
  return text(endpoint_, endpoint_.ends_with('/') ? "" : "/", model_, "/resolve/main/", name);
}

void ModelFiles::refuse_without(const std::string& name, const std::string& advice) const {
  if (model_.empty()) throw InputError(folder_, " has no ", name, ". ", advice);
  throw InputError(in_quotes(model_), " is no folder here, and ", url_of(name),
                   " cannot be had. Check the name, or give another model.");
}

Json ModelFiles::read_object(const std::string& name) {
  const std::optional<Path> file = find(name);
  Json object = file ? read_json(*file) : Json::object();
  if (!object.is_object()) {
    throw InputError((folder_ / name), " is damaged: it holds no JSON object");
  }
  return object;
}

Safetensors ModelFiles::read_weights(const Path& file) const {
  try {
    return read_safetensors(file);
  } catch (const InputError&) {
    if (lock_) fs::remove(file);  // or it would be taken for an earlier release's download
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
      if (!shard.is_string() || !is_plain_name(shard)) {
        throw InputError(all.path, ": ", excerpt(shard), " is not the name of a file beside it");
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
