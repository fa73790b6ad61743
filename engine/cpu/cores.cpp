// How many cores this process may really use.
#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>

#include "engine/cpu/thread_pool.h"

namespace fg::cpu {

double cpu_quota(const std::string& root, std::string group) {
  double least = INFINITY;
  while (true) {
    // Microseconds of work in each period. Version 2 of cgroups has one file, and version 1 has two.
    // Without a quota they hold "max" and -1.
    double work = 0, period = 0;
    if (!(std::ifstream(root + group + "/cpu.max") >> work >> period)) {
      std::ifstream(root + "/cpu" + group + "/cpu.cfs_quota_us") >> work;
      std::ifstream(root + "/cpu" + group + "/cpu.cfs_period_us") >> period;
    }
    if (work > 0 && period > 0) least = std::min(least, work / period);
    if (group.find('/') == std::string::npos) return least;
    group.erase(group.rfind('/'));
  }
}

int usable_cores() {
  double cores = std::thread::hardware_concurrency();
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  std::ifstream groups("/proc/self/cgroup");  // lines of NUMBER:CONTROLLERS:GROUP
  for (std::string line; std::getline(groups, line);) {
    cores = std::min(cores, std::ceil(cpu_quota("/sys/fs/cgroup", line.substr(line.find(":/") + 1))));
  }
#endif
  return std::max(static_cast<int>(cores), 1);
}

}  // namespace fg::cpu
