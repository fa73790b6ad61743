#include "engine/profile.h"

#include <algorithm>
#include <iomanip>
#include <set>
#include <utility>

#include "engine/dispatch.h"

namespace fg {
namespace {

thread_local KernelCosts* ledger = nullptr;
thread_local double nested_seconds = 0;  // of the kernels that the running one has called

}  // namespace

bool detail::profiling() { return ledger != nullptr; }

void detail::run_timed(const char* name, Device device, std::initializer_list<const Tensor*> arguments,
                       const std::function<void()>& kernel) {
  if (!profiling()) return kernel();
  const double outer_seconds = std::exchange(nested_seconds, 0);
  const auto start = std::chrono::steady_clock::now();
  kernel();
  synchronize(device);
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  KernelCost& cost = (*ledger)[name];
  cost.calls += 1;
  cost.seconds += seconds - nested_seconds;
  nested_seconds = outer_seconds + seconds;
  std::set<const void*> counted;
  for (const Tensor* x : arguments) {
    if (x != nullptr && x->defined() && counted.insert(x->address()).second) cost.bytes += bytes_of(*x);
  }
}

void count_work(const char* kernel, double flops, double bytes) {
  if (!detail::profiling()) return;
  (*ledger)[kernel].flops += flops;
  (*ledger)[kernel].bytes += bytes;
}

double bytes_of(const Tensor& x) {
  return static_cast<double>(std::min(x.numel(), x.extent()) * size_of(x.dtype()));
}

Profile::Profile() : in_use_(ledger, &costs_) {}

std::string Profile::table() const {
  std::vector<std::pair<std::string, KernelCost>> rows(costs_.begin(), costs_.end());
  std::sort(rows.begin(), rows.end(),
            [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
  const double whole = std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  double rest = whole;
  std::ostringstream out;
  const auto line = [&](const std::string& name, double seconds) -> std::ostream& {
    return out << std::left << std::setw(24) << name << std::right << std::setw(11) << 1e3 * seconds
               << std::setw(6) << 100 * seconds / whole << '%';
  };
  out << std::fixed << std::setprecision(1)
      << "\nkernel                           ms  share     calls  GFLOP/s     GB/s\n";
  for (const auto& [name, cost] : rows) {
    line(name, cost.seconds) << std::setw(10) << cost.calls << std::setw(9);
    if (cost.flops > 0) {
      out << cost.flops / cost.seconds / 1e9;
    } else {
      out << '-';
    }
    out << std::setw(9) << cost.bytes / cost.seconds / 1e9 << '\n';
    rest -= cost.seconds;
  }
  line("outside kernels", rest) << '\n';
  return out.str();
}

}  // namespace fg
