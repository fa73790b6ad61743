// Host memory, which the two CPU devices share.
#include <sys/mman.h>

#include <cstdlib>

#include "engine/backend.h"
#include "engine/cpu/isa.h"
#include "engine/ranks.h"

namespace fg::cpu {
namespace {

class HostBackend final : public Backend {
 public:
  constexpr explicit HostBackend(Device device) : device_(device) {}

  std::string describe() const override {
    if (device_ == Device::reference) return "plain loops, 1 thread";
    return text(name_of(current_isa()), ", ", num_threads(), num_threads() == 1 ? " thread" : " threads");
  }

  // Large blocks ask for huge pages: a GEMM's rows lie 4 KiB apart, one small page each.
  void* allocate(int64_t bytes) const override {
    constexpr int64_t kHugePage = 2 << 20;
    void* block = nullptr;
    if (posix_memalign(&block, bytes >= kHugePage ? kHugePage : kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
    if (bytes >= kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
    return block;
  }

  void release(void* block) const override { std::free(block); }
  void upload(void* to, const void* from, int64_t bytes) const override { std::memcpy(to, from, bytes); }
  void download(void* to, const void* from, int64_t bytes) const override { std::memcpy(to, from, bytes); }
  void synchronize() const override {}
  std::function<void()> capture(const std::function<void()>&) const override { return {}; }
  void start_sum(Tensor& x) const override { ranks::start_sum(x.mutable_address(), x.numel(), x.dtype()); }
  void finish_sums() const override { detail::run_timed("finish_sums", device_, {}, ranks::finish_sums); }

 private:
  Device device_;
};

}  // namespace

const Backend& host_backend(Device device) {
  static constexpr HostBackend kTuned(Device::cpu), kPlain(Device::reference);
  return device == Device::cpu ? kTuned : kPlain;
}

}  // namespace fg::cpu
