#include "data/leftovers.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>

#include "engine/error.h"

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

}  // namespace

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
