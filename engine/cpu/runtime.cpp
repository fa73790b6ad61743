// Host memory, which the two CPU devices share.
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "engine/backend.h"
#include "engine/cpu/isa.h"
#include "engine/ranks.h"

namespace fg {

template <>
std::string Reference::describe() const {
  return "plain loops, 1 thread";
}

template <>
std::string Cpu::describe() const {
  return text(cpu::name_of(cpu::current_isa()), ", ", num_threads(),
              num_threads() == 1 ? " thread" : " threads");
}

// Large blocks ask for huge pages: a GEMM's rows lie 4 KiB apart, one small page each.
template <Device D>
void* BackendOf<D>::allocate(int64_t bytes) const {
  constexpr int64_t kHugePage = 2 << 20;
  void* block = nullptr;
  if (posix_memalign(&block, bytes >= kHugePage ? kHugePage : cpu::kCacheLine, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
  if (bytes >= kHugePage) madvise(block, bytes, MADV_HUGEPAGE);
#endif
  return block;
}

template <Device D>
void BackendOf<D>::release(void* block) const {
  std::free(block);
}

template <Device D>
void BackendOf<D>::upload(void* device, const void* host, int64_t bytes) const {
  std::memcpy(device, host, bytes);
}

template <Device D>
void BackendOf<D>::download(void* host, const void* device, int64_t bytes) const {
  std::memcpy(host, device, bytes);
}

template <Device D>
void BackendOf<D>::synchronize() const {}

template <Device D>
std::function<void()> BackendOf<D>::capture(const std::function<void()>&) const {
  return {};
}

template <Device D>
void BackendOf<D>::start_sum(Out x) const {
  ranks::start_sum(x.mutable_address(), x.numel(), x.dtype());
}

template <Device D>
void BackendOf<D>::finish_sums() const {
  ranks::finish_sums();
}

template class BackendOf<Device::reference>;
template class BackendOf<Device::cpu>;

}  // namespace fg
