#include "engine/storage.h"

#include <unistd.h>

#include <bit>
#include <mutex>
#include <unordered_map>

#include "engine/backend.h"
#include "engine/sanitizer.h"

#ifdef FG_EMU
#include "engine/emu/memory.h"
#endif

namespace fg {
namespace {

thread_local std::vector<std::shared_ptr<Storage>>* kept_storage = nullptr;

struct Cache {
  std::mutex mutex;
  std::unordered_map<int64_t, std::vector<char*>> free_blocks;  // by capacity
  MemoryStats stats;
};

Cache& cache_of(Device device) {
  static auto* const caches = new std::array<Cache, 4>;  // never destroyed: a static tensor may outlive it
  return (*caches)[static_cast<int>(device)];
}

// Eight capacities between two powers of two: near sizes share blocks, and at most an eighth is wasted.
int64_t capacity_for(int64_t bytes) {
  const auto step = static_cast<int64_t>(std::max<uint64_t>(std::bit_floor<uint64_t>(bytes) / 8, 256));
  return std::max<int64_t>((bytes + step - 1) / step, 1) * step;
}

void release_free_blocks(Device device, Cache& cache) {
  for (const auto& [capacity, blocks] : cache.free_blocks) {
    for (char* block : blocks) {
      backend(device).release(block);
      cache.stats.held_bytes -= capacity;
    }
  }
  cache.free_blocks.clear();
}

// The system grants more host memory than it has and kills the process later, so refuse in time.
void* ask_system(Device device, const Cache& cache, int64_t capacity) {
  if (device != Device::cuda && cache.stats.held_bytes + capacity > host_memory_bytes()) return nullptr;
  return backend(device).allocate(capacity);
}

char* take_block(Device device, Cache& cache, int64_t capacity) {
  if (auto& blocks = cache.free_blocks[capacity]; !blocks.empty()) {
    char* block = blocks.back();
    blocks.pop_back();
    return block;
  }
  void* block = ask_system(device, cache, capacity);
  if (block == nullptr) {
    release_free_blocks(device, cache);
    block = ask_system(device, cache, capacity);
  }
  if (block == nullptr) {
    throw Error("out of memory on ", device, ": ", capacity >> 20, " MiB more were needed with ",
                cache.stats.used_bytes >> 20, " MiB in use. Use a smaller model or batch.");
  }
  cache.stats.system_allocations += 1;
  cache.stats.held_bytes += capacity;
  cache.stats.peak_held_bytes = std::max(cache.stats.peak_held_bytes, cache.stats.held_bytes);
  return static_cast<char*>(block);
}

}  // namespace

detail::Storage::Storage(Device device, int64_t bytes) : device_(device), capacity_(capacity_for(bytes)) {
  Cache& cache = cache_of(device);
  const std::lock_guard lock(cache.mutex);
  address_ = take_block(device, cache, capacity_);
  cache.stats.used_bytes += capacity_;

  // A recycled block must not hide a read of memory that was never written, or an overrun.
#ifdef FG_EMU
  if (device == Device::emu) emu::reuse_block(address_, bytes);
#endif
  if (on_host(device)) {
    sanitizer::forbid(address_, capacity_);
    sanitizer::allow(address_, bytes);
  }
}

detail::Storage::~Storage() {
#ifdef FG_EMU
  if (device_ == Device::emu) emu::retire_block(address_);
#endif
  if (on_host(device_)) sanitizer::forbid(address_, capacity_);
  Cache& cache = cache_of(device_);
  const std::lock_guard lock(cache.mutex);
  cache.free_blocks[capacity_].push_back(address_);
  cache.stats.used_bytes -= capacity_;
}

std::shared_ptr<Storage> make_storage(Device device, int64_t bytes) {
  auto storage = std::make_shared<Storage>(device, bytes);
  if (kept_storage != nullptr) kept_storage->push_back(storage);
  return storage;
}

KeepStorage::KeepStorage(std::vector<std::shared_ptr<Storage>>& kept) : Scoped(kept_storage, &kept) {}

MemoryStats memory_stats(Device device) {
  Cache& cache = cache_of(device);
  const std::lock_guard lock(cache.mutex);
  return cache.stats;
}

int64_t host_memory_bytes() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE); }

bool keeps_prepared(const Tensor& x) { return keeping_prepared && !x.storage()->is_exposed(); }

Tensor prepared(const Tensor& x, std::type_index form, const std::function<Tensor()>& prepare) {
  if (!keeps_prepared(x)) return prepare();
  static std::recursive_mutex mutex;  // threads may share a model
  const std::lock_guard lock(mutex);
  std::vector<Storage::Prepared>& known = x.storage()->prepared();
  for (const Storage::Prepared& entry : known) {
    if (entry.form == form && entry.first == x.address() && entry.shape == x.shape() &&
        entry.strides == x.strides()) {
      return entry.value;
    }
  }
  const Tensor value = prepare();
  known.push_back({form, x.address(), x.shape(), x.strides(), value});
  return value;
}

}  // namespace fg
