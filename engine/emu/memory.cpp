#include "engine/emu/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "engine/emu/include/emu/launch.h"
#include "engine/emu/shadow.h"
#include "engine/error.h"

namespace fg::emu {
namespace {

constexpr size_t kGap = 64 << 10;  // the least room around an allocation, and a whole number of pages
constexpr size_t kLazyBytes =
    256 << 20;  // a larger allocation is not filled, so it costs only what is touched

struct Heap {
  Heap() {
    for (size_t bytes = size_t{1} << 38; arena.bytes == 0; bytes /= 2) {
      if (bytes < kLazyBytes) report("cannot reserve addresses for device memory. Raise `ulimit -v`.");
      const size_t table_bytes = bytes / kPageBytes * sizeof(void*);
      cursor = static_cast<char*>(reserve_addresses(bytes + table_bytes + bytes / kBytesPerSettledByte));
      if (cursor == nullptr) continue;
      page_table = reinterpret_cast<std::atomic<Page*>*>(cursor + bytes);
      settled_words = reinterpret_cast<uint8_t*>(cursor + bytes + table_bytes);
      arena = {reinterpret_cast<uintptr_t>(cursor), bytes};
    }
  }

  std::mutex mutex;
  std::map<const char*, Allocation> allocations;  // freed ones too, for the reports
  std::map<const char*, size_t> registered;
  char* cursor = nullptr;
  size_t used_bytes = 0, total_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE);
};

Heap& heap() {
  static auto* const one = new Heap;  // never destroyed: a static object may hold device memory
  return *one;
}

size_t whole_gaps(size_t bytes) { return (bytes + kGap - 1) / kGap * kGap; }

// The next room for `bytes` with as much again free on either side, going round the arena at most once.
char* find_room(Heap& heap, size_t bytes) {
  const size_t margin = std::min(whole_gaps(bytes), arena.bytes / 256) + kGap,
               span = whole_gaps(bytes) + 2 * margin;
  for (int laps = 0; laps < 2;) {
    const auto next = heap.allocations.lower_bound(heap.cursor);
    if (!arena.holds(heap.cursor + span)) {
      heap.cursor = reinterpret_cast<char*>(arena.begin);
      ++laps;
    } else if (next == heap.allocations.end() || next->first >= heap.cursor + span) {
      heap.cursor += span;
      return heap.cursor - span + margin;
    } else if (next->second.freed && next->second.capacity == 0) {
      heap.allocations.erase(next);
    } else {
      heap.cursor = next->second.begin + whole_gaps(next->second.capacity) + kGap;
    }
  }
  return nullptr;
}

cudaError_t allocate_for(void** block, size_t bytes, Space space) {
  if (block == nullptr) return __emu::set_error(cudaErrorInvalidValue);
  *block = nullptr;
  if (bytes == 0) return cudaSuccess;
  Allocation* allocation = allocate(bytes, space);
  if (allocation == nullptr) return __emu::set_error(cudaErrorMemoryAllocation);
  allocation->made = CallSite::here();
  *block = allocation->begin;
  return cudaSuccess;
}

cudaError_t release(const char* call, void* block, bool pinned) {
  if (block == nullptr) return cudaSuccess;
  const std::lock_guard device_lock(device_mutex());
  wait_for_device();
  Allocation* allocation = nearest_allocation(block);
  if (allocation == nullptr) {
    return refuse(cudaErrorInvalidValue,
                  text(call, ": host pointer: the runtime did not allocate this memory"));
  }
  if (allocation->begin != block || allocation->name != nullptr ||
      (allocation->space == Space::pinned) != pinned) {
    return refuse(cudaErrorInvalidValue,
                  text(call, ": invalid free: this is byte ", static_cast<char*>(block) - allocation->begin,
                       " of ", allocation->describe()));
  }
  if (allocation->capacity == 0) {
    return refuse(cudaErrorInvalidValue, text(call, ": double free: of ", allocation->describe()));
  }
  delete_pages(*allocation);
  madvise(block, whole_gaps(allocation->capacity), MADV_DONTNEED);
  const std::lock_guard lock(heap().mutex);
  heap().used_bytes -= allocation->capacity;
  allocation->capacity = 0;
  allocation->freed = true;
  allocation->released = CallSite::here();
  return cudaSuccess;
}

}  // namespace

std::string Allocation::describe() const {
  constexpr std::array kSpaces = {"host", "pinned", "managed", "device", "constant", "shared"};
  std::string out = text(size, " bytes of ", kSpaces[static_cast<int>(space)], " memory");
  if (name != nullptr) return text(name, " (", out, ')');
  if (in_library) return "a tensor's " + out;
  return text(out, " allocated at ", made.line(), freed ? " and freed at " + released.line() : "");
}

void* reserve_addresses(size_t bytes) {
  void* memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  madvise(memory, bytes, MADV_DONTDUMP);
  return memory;
}

