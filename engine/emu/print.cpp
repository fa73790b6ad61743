// cuda_runtime.h sends a .cu file's printf, assert and clock here.
#include "engine/emu/print.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <string>
#include <vector>

#include "engine/emu/include/emu/core.h"
#include "engine/emu/scheduler.h"

extern "C" [[noreturn]] void __assert_fail(const char*, const char*, unsigned,
                                           const char*) noexcept;  // NOLINT

namespace fg::emu {
namespace {

struct Printed {
  std::array<int64_t, 3> position;
  std::string text;
};

constexpr size_t kMostHeldBack = 1 << 20;
std::mutex printed_mutex;

std::vector<Printed>& printed() {
  static auto& all = *new std::vector<Printed>;  // it must outlive the program's own destructors
  [[maybe_unused]] static const int at_exit = std::atexit(flush_printed);
  return all;
}

void hold_back(std::string text) {
  grid->is_pure = false;
  std::unique_lock lock(printed_mutex);
  printed().push_back({position_in_launch(), std::move(text)});
  if (printed().size() < kMostHeldBack) return;
  lock.unlock();
  flush_printed();
}

}  // namespace

void flush_printed() {
  const std::lock_guard lock(printed_mutex);
  if (printed().empty()) return;
  std::stable_sort(printed().begin(), printed().end(),
                   [](const Printed& a, const Printed& b) { return a.position < b.position; });
  for (const Printed& call : printed()) std::fwrite(call.text.data(), 1, call.text.size(), stdout);
  std::fflush(stdout);
  printed().clear();
}

extern "C" int __emu_printf(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char* text = nullptr;
  const int length =
      __emu::in_kernel() ? vasprintf(&text, format, arguments) : std::vprintf(format, arguments);
  va_end(arguments);
  if (!__emu::in_kernel() || length < 0) return length;
  hold_back(std::string(text, length));
  std::free(text);
  return length;
}

extern "C" void __emu_assert_fail(const char* condition, const char* file, unsigned line,
                                  const char* function) {
  if (!__emu::in_kernel()) __assert_fail(condition, file, line, function);
  char problem[512];
  std::snprintf(problem, sizeof problem, "`%s` is false", condition);
  __emu::fail("assertion failed", problem);
}

// Nanoseconds, as the cycles of a 1 GHz clock. Each reading adds 1,000, since threads take turns here, and a
// thousand that each spin for a while would otherwise take a thousand times as long.
extern "C" long long __emu_clock64() {
  if (running != nullptr && grid->is_pure) grid->is_pure = false;
  thread_local long long skipped = 0;
  static const auto start = std::chrono::steady_clock::now();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count() + (skipped += 1000);
}

extern "C" clock_t __emu_clock() { return __emu::in_kernel() ? __emu_clock64() : std::clock(); }

}  // namespace fg::emu
