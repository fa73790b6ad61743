#include "engine/emu/report.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "engine/emu/print.h"
#include "engine/error.h"

namespace fg::emu {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
bool has_failed = false;

[[noreturn]] void exit_with_failure() {
  std::cout.flush();
  std::fflush(nullptr);
  _exit(1);
}

[[gnu::destructor]] void fail_at_exit() {
  if (has_failed) exit_with_failure();
}

std::string shell_word(const std::string& word) {
  std::string out = "'";
  for (const char c : word) out += c == '\'' ? "'\\''" : std::string(1, c);
  return out + '\'';
}

bool is_users_line(const std::string& line) {
  for (const char* part : {"?", "engine/emu/", "/emucc/include/", "/usr/include/", "/include/c++/"}) {
    if (line.find(part) != std::string::npos) return false;
  }
  return true;
}

// For each address of a binary, the innermost line that is the user's, or nothing.
std::vector<std::string> ask_addr2line(const std::string& binary, const std::string& addresses) {
  std::vector<std::string> lines;
  FILE* answer =
      popen(text("addr2line -a -i -e ", shell_word(binary), addresses, " 2>/dev/null").c_str(), "r");
  std::array<char, 4096> buffer{};
  const std::string folder = text(getcwd(buffer.data(), buffer.size()) != nullptr ? buffer.data() : "?", '/');
  while (answer != nullptr && std::fgets(buffer.data(), buffer.size(), answer) != nullptr) {
    std::string line(buffer.data(), std::strcspn(buffer.data(), "\n"));
    if (line.starts_with("0x")) {
      lines.emplace_back();
    } else if (!lines.empty() && lines.back().empty() && is_users_line(line)) {
      if (line.starts_with(folder)) line.erase(0, folder.size());
      if (line.starts_with("./")) line.erase(0, 2);
      lines.back() = line.substr(0, line.find(" (discriminator"));
    }
  }
  if (answer != nullptr) pclose(answer);
  return lines;
}

constexpr const char* kUnknownLine = "(unknown line)";

}  // namespace

void note(const std::string& message) {
  std::fflush(stdout);
  std::fprintf(stderr, "emu: %s\n", message.c_str());
}

double setting(const char* variable, double otherwise) {
  const char* value = std::getenv(variable);
  if (value == nullptr || *value == 0) return otherwise;
  char* end = nullptr;
  const double number = std::strtod(value, &end);
  if (*end != 0 || !(number >= 0)) {
    report(text(variable, " is '", value, "', but must be a number, 0 or more"));
  }
  return number;
}

void report(const std::string& message) {
  flush_printed();
  if (in_library) throw KernelError(message);
  note(message);
  exit_with_failure();
}

void report_and_go_on(const void* place, const void* other_place,
                      const std::function<std::string()>& describe) {
  if (in_library) throw KernelError(describe());
  constexpr size_t kMostReports = 10;
  static std::mutex mutex;
  static auto& seen = *new std::set<std::pair<const void*, const void*>>;
  const std::lock_guard lock(mutex);
  has_failed = true;
  if (seen.size() == kMostReports || !seen.emplace(place, other_place).second) return;
  note(describe());
  if (seen.size() == kMostReports) note("that is ten reports, and the rest are left out");
}

cudaError_t refuse(cudaError_t error, const std::string& message) {
  const CallSite site = CallSite::here();
  report_and_go_on(site.key(), nullptr, [&] { return text(site.line(), ": ", message); });
  return __emu::set_error(error);
}

std::vector<std::string> source_lines(const std::vector<const void*>& addresses) {
  std::map<link_map*, std::vector<size_t>> by_binary;
  for (size_t i = 0; i < addresses.size(); ++i) {
    Dl_info info;
    link_map* binary = nullptr;
    if (dladdr1(addresses[i], &info, reinterpret_cast<void**>(&binary), RTLD_DL_LINKMAP) != 0) {
      by_binary[binary].push_back(i);
    }
  }
  std::vector<std::string> lines(addresses.size(), kUnknownLine);
  for (const auto& [binary, indices] : by_binary) {
    std::array<char, 4096> program{};
    if (readlink("/proc/self/exe", program.data(), program.size() - 1) < 0) continue;
    std::string offsets;  // one byte back from a return address is within the call
    for (const size_t i : indices) {
      offsets += text(' ', std::hex, reinterpret_cast<uintptr_t>(addresses[i]) - binary->l_addr - 1);
    }
    const auto found = ask_addr2line(*binary->l_name != 0 ? binary->l_name : program.data(), offsets);
    for (size_t k = 0; k < std::min(found.size(), indices.size()); ++k) {
      if (!found[k].empty()) lines[indices[k]] = found[k];
    }
  }
  return lines;
}

CallSite CallSite::here() {
  CallSite site;
  backtrace(site.frames.data(), static_cast<int>(site.frames.size()));
  return site;
}

const void* CallSite::key() const {
  const std::string_view bytes(reinterpret_cast<const char*>(frames.data()), sizeof frames);
  return reinterpret_cast<const void*>(std::hash<std::string_view>()(bytes));
}

const void* CallSite::address() const {
  const std::vector<std::string> lines = source_lines(std::vector<const void*>(frames.begin(), frames.end()));
  for (size_t i = 0; i < lines.size(); ++i) {
    if (lines[i] != kUnknownLine) return frames[i];
  }
  return nullptr;
}

}  // namespace fg::emu

cudaError_t __emu::set_error(cudaError_t error) {
  if (error != cudaSuccess) fg::emu::last_error = error;
  return error;
}

cudaError_t __emu_api::cudaGetLastError() { return std::exchange(fg::emu::last_error, cudaSuccess); }
cudaError_t __emu_api::cudaPeekAtLastError() { return fg::emu::last_error; }
