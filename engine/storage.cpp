#include "engine/storage.h"

#include <unistd.h>

#include <bit>
#include <mutex>

#include "engine/backend.h"
#include "engine/sanitizer.h"

#ifdef FG_EMU
#include "engine/emu/memory.h"
#endif

namespace fg {
namespace {

struct Cache {
  std::mutex mutex;
  FreeBlocks free_blocks;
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

char* take_free_block(FreeBlocks& free_blocks, int64_t capacity) {
  std::vector<char*>& blocks = free_blocks[capacity];
  if (blocks.empty()) return nullptr;
  char* block = blocks.back();
  blocks.pop_back();
  return block;
}

void give_back(Device device, Cache& cache, char* block, int64_t capacity) {
#ifdef FG_EMU
  if (device == Device::emu) emu::retire_block(block);
#endif
  if (on_host(device)) sanitizer::forbid(block, capacity);
  cache.free_blocks[capacity].push_back(block);
}

char* take_block(Device device, Cache& cache, int64_t capacity) {
  if (char* block = take_free_block(cache.free_blocks, capacity)) return block;
  void* block = ask_system(device, cache, capacity);
  if (block == nullptr && !graph_memory) {  // freeing waits for the GPU, which a recording may not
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
  const bool in_graph = graph_memory && graph_memory->device == device;
  if (in_graph) graph_ = graph_memory;
  address_ = in_graph ? take_free_block(graph_memory->free_blocks, capacity_) : nullptr;
  if (address_ == nullptr) address_ = take_block(device, cache, capacity_);
  cache.stats.used_bytes += capacity_;

  // A recycled block must not hide a read of memory that was never written, or an overrun. In a graph,
  // tensors of several sizes take turns in it.
#ifdef FG_EMU
  if (device == Device::emu) emu::reuse_block(address_, in_graph ? capacity_ : bytes);
#endif
  if (on_host(device)) {
    sanitizer::forbid(address_, capacity_);
    sanitizer::allow(address_, bytes);
  }
}

detail::Storage::~Storage() {
  const std::shared_ptr<GraphMemory> graph = graph_.lock();
  Cache& cache = cache_of(device_);
  const std::lock_guard lock(cache.mutex);
  cache.stats.used_bytes -= capacity_;
  if (graph) {
    graph->free_blocks[capacity_].push_back(address_);
  } else {
    give_back(device_, cache, address_, capacity_);
  }
}

GraphMemory::~GraphMemory() {
  Cache& cache = cache_of(device);
  const std::lock_guard lock(cache.mutex);
  for (const auto& [capacity, blocks] : free_blocks) {
    for (char* block : blocks) give_back(device, cache, block, capacity);
  }
}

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
  int64_t kept_bytes = 0;
  for (const Storage::Prepared& entry : known) {
    kept_bytes += entry.value.storage()->capacity();
    if (entry.form == form && entry.first == x.address() && entry.shape == x.shape() &&
        entry.strides == x.strides()) {
      return entry.value;
    }
  }
  const Tensor value = prepare();
  // A layer may use a weight both whole and in parts. But a loop over ever new views must not fill the
  // memory.
  const bool has_room = kept_bytes <= 2 * x.storage()->capacity();
  if (has_room) known.push_back({form, x.address(), x.shape(), x.strides(), value});
  return value;
}

}  // namespace fg
