#include "engine/emu/traffic.h"

#include <algorithm>
#include <cstdlib>
#include <iomanip>
#include <utility>

#include "engine/emu/report.h"
#include "engine/error.h"

namespace fg::emu {
namespace {

void sort_distinct(std::vector<uintptr_t>& values) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
}

void count_request(const std::vector<uintptr_t>& addresses, size_t bytes, bool shared, Traffic& traffic) {
  const uintptr_t unit = shared ? 4 : 32;
  std::vector<uintptr_t> units;  // words or sectors
  for (const uintptr_t address : addresses) {
    for (uintptr_t at = address / unit; at * unit < address + bytes; ++at) units.push_back(at);
  }
  sort_distinct(units);
  if (!shared) {
    traffic.asked_bytes += static_cast<int64_t>(addresses.size() * bytes);
    traffic.moved_bytes += std::ssize(units) * 32;
    return;
  }
  std::array<int, 32> in_bank{};
  for (const uintptr_t word : units) ++in_bank[word % 32];
  traffic.least_passes += (std::ssize(units) + 31) / 32;
  traffic.shared_passes += *std::max_element(in_bank.begin(), in_bank.end());
}

// Roughly, the extra turns that a warp takes.
int64_t waste(const Traffic& t) {
  return (t.moved_bytes - t.asked_bytes) / 32 + t.shared_passes - t.least_passes + t.divergent_branches;
}

std::string table_row(const std::string& name, const Traffic& t) {
  return text(std::setw(13), t.asked_bytes, std::setw(13), t.moved_bytes, std::setw(15), t.shared_passes,
              std::setw(16), t.shared_passes - t.least_passes, std::setw(12), t.branches, std::setw(11),
              t.divergent_branches, "  ", name, '\n');
}

std::string worst_lines(const TrafficBySite& by_site) {
  std::vector<const void*> addresses;
  for (const auto& [site, traffic] : by_site) addresses.push_back(site);
  const std::vector<std::string> lines = source_lines(addresses);
  std::map<std::string, Traffic> by_line;
  for (size_t i = 0; i < lines.size(); ++i) by_line[lines[i]] += by_site.at(addresses[i]);

  std::multimap<int64_t, std::string, std::greater<>> rows;
  for (const auto& [line, traffic] : by_line) {
    if (waste(traffic) > 0) rows.emplace(waste(traffic), table_row("  " + line, traffic));
  }
  std::string out;
  int count = 0;
  for (const auto& [_, row] : rows) out += ++count <= 5 ? row : "";
  return out;
}

}  // namespace

Traffic& Traffic::operator+=(const Traffic& more) {
  asked_bytes += more.asked_bytes;
  moved_bytes += more.moved_bytes;
  least_passes += more.least_passes;
  shared_passes += more.shared_passes;
  branches += more.branches;
  divergent_branches += more.divergent_branches;
  return *this;
}

CountTraffic::CountTraffic() : in_use_(counted_traffic, &by_site_) {}

std::map<std::string, Traffic> CountTraffic::by_kernel() const {
  std::map<std::string, Traffic> totals;
  for (const auto& [kernel, by_site] : by_site_) {
    Traffic& total = totals[kernel];
    for (const auto& [site, traffic] : by_site) total += traffic;
  }
  return totals;
}

std::string CountTraffic::table() const {
  std::string out =
      "\n  bytes asked  bytes moved  shared passes  bank conflicts    branches  divergent  kernel on emu, "
      "and its worst lines\n";
  for (const auto& [kernel, total] : by_kernel()) {
    out += table_row(kernel, total) + worst_lines(by_site_.at(kernel));
  }
  return out;
}

void profile_until_exit() {
  static const CountTraffic* count = nullptr;
  if (counted_traffic != nullptr) return;
  count = new CountTraffic;
  std::atexit([] { note("profile of the checked launches" + count->table()); });
}

void WarpTraffic::note_access(int thread, const void* site, bool write, __emu::Space space,
                              const void* address, size_t bytes) {
  if (space == __emu::Space::constant) return;
  auto& lanes = noted_[thread / warpSize][{site, write, space == __emu::Space::shared, bytes}];
  lanes[thread % warpSize].push_back(reinterpret_cast<uintptr_t>(address));
}

void WarpTraffic::note_branch(int thread, const void* site, bool taken) {
  noted_[thread / warpSize][{site, false, false, 0}][thread % warpSize].push_back(uintptr_t{taken});
}

void WarpTraffic::count_requests(int warp) {
  std::vector<uintptr_t> values;
  for (auto& [kind, lanes] : noted_[warp]) {
    const auto [site, write, shared, bytes] = kind;
    for (size_t k = 0;; ++k) {
      values.clear();
      for (const std::vector<uintptr_t>& lane : lanes) {
        if (k < lane.size()) values.push_back(lane[k]);
      }
      if (values.empty()) break;
      sort_distinct(values);
      Traffic& traffic = counted_[site];
      if (bytes != 0) count_request(values, bytes, shared, traffic);
      traffic.branches += int{bytes == 0};
      traffic.divergent_branches += int{bytes == 0 && values.size() > 1};
    }
    for (std::vector<uintptr_t>& lane : lanes) lane.clear();
  }
}

void WarpTraffic::hand_in(const std::string& kernel) {
  TrafficBySite& total = (*counted_traffic)[kernel];
  for (const auto& [site, traffic] : std::exchange(counted_, {})) total[site] += traffic;
  for (auto& noted : noted_) noted.clear();
}

}  // namespace fg::emu