Allocation* allocate(size_t bytes, Space space, const char* name) {
  const std::lock_guard lock(heap().mutex);
  char* begin = bytes <= heap().total_bytes - heap().used_bytes ? find_room(heap(), bytes) : nullptr;
  if (begin == nullptr) return nullptr;
  heap().used_bytes += bytes;

  // All bits set is a NaN in every floating-point type. The host may fill managed memory unseen, as with
  // fread, so that starts with a rarer byte.
  int fill = space == Space::managed ? 0xFB : 0xFF;
  if (bytes > kLazyBytes) fill = space == Space::managed ? -1 : 0;
  if (space == Space::pinned) fill = -1;
  if (fill > 0 && space != Space::shared) std::memset(begin, fill, bytes);
  return &(heap().allocations[begin] = {begin, bytes, bytes, space, fill, false, name, {}, {}});
}

Allocation* nearest_allocation(const void* address) {
  if (!arena.holds(address)) return nullptr;
  const std::lock_guard lock(heap().mutex);
  const char* at = static_cast<const char*>(address);
  auto& allocations = heap().allocations;
  if (allocations.empty()) return nullptr;
  const auto after = allocations.upper_bound(at);
  if (after == allocations.begin()) return &after->second;
  Allocation& before = std::prev(after)->second;
  const bool is_nearer = after == allocations.end() || at - (before.begin + before.size) < after->first - at;
  return is_nearer ? &before : &after->second;
}

bool is_registered(const void* host, size_t bytes) {
  const std::lock_guard lock(heap().mutex);
  const auto after = heap().registered.upper_bound(static_cast<const char*>(host));
  if (after == heap().registered.begin()) return false;
  return static_cast<const char*>(host) + bytes <= std::prev(after)->first + std::prev(after)->second;
}

std::vector<Allocation*> live_allocations() {
  const std::lock_guard lock(heap().mutex);
  std::vector<Allocation*> live;
  if (!heap().registered.empty()) return live;
  for (auto& [_, allocation] : heap().allocations) {
    if (!allocation.freed && allocation.space != Space::shared) live.push_back(&allocation);
  }
  return live;
}

size_t used_bytes() {
  const std::lock_guard lock(heap().mutex);
  return heap().used_bytes;
}

std::string bounds_problem(const void* address, size_t bytes, const char* access) {
  const Allocation* allocation = nearest_allocation(address);
  if (allocation == nullptr) {
    if (is_registered(address, bytes)) return {};
    if (reinterpret_cast<uintptr_t>(address) < kLazyBytes / 64) {
      return text("out of bounds: ", access, " of ", bytes, " bytes through a null pointer");
    }
    return text("host pointer: ", access, " of ", bytes, " bytes at ", address,
                ", which is host memory or an invalid address. Copy the data to the device first.");
  }
  const ptrdiff_t offset = static_cast<const char*>(address) - allocation->begin;
  const bool inside =
      offset >= 0 && bytes <= allocation->size && static_cast<size_t>(offset) <= allocation->size - bytes;
  if (inside && !allocation->freed) return {};
  return text(inside ? "use after free: " : "out of bounds: ", access, " of ", bytes, " bytes at byte ",
              offset, " of ", allocation->describe());
}

void reuse_block(void* block, size_t bytes) {
  const std::lock_guard lock(device_mutex());
  Allocation& allocation = *nearest_allocation(block);
  allocation.size = bytes;
  allocation.freed = false;
  allocation.fill = 0xFF;
  std::memset(block, allocation.fill, bytes);
  for_each_page(block, bytes, [](Page& page, size_t, size_t) { page.written = {}; });
}

void retire_block(void* block) { nearest_allocation(block)->freed = true; }

}  // namespace fg::emu

namespace __emu {
using namespace fg::emu;

Space space_of(const void* address) {
  if (const Allocation* allocation = nearest_allocation(address)) return allocation->space;
  return is_registered(address, 1) ? Space::pinned : Space::host;
}

void* device_variable(const void* initial, size_t bytes, const char* name, Space space) {
  Allocation* allocation = allocate(bytes, space, name);
  if (allocation == nullptr) report(fg::text("out of memory for the variable ", name));
  allocation->fill = -1;
  return std::memcpy(allocation->begin, initial, bytes);
}

}  // namespace __emu

inline namespace __emu_api {
using __emu::Space;

cudaError_t cudaMalloc(void** block, size_t bytes) {
  return fg::emu::allocate_for(block, bytes, Space::device);
}
cudaError_t cudaMallocHost(void** block, size_t bytes) {
  return fg::emu::allocate_for(block, bytes, Space::pinned);
}
cudaError_t cudaMallocManaged(void** block, size_t bytes, unsigned) {
  return fg::emu::allocate_for(block, bytes, Space::managed);
}

cudaError_t cudaFree(void* block) { return fg::emu::release("cudaFree", block, /*pinned=*/false); }
cudaError_t cudaFreeHost(void* block) { return fg::emu::release("cudaFreeHost", block, /*pinned=*/true); }

cudaError_t cudaHostRegister(void* block, size_t bytes, unsigned) {
  const std::lock_guard lock(fg::emu::heap().mutex);
  fg::emu::heap().registered[static_cast<const char*>(block)] = bytes;
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* block) {
  const std::lock_guard lock(fg::emu::heap().mutex);
  const bool known = fg::emu::heap().registered.erase(static_cast<const char*>(block)) != 0;
  return __emu::set_error(known ? cudaSuccess : cudaErrorInvalidValue);
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *total = fg::emu::heap().total_bytes;
  *free = *total - fg::emu::used_bytes();
  return cudaSuccess;
}

}  // namespace __emu_api
