#include "engine/emu/traffic.h"

#include <algorithm>
#include <array>
#include <iomanip>
#include <set>
#include <utility>

#include "engine/emu/memory.h"
#include "engine/emu/scheduler.h"

namespace fg::emu {
namespace {

// Each lane's addresses, by array, size and direction.
std::map<std::tuple<uintptr_t, int, bool>, std::array<std::vector<uintptr_t>, warpSize>> noted;

void count_request(const std::set<uintptr_t>& addresses, int bytes, Traffic& traffic) {
  const bool global = (*addresses.begin() & kDeviceBit) != 0;
  const uintptr_t unit = global ? 32 : 4;
  std::set<uintptr_t> units;  // sectors or words
  for (const uintptr_t address : addresses) {
    for (uintptr_t at = address / unit; at * unit < address + bytes; ++at) units.insert(at);
  }
  if (global) {
    traffic.asked_bytes += std::ssize(addresses) * bytes;
    traffic.moved_bytes += std::ssize(units) * 32;
    return;
  }
  std::array<int, 32> in_bank{};
  for (const uintptr_t word : units) ++in_bank[word % 32];
  traffic.least_passes += (std::ssize(units) + 31) / 32;
  traffic.shared_passes += *std::max_element(in_bank.begin(), in_bank.end());
}

}  // namespace

CountTraffic::CountTraffic() : in_use_(counted_traffic, &by_kernel_) { noted.clear(); }

void note_access(uintptr_t array, uintptr_t address, int bytes, bool write) {
  noted[{array, bytes, write}][lane_index()].push_back(address);
}

void count_requests(Traffic& traffic) {
  for (const auto& [kind, lanes] : std::exchange(noted, {})) {
    for (size_t k = 0;; ++k) {
      std::set<uintptr_t> addresses;
      for (const std::vector<uintptr_t>& lane : lanes) {
        if (k < lane.size()) addresses.insert(lane[k]);
      }
      if (addresses.empty()) break;
      count_request(addresses, std::get<1>(kind), traffic);
    }
  }
}

std::string CountTraffic::table() const {
  std::ostringstream out;
  out << "\nkernel on emu                      global bytes moved  not asked for  shared passes  bank "
         "conflicts\n";
  for (const auto& [name, traffic] : by_kernel_) {
    out << std::left << std::setw(35) << name << std::right << std::setw(18) << traffic.moved_bytes
        << std::setw(14)
        << 100 * (traffic.moved_bytes - traffic.asked_bytes) / std::max<int64_t>(traffic.moved_bytes, 1)
        << '%' << std::setw(15) << traffic.shared_passes << std::setw(16)
        << traffic.shared_passes - traffic.least_passes << '\n';
  }
  return out.str();
}

}  // namespace fg::emu
