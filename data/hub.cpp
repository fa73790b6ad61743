#include "data/hub.h"

#include <dirent.h>
#include <sys/file.h>
#include <unistd.h>

#include <iostream>

#include "data/cache_folder.h"
#include "data/faults.h"
#include "data/parse.h"
#include "data/process.h"
#include "data/safetensors.h"

namespace fg {
namespace {

constexpr const char* kWeightsFile = "model.safetensors";

bool is_model_name(const std::string& name) {
  const std::vector<std::string> parts = split_at(name, '/');
  const auto plain = [](const std::string& part) {
    return !part.empty() && part[0] != '.' &&
           folded(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") == std::string::npos &&
           part == trimmed(part);
  };
  return parts.size() == 2 && plain(parts[0]) && plain(parts[1]);
}

// Returns false if the server has no such file.
// The bytes wait in a file with no name, which no kill can leave behind.
bool download(const std::string& url, const Path& file, bool show_progress) {
  std::string name = file.string() + ".XXXXXX";
  const int descriptor = mkstemp(name.data());
  if (descriptor < 0) {
    throw InputError("cannot write in ", file.parent_path().string(),
                     ". Set FOREGRAD_CACHE to another folder.");
  }
  unlink(name.c_str());
  const std::shared_ptr<FILE> waiting(fdopen(descriptor, "w+b"), std::fclose);

  Process curl({"curl", "--fail", "--location", "--connect-timeout", "30", "--speed-limit", "1",
                "--speed-time", "120", show_progress ? "--progress-bar" : "-sS", "--url", url},
               show_progress ? Process::Errors::show : Process::Errors::collect);
  std::vector<char> block(1 << 20);
  while (const size_t count = std::fread(block.data(), 1, block.size(), curl.output())) {
    if (std::fwrite(block.data(), 1, count, waiting.get()) != count) {
      throw Error("no room for ", file.string());
    }
  }
  const int status = curl.finish();
  const std::string cause = trimmed(curl.errors());
  if (status == 37 || (status == 22 && (show_progress || cause.find(": 40") != std::string::npos))) {
    return false;
  }
  if (status != 0 || std::fflush(waiting.get()) != 0) {
    throw InputError("cannot download ", url, " (curl's status is ", status, "). ", cause,
                     "\nTry again, or give a folder with the model's files.");
  }
  std::rewind(waiting.get());
  write_file(file, [&](std::ostream& out) {
    while (const size_t count = std::fread(block.data(), 1, block.size(), waiting.get())) {
      out.write(block.data(), static_cast<std::streamsize>(count));
    }
  });
  return true;
}

}  // namespace

Path model_folder(const std::string& name_or_folder, const std::vector<std::string>& other_files) {
  std::error_code error;
  if (std::filesystem::is_directory(name_or_folder, error)) return name_or_folder;
  if (!is_model_name(name_or_folder) || std::filesystem::exists(name_or_folder, error)) {
    throw InputError(in_quotes(name_or_folder), " is neither a folder with ", kWeightsFile,
                     " nor a model's name, such as owner/model");
  }
  Path folder = cache_folder() / name_or_folder;
  if (std::filesystem::exists(folder / kWeightsFile)) return folder;

  // The weights come last, so a folder that has them is complete. Of several processes, one downloads.
  private_cache_folder(name_or_folder);
  const std::unique_ptr<DIR, int (*)(DIR*)> lock(opendir(folder.c_str()), closedir);
  if (lock && flock(dirfd(lock.get()), LOCK_EX) == 0 && std::filesystem::exists(folder / kWeightsFile)) {
    return folder;
  }
  std::cerr << "Downloading " << name_or_folder << " into " << folder.string() << '\n';
  const std::string base = text(environment_variable("HF_ENDPOINT", "https://huggingface.co"), '/',
                                name_or_folder, "/resolve/main/");
  for (const std::string& file : other_files) download(base + file, folder / file, /*show_progress=*/false);
  if (!download(base + kWeightsFile, folder / kWeightsFile, /*show_progress=*/true)) {
    throw InputError(in_quotes(name_or_folder), " is no folder here, and ", base, kWeightsFile,
                     " cannot be had. Check the name, or give another model.");
  }
  try {
    read_safetensors(folder / kWeightsFile);
  } catch (const InputError&) {
    std::filesystem::remove(folder / kWeightsFile);
    throw;
  }
  return folder;
}

}  // namespace fg
