// What the emulator remembers about memory, a page at a time, from the page's first use on.
// While a launch uses a page, it is open: a cell for each element records the latest accesses.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "engine/emu/memory.h"
#include "engine/emu/streams.h"

namespace fg::emu {

inline constexpr size_t kPageBytes = 1024;

// A flag is a volatile word that the whole block writes to, where volatile data has a word for each thread.
enum class Access { read, volatile_read, write, volatile_write, flag_write, atomic, compare_and_swap };
constexpr bool is_read(Access kind) { return kind <= Access::volatile_read; }

// One access, or 0 for none. From the top: its place in the code (16 bits), its kind (3), whether it is
// settled (1, see races.cpp), and 44 bits for the block's clock and the thread's number in the grid.
using Record = uint64_t;
inline constexpr Record kWhoAndWhen = (Record{1} << 44) - 1, kSettled = Record{1} << 44;
inline Access kind_of(Record record) { return static_cast<Access>(record >> 45 & 7); }

// The places, as return addresses in a hash table.
inline std::array<std::atomic<const void*>, 1 << 16> sites;
inline const void* site_of(Record record) { return sites[record >> 48]; }

// `other` is a second reader or atomic, which is not ordered after the first.
enum Slot { kWrite, kAtomic, kRead, kOther, kSlots };
using Cell = std::array<Record, kSlots>;

// Other cores change a cell only under the page's lock, but we look before we take it.
inline Record peek(const Record& slot) { return __atomic_load_n(&slot, __ATOMIC_RELAXED); }

// A bit for each byte of a page.
struct ByteSet {
  // Calls visit(word, bits) for the bytes of a range.
  template <class Visit>
  void each(size_t offset, size_t bytes, Visit visit) {
    for (const size_t end = offset + bytes; offset < end; offset = (offset | 63) + 1) {
      const size_t count = std::min(end - offset, 64 - offset % 64);
      visit(words[offset / 64], ~uint64_t{0} >> (64 - count) << offset % 64);
    }
  }
  void add(size_t offset, size_t bytes) {
    each(offset, bytes, [](uint64_t& word, uint64_t bits) { word |= bits; });
  }
  bool has_any(size_t offset, size_t bytes) {
    uint64_t found = 0;
    each(offset, bytes, [&](uint64_t word, uint64_t bits) { found |= word & bits; });
    return found != 0;
  }

  std::array<uint64_t, kPageBytes / 64> words{};
};

// The bytes of a page that a step of a stream used, and one of the places where it did.
struct Use {
  std::shared_ptr<const Step> step;
  Access kind;
  const void* site;
  ByteSet bytes;
};

struct Page {
  // The cells of an open page. Each covers 2^shift bytes, and the shift is kept in the address's low bits.
  struct Cells {
    Cell* begin() const { return reinterpret_cast<Cell*>(bits & ~uintptr_t{7}); }
    size_t shift() const { return bits & 7; }
    uintptr_t bits;
  };
  // Records that grow in equal steps, as those of neighbouring threads do.
  struct Run {
    Record first, step;
    size_t count;
  };

  void lock();
  void unlock() { locked.store(false, std::memory_order_release); }

  std::atomic<Cells> cells{};
  std::atomic<bool> locked = false;
  uint8_t packed_shift = 0;
  bool has_settled_words = false;
  uint32_t size = 0;  // of an open page: the bytes that belong to the allocation
  int fill = 0;
  Space space{};
  char* begin = nullptr;
  Allocation* allocation = nullptr;
  Page* next = nullptr;  // of that allocation
  ByteSet written;
  std::vector<Run> packed;  // the cells of a page that the launch has not used for a while
  std::vector<Use> uses;    // by steps that the host may not have waited for
};

inline std::atomic<Page*>* page_table = nullptr;
inline Page* find_page(const void* address) {
  return page_table[(reinterpret_cast<uintptr_t>(address) - arena.begin) / kPageBytes].load(
      std::memory_order_acquire);
}

// A bit for each 4 bytes of the arena, set while no read of them can tell anything new (see races.cpp).
// These bits stay in the processor's cache, where the cells of a large matrix would not.
inline uint8_t* settled_words = nullptr;
inline constexpr size_t kBytesPerSettledByte = 32;
inline std::atomic_ref<uint8_t> settled_byte(const void* address) {
  return std::atomic_ref(
      settled_words[(reinterpret_cast<uintptr_t>(address) - arena.begin) / kBytesPerSettledByte]);
}
inline unsigned settled_bits(const void* address, size_t bytes) {  // for an aligned access of up to 16 bytes
  return ((1U << (bytes + 3) / 4) - 1) << reinterpret_cast<uintptr_t>(address) % kBytesPerSettledByte / 4;
}

[[gnu::noinline]] Page& page_at(const void* address);  // which must lie in an allocation
void delete_pages(Allocation& allocation);

// Calls visit(page, offset, bytes) for each piece of a range that lies in an allocation.
template <class Visit>
void for_each_page(const void* address, size_t bytes, Visit visit) {
  for (const char *at = static_cast<const char*>(address), *end = at + bytes; at < end;) {
    const size_t offset = reinterpret_cast<uintptr_t>(at) % kPageBytes;
    const size_t count = std::min<size_t>(end - at, kPageBytes - offset);
    visit(page_at(at), offset, count);
    at += count;
  }
}

// The pages that one core has opened. Old ones are packed, so a launch over gigabytes needs few cells.
class OpenPages {
 public:
  // With cells of at most 2^shift bytes. The caller holds the page's lock.
  [[gnu::noinline]] void open(Page& page, size_t shift);
  void pack_oldest();
  void close_shared();  // at the end of a block
  void close_global();  // at the end of a launch, once all cores are done

  // An access of the launch that another stream has no order with.
  struct Clash {
    Record record = 0;
    const char* address = nullptr;
    Use earlier{};
  } clash;

 private:
  Cell* take_cells(size_t shift, size_t count);
  void drop_cells(Page& page);
  void record_uses(Page& page);

  std::vector<Page*> shared_, global_;
  std::deque<Page*> recent_;
  std::array<std::vector<Cell*>, 5> spare_;  // by shift
};

// The first use of these bytes that conflicts with `kind` and that the running step, or else the host, has
// not waited for. Null if there is none.
const Use* unordered_use(Page& page, const ByteSet& bytes, Access kind);
void add_use(Page& page, const ByteSet& bytes, Access kind, const void* site);

// "kind: problem" for such a use.
std::string missing_wait(const char* address, Access kind, const Use& earlier);
std::string describe_byte(const void* address);

}  // namespace fg::emu
