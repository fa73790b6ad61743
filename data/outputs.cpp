// What keeps a write from harming anything else.
#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <random>
#include <set>

#include "data/files.h"

namespace fg {

namespace {

// A signal handler may take no lock. So each slot is atomic, and whoever empties it owns the entry.
constexpr size_t kMaxLeftovers = 4096;
std::array<std::atomic<Path*>, kMaxLeftovers> leftovers;
std::atomic<bool> process_is_ending = false;

// A thread that goes on after the signal would make new files, or report the missing ones as errors.
void wait_if_ending() {
  while (process_is_ending) pause();
}

size_t enter_leftover(const Path& path) {
  auto owned = std::make_unique<Path>(path);
  wait_if_ending();
  for (size_t slot = 0; slot < kMaxLeftovers; ++slot) {
    Path* empty = nullptr;
    if (!leftovers[slot].compare_exchange_strong(empty, owned.get())) continue;
    std::ignore = owned.release();
    return slot;
  }
  throw Error("more than ", kMaxLeftovers, " files are being written at once");
}

void clear_leftovers_and_end(int signal_number) {
  if (process_is_ending.exchange(true)) return;  // another thread is at it
  std::array<const Path*, kMaxLeftovers> entries;
  size_t count = 0;
  for (auto& slot : leftovers) {
    if (const Path* entry = slot.exchange(nullptr)) entries[count++] = entry;
  }
  for (size_t i = 0; i < count; ++i) unlink(entries[i]->c_str());
  for (size_t i = 0; i < count; ++i) rmdir(entries[i]->c_str());
  std::signal(signal_number, SIG_DFL);
  sigset_t none;
  sigemptyset(&none);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  std::raise(signal_number);
  _exit(128 + signal_number);  // the first process of a container is not ended by its own signal
}

std::mutex outputs_mutex;  // guards these four
std::multiset<Path> files_to_replace;
std::set<Path> outputs_that_are_inputs;  // kept, since a caller may catch the refusal and go on
std::map<Path, struct stat> inherited_modes;
std::set<Path> swept_folders;

InputError read_and_written(const Path& file) {
  return InputError(file, " is both read and written by this command, so it would be lost. ",
                    "Choose another output.");
}

void require_not_input(const Path& output) {
  const std::lock_guard lock(outputs_mutex);
  if (outputs_that_are_inputs.contains(output)) throw read_and_written(output);
}

// A partial file is named <file>.foregrad-<machine>-<process>-<random>.partial, so no two writers share one.
constexpr const char* kPartialMark = ".foregrad-";

std::string mark_of_this_machine() {
  char host[256] = {};
  gethostname(host, sizeof host - 1);
  return text(kPartialMark, std::hex, std::hash<std::string>()(host) & 0xFFFFFFFF, '-');
}

Path partial_name_for(const Path& file) {
  std::string name = file.filename();
  if (name.size() > 200) name = "long";  // a name has at most 255 bytes
  return file.parent_path() /
         text(name, mark_of_this_machine(), getpid(), '-', std::hex, std::random_device()(), ".partial");
}

// Its writer was killed outright: that process is gone or, on another machine, has not written for a day.
bool is_abandoned(const Path& file) {
  const std::string name = file.filename();
  if (!name.ends_with(".partial") || name.find(kPartialMark) == std::string::npos) return false;
  const std::string mark = mark_of_this_machine();
  if (const size_t place = name.rfind(mark); place != std::string::npos) {
    const pid_t writer = std::atoi(name.c_str() + place + mark.size());
    return writer > 0 && kill(writer, 0) != 0 && errno == ESRCH;
  }
  std::error_code error;
  const auto written = fs::last_write_time(file, error);
  return !error && fs::file_time_type::clock::now() - written > std::chrono::hours(24);
}

// Once for each folder that this process writes in.
void remove_abandoned_files(const Path& folder) {
  const std::lock_guard lock(outputs_mutex);
  if (!swept_folders.insert(folder).second) return;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    if (is_abandoned(entry)) fs::remove(entry, ignored);
  }
}

// That of the file which is being replaced, if there is one.
std::optional<struct stat> mode_for(const Path& file) {
  const std::lock_guard lock(outputs_mutex);
  if (const auto inherited = inherited_modes.extract(file)) return inherited.mapped();
  struct stat facts {};
  return stat(file.c_str(), &facts) == 0 ? std::optional(facts) : std::nullopt;
}

// Gives the file its mode, and waits until it is on the disk.
bool seal(const Path& file, const std::optional<struct stat>& old) {
  const int descriptor = open(file.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return false;
  if (old) {
    const bool same_group = fchown(descriptor, static_cast<uid_t>(-1), old->st_gid) == 0;
    fchmod(descriptor, old->st_mode & (same_group ? 0777 : 0707));  // no other group gains by it
  }
  const bool on_disk = fsync(descriptor) == 0;
  close(descriptor);
  return on_disk;
}

}  // namespace

Output::Output(const Path& file) : file_(file) {
  const std::lock_guard lock(outputs_mutex);
  files_to_replace.insert(file);
}

Output::~Output() {
  const std::lock_guard lock(outputs_mutex);
  files_to_replace.erase(files_to_replace.find(file_));
  outputs_that_are_inputs.erase(file_);
}

void require_not_output(const Path& input) {
  const std::lock_guard lock(outputs_mutex);
  for (const Path& output : files_to_replace) {
    std::error_code error;
    if (!fs::equivalent(input, output, error)) continue;
    outputs_that_are_inputs.insert(output);
    throw read_and_written(output);
  }
}

FolderLock::FolderLock(const Path& folder, bool waits) {
  DIR* opened = opendir(folder.c_str());
  if (opened == nullptr) throw InputError(folder, ": ", std::strerror(errno));
  folder_ = std::shared_ptr<DIR>(opened, closedir);
  // Some network file systems have no locks, and fail in another way. Work goes on there.
  if (flock(dirfd(opened), waits ? LOCK_EX : LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError("another process is writing in ", folder, ". Wait for it, or choose another folder.");
  }
}

void inherit_mode(const Path& file, const Path& earlier) {
  const std::lock_guard lock(outputs_mutex);
  struct stat facts {};
  if (stat(earlier.c_str(), &facts) == 0) inherited_modes[file] = facts;
}

void replace_file(const Path& path, const std::function<bool(const Path& aside)>& write) {
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path)) {
    throw InputError("cannot write ", path, ": it exists and is not an ordinary file");
  }
  require_not_input(path);
  remove_abandoned_files(fs::absolute(path).parent_path());
  const std::optional<struct stat> old = mode_for(path);
  const Path aside = partial_name_for(path);
  const Leftover leftover(aside);
  const int created = open(aside.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0600 : 0666);
  if (created < 0) throw InputError("cannot write ", path, ": ", std::strerror(errno));
  close(created);
  try {
    if (!write(aside) || !seal(aside, old)) {
      throw Error("cannot write ", path, ": ", std::strerror(errno));
    }
    fs::rename(aside, path);
  } catch (...) {
    fs::remove(aside, ignored);
    throw;
  }
}

void write_file(const Path& path, const std::function<void(std::ostream&)>& write) {
  replace_file(path, [&](const Path& aside) {
    std::ofstream out(aside, std::ios::binary);
    write(out);
    out.close();
    return out.good();
  });
}

void clear_leftovers_on_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGPIPE}) {
    const auto before = std::signal(number, clear_leftovers_and_end);
    if (before == SIG_IGN) std::signal(number, SIG_IGN);  // as under nohup
  }
}

Leftover::Leftover(const Path& file_or_empty_folder) : slot_(enter_leftover(file_or_empty_folder)) {}

Leftover::~Leftover() {
  delete leftovers[slot_].exchange(nullptr);
  wait_if_ending();
}

}  // namespace fg
