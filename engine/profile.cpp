#include "engine/profile.h"

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <utility>

namespace fg {
namespace {

thread_local KernelCosts* ledger = nullptr;
thread_local double nested_seconds = 0;  // of the kernels that the running one has called

template <class Other>
double bytes_of(const Other&) {
  return 0;
}
double bytes_of(const Tensor& x) {
  return x.defined() ? static_cast<double>(std::min(x.numel(), x.extent()) * size_of(x.dtype())) : 0;
}
double bytes_of(const AttentionInputs& in) { return bytes_of(in.q) + bytes_of(in.k) + bytes_of(in.v); }

// Weights and state are read and written.
template <class Step>
double bytes_of(const std::vector<Update<Step>>& updates) {
  double total = 0;
  for (const Update<Step>& update : updates) total += (3 + 2 * Step::kSlots) * bytes_of(update.weight);
  return total;
}

// The last word of a function's type: "Add", or "Gelu" of Forward<Gelu>.
template <class F>
std::string label_of(const F&) {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const std::string_view type = signature.substr(0, signature.find_first_of(">;]", signature.find("F = ")));
  return text(type.substr(type.rfind(':') + 1), type.find("Backward") != type.npos ? " backward" : "");
}

class Profiled final : public Backend {
 public:
  const Backend* inner = nullptr;

  // clang-format off
  std::string describe() const override { return inner->describe(); }
  void* allocate(int64_t bytes) const override { return inner->allocate(bytes); }
  void release(void* block) const override { inner->release(block); }
  void synchronize() const override { inner->synchronize(); }
  std::function<void()> capture(const std::function<void()>&) const override { return {}; }  // to see each kernel
  void upload(void* to, const void* from, int64_t bytes) const override { run({"upload", 0, double(bytes)}, &Backend::upload, to, from, bytes); }
  void download(void* to, const void* from, int64_t bytes) const override { run({"download", 0, double(bytes)}, &Backend::download, to, from, bytes); }

  void start_sum(Out x) const override { run({"start_sum"}, &Backend::start_sum, x); }
  void finish_sums() const override { run({"finish_sums"}, &Backend::finish_sums); }

  void map(const fn::Map& f, In a, In b, Out out) const override {
    const std::string name = std::visit([](const auto& function) { return label_of(function); }, f);
    run({"map " + name, 0, a.address() == b.address() ? -bytes_of(b) : 0}, &Backend::map, f, a, b, out);
  }
  void gemm(In a, In b, In bias, Out c) const override { run({"gemm", 2.0 * double(c.numel() * a.size(2))}, &Backend::gemm, a, b, bias, c); }
  void attention(const AttentionInputs& in, Tensor* saved, Out y) const override { run({"attention", 4.0 * double(y.numel() * in.k.size(1))}, &Backend::attention, in, saved, y); }
  void attention_backward(const AttentionInputs& in, In saved, In y, In dy, Out dq, Out dk, Out dv) const override {
    run({"attention_backward", 8.0 * double(y.numel() * in.k.size(1))}, &Backend::attention_backward, in, saved, y, dy, dq, dk, dv);
  }
  void random(const fn::Random& f, RandomKey key, In x, Out out) const override { run({"random"}, &Backend::random, f, key, x, out); }
  void sum(In x, Out out) const override { run({"sum"}, &Backend::sum, x, out); }
  void patch_conv(In images, In weight, Out y) const override { run({"patch_conv"}, &Backend::patch_conv, images, weight, y); }
  void scan(In x, In factors, bool reverse, Out y) const override { run({"scan"}, &Backend::scan, x, factors, reverse, y); }
  void gather(In table, In indices, Out out) const override { run({"gather"}, &Backend::gather, table, indices, out); }
  void scatter_add(In values, In indices, Out table) const override { run({"scatter_add"}, &Backend::scatter_add, values, indices, table); }
  void top_k(In x, Out indices) const override { run({"top_k"}, &Backend::top_k, x, indices); }
  void normalize(Norm norm, In x, Out y, Out lengths) const override { run({"normalize"}, &Backend::normalize, norm, x, y, lengths); }
  void normalize_backward(Norm norm, In y, In lengths, In dy, Out dx) const override { run({"normalize_backward"}, &Backend::normalize_backward, norm, y, lengths, dy, dx); }
  void softmax(In x, Out y) const override { run({"softmax"}, &Backend::softmax, x, y); }
  void softmax_backward(In y, In dy, Out dx) const override { run({"softmax_backward"}, &Backend::softmax_backward, y, dy, dx); }
  void layer_norm(In x, In w, In b, double epsilon, Out y, Out stats) const override { run({"layer_norm"}, &Backend::layer_norm, x, w, b, epsilon, y, stats); }
  void layer_norm_backward(In x, In w, In stats, In dy, Out dx, Out dw, Out db) const override { run({"layer_norm_backward"}, &Backend::layer_norm_backward, x, w, stats, dy, dx, dw, db); }
  void focal_loss(In z, In y, In g, Out loss) const override { run({"focal_loss"}, &Backend::focal_loss, z, y, g, loss); }
  void focal_loss_backward(In z, In y, In g, In dloss, Out dz) const override { run({"focal_loss_backward"}, &Backend::focal_loss_backward, z, y, g, dloss, dz); }
  void focal_statistics(In dz, In y, Out totals) const override { run({"focal_statistics"}, &Backend::focal_statistics, dz, y, totals); }
  void focal_ratios(In totals, bool capped, Out ratios) const override { run({"focal_ratios"}, &Backend::focal_ratios, totals, capped, ratios); }
  void l1_loss(In x, In y, In w, Out loss) const override { run({"l1_loss"}, &Backend::l1_loss, x, y, w, loss); }
  void l1_loss_backward(In x, In y, In w, In dloss, Out dx) const override { run({"l1_loss_backward"}, &Backend::l1_loss_backward, x, y, w, dloss, dx); }
  void adam(std::vector<Update<AdamStep>>& updates) const override { run({"adam"}, &Backend::adam, updates); }
  void sgd(std::vector<Update<SgdStep>>& updates) const override { run({"sgd"}, &Backend::sgd, updates); }
  // clang-format on

 private:
  struct Call {
    std::string name;
    double flops = 0, other_bytes = 0;
  };

  template <class Kernel, class... Arguments>
  void run(const Call& call, Kernel kernel, Arguments&... arguments) const {
    const double outer = std::exchange(nested_seconds, 0);
    const auto start = std::chrono::steady_clock::now();
    (inner->*kernel)(arguments...);
    inner->synchronize();
    const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

    KernelCost& cost = (*ledger)[call.name];
    cost.calls += 1;
    cost.seconds += seconds - nested_seconds;
    cost.flops += call.flops;
    cost.bytes += (call.other_bytes + ... + bytes_of(arguments));
    nested_seconds = outer + seconds;
  }
};

}  // namespace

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
    cost.flops > 0 ? out << cost.flops / cost.seconds / 1e9 : out << '-';
    out << std::setw(9) << cost.bytes / cost.seconds / 1e9 << '\n';
    rest -= cost.seconds;
  }
  line("outside kernels", rest) << '\n';
  return out.str();
}

const Backend& profiled(const Backend& inner, Device device) {
  if (ledger == nullptr) return inner;
  thread_local Profiled fronts[4];
  Profiled& front = fronts[static_cast<int>(device)];
  front.inner = &inner;
  return front;
}

}  // namespace fg
