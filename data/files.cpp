#include "data/files.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <iostream>

#include "data/parse.h"

namespace fg {
namespace {

std::atomic<int64_t> mapped_files = 0;

// Libraries, threads and the allocator need mappings too. Without them we would only learn "out of memory".
void require_another_mapping(const Path& path) {
  constexpr int64_t kForOthers = 1000;
  static const int64_t limit = [] {
    int64_t count = 0;
    return std::ifstream("/proc/sys/vm/max_map_count") >> count ? count : INT64_MAX;
  }();
  if (mapped_files + kForOthers < limit) return;
  throw Error("cannot open ", path, ": ", mapped_files.load(),
              " files are mapped already, and the system's limit is ", limit,
              " mappings. Put many videos in one .npz or .safetensors file, or raise the limit with `sudo "
              "sysctl vm.max_map_count=",
              16 * limit, "`.");
}

// Each line of Linux's list is "first-end permissions offset device inode path".
std::string file_mapped_at(uintptr_t address) {
  std::ifstream mappings("/proc/self/maps");
  uintptr_t first = 0, end = 0;
  char dash = 0;
  std::string rest;
  while (mappings >> std::hex >> first >> dash >> end && std::getline(mappings, rest)) {
    if (first <= address && address < end && rest.find('/') != std::string::npos) {
      return rest.substr(rest.find('/'));
    }
  }
  return "a file";
}

// The signal comes from our own read of the file, never from inside the allocator, so streams are safe.
void on_lost_page(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  static std::atomic_flag reported;
  while (reported.test_and_set()) pause();  // another thread is ending the program
  std::cerr
      << text("\nerror: ", file_mapped_at(reinterpret_cast<uintptr_t>(fault->si_addr)),
              " was cut short while it was being read, or its disk failed. Restore it. Training then goes on "
              "from its last checkpoint with: foregrad train --resume RUN\n")
      << std::flush;
  _exit(2);
}

}  // namespace

bool has_extension(const Path& path, const std::string& extensions) {
  return path.has_extension() && is_one_of(folded(path.extension()).substr(1), extensions);
}

std::vector<Path> files_in(const Path& folder, const std::string& extensions) {
  std::vector<Path> files;
  for (const auto& entry : fs::directory_iterator(folder)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (!hidden && !entry.is_directory() && (extensions.empty() || has_extension(entry, extensions))) {
      files.push_back(entry);
    }
  }
  std::ranges::sort(files);
  return files;
}

Bytes map_file(const Path& path, uint64_t max_bytes) {
  require_not_output(path);
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) throw InputError(path, ": ", error.message());
  if (fs::is_fifo(status)) {
    const auto content = std::make_shared<std::string>(text(std::ifstream(path).rdbuf()));
    return {*content, content};
  }
  if (!fs::is_regular_file(status)) {
    throw InputError(path, " is ", fs::is_directory(status) ? "a folder" : "a device", ", not a file");
  }
  const size_t size = fs::file_size(path);
  if (size == 0) throw InputError(path, " is empty");
  if (size > max_bytes) {
    throw InputError(path, " is larger than the limit, ", max_bytes >> 20, " MiB");
  }
  return map_bytes(path, size);
}

Bytes map_bytes(const Path& path, size_t size) {
  require_another_mapping(path);
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void* address = file < 0 ? MAP_FAILED : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const int cause = errno;
  if (file >= 0) close(file);
  if (address == MAP_FAILED && cause == ENOMEM) throw no_room_to_map(path, size);
  if (address == MAP_FAILED) throw InputError(path, ": ", std::strerror(cause));
  ++mapped_files;
  const auto unmap = [size](void* mapped) {
    munmap(mapped, size);
    --mapped_files;
  };
  return {{static_cast<const char*>(address), size}, {address, unmap}};
}

Error no_room_to_map(const Path& path, size_t size) {
  const std::string need = text("mapping ", path, " takes ", (size >> 20) + 1, " MiB of address space");
  rlimit cap{};
  getrlimit(RLIMIT_AS, &cap);
  if (cap.rlim_cur == RLIM_INFINITY) return Error(need, ", which the system refused");
  return Error(need, ", and this process may have only ", cap.rlim_cur >> 20,
               " MiB in all. Raise that cap (ulimit -v, or the job's virtual memory): a mapped file need not "
               "fit in memory.");
}

void name_files_that_are_cut() {
  struct sigaction action {};
  action.sa_sigaction = on_lost_page;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);
}

}  // namespace fg
