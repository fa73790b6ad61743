// Code that emucc compiled calls these before each access to memory.
#include <link.h>

#include <bit>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "engine/emu/scheduler.h"
#include "engine/error.h"

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming): the linker's and the compilers'
// names The references that stand for __device__ variables.
extern "C" [[gnu::weak]] const char __start_emu_references[], __stop_emu_references[];

namespace fg::emu {
namespace {

const char* name_of(Access kind) {
  return is_read(kind) ? "read" : kind < Access::atomic ? "write" : "atomic update";
}

// ---- The host's accesses to the arena

[[noreturn]] void fail_on_host(const std::string& problem) {
  in_library = false;  // the compiler does not expect a hook to throw
  report(text(CallSite::here().line(), ": host code: ", problem));
}

[[gnu::noinline]] void check_host_access(const char* address, size_t bytes, Access kind, const void* site) {
  const Page* known = find_page(address);
  const Allocation* allocation = known != nullptr ? known->allocation : nearest_allocation(address);
  if (allocation == nullptr || bytes == 0) return;
  if (allocation->space > Space::managed) {
    fail_on_host(text("device pointer: it cannot ", is_read(kind) ? "read " : "write ",
                      describe_byte(address), ". Copy it with cudaMemcpy."));
  }
  if (allocation->freed || address < allocation->begin ||
      address + bytes > allocation->begin + allocation->size) {
    fail_on_host(bounds_problem(address, bytes, name_of(kind)));
  }
  for_each_page(address, bytes, [&](Page& page, size_t offset, size_t count) {
    if (!is_read(kind)) page.written.add(offset, count);
    if (page.uses.empty() || (kind != Access::read && kind != Access::write)) return;
    const std::lock_guard lock(device_mutex());
    ByteSet used;
    used.add(offset, count);
    const Use* earlier = unordered_use(page, used, kind);
    if (earlier == nullptr) return;
    if (in_library) fail_on_host(missing_wait(address, kind, *earlier));
    report_and_go_on(site, nullptr, [&] {
      return text(source_line(site), ": host code: ", missing_wait(address, kind, *earlier));
    });
  });
}

void check_host_free(const void* block) {
  if (!arena.holds(block)) return;
  fail_on_host(text("invalid free: ", describe_byte(block), " needs cudaFree, or cudaFreeHost if pinned"));
}

// ---- A kernel's accesses outside the arena and its stack

// Whether it is a constant of the program, such as a string, or a thread_local of ours, such as threadIdx.
bool is_constant(const char* address) {
  thread_local std::array<std::pair<const char*, size_t>, 8> found;  // the latest answers
  for (const auto& [begin, bytes] : found) {
    if (static_cast<size_t>(address - begin) < bytes) return true;
  }
  const auto search = [](dl_phdr_info* binary, size_t, void* wanted) {
    for (int i = 0; i < binary->dlpi_phnum; ++i) {
      const auto& part = binary->dlpi_phdr[i];
      const bool fixed =
          part.p_type == PT_GNU_RELRO || (part.p_type == PT_LOAD && (part.p_flags & PF_W) == 0);
      const char* begin = fixed ? reinterpret_cast<char*>(binary->dlpi_addr + part.p_vaddr)
                                : static_cast<char*>(part.p_type == PT_TLS ? binary->dlpi_tls_data : nullptr);
      if (begin == nullptr || static_cast<size_t>(static_cast<char*>(wanted) - begin) >= part.p_memsz) {
        continue;
      }
      std::rotate(found.begin(), found.end() - 1, found.end());
      found[0] = {begin, part.p_memsz};
      return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(search, const_cast<char*>(address)) != 0;
}

[[gnu::noinline]] void check_outside(Worker& worker, const char* address, size_t bytes, Access kind,
                                     const void* site) {
  if ((address >= __start_emu_references && address < __stop_emu_references) || is_constant(address)) return;
  const std::string problem = bounds_problem(address, bytes, name_of(kind));
  if (!problem.empty()) worker.fail(site, problem);
}

// ---- A kernel's accesses to the arena

// Static shared memory counts from the first use of each variable.
void count_shared(Worker& worker, const Allocation& variable, const void* site) {
  auto& in_use = worker.shared_in_use;
  if (&variable == worker.dynamic_shared || std::count(in_use.begin(), in_use.end(), &variable) != 0) return;
  in_use.push_back(&variable);
  size_t bytes = 0;
  for (const Allocation* one : in_use) bytes += one->size;
  if (bytes <= __emu::kSharedBytes && bytes + grid->launch.shared_bytes <= grid->shared_limit) return;
  worker.fail(site, text("launch limit: it has ", bytes, " static and ", grid->launch.shared_bytes,
                         " dynamic bytes of shared memory, and a block has 48 KiB"));
}

// Checks the bounds, and gives the page cells that are fine enough for this piece of an access.
[[gnu::noinline]] Page& open_page(Worker& worker, const char* address, size_t bytes, Access kind,
                                  const void* site) {
  const Page* known = find_page(address);
  const Allocation* allocation = known != nullptr ? known->allocation : nearest_allocation(address);
  if (allocation == nullptr || allocation->freed || address < allocation->begin ||
      address + bytes > allocation->begin + allocation->size) {
    worker.fail(site, bounds_problem(address, bytes, name_of(kind)));
  }
  if (allocation->space == Space::shared) count_shared(worker, *allocation, site);
  Page& page = page_at(address);
  const std::lock_guard lock(page);
  worker.pages.open(page, std::countr_zero(reinterpret_cast<uintptr_t>(address) | bytes | 16));
  return page;
}

// A read is suspect if none of its bytes was written, so a struct with padding or unset members may be
// copied. Where writes can go unseen, the whole page must also be as it began.
[[gnu::noinline]] void check_written(Worker& worker, Page& page, const char* address, size_t bytes,
                                     const void* site) {
  const auto is_fill = [&](uint8_t byte) { return byte == page.fill; };
  if (page.written.has_any(address - page.begin, bytes) || !std::all_of(address, address + bytes, is_fill)) {
    return;
  }
  const Space space = page.space;
  const bool unsure = space != Space::shared && (skipped_checks || (space == Space::managed && bytes < 4));
  if (grid->has_suspect || (unsure && !std::all_of(page.begin, page.begin + page.size, is_fill))) return;
  const std::lock_guard lock(grid->mutex);
  if (grid->has_suspect) return;
  grid->suspect = {worker.first_id + worker.thread->index, site, address, std::chrono::steady_clock::now()};
  grid->has_suspect = true;
}

// For bytes within one page. `needs_value` is false if they need not have been written.
template <bool kIsRead>
void check_piece(Worker& worker, const char* address, size_t bytes, Access kind, const void* site,
                 bool needs_value) {
  Page* page = find_page(address);
  const size_t offset = reinterpret_cast<uintptr_t>(address) % kPageBytes;
  Page::Cells cells = page != nullptr ? page->cells.load(std::memory_order_acquire) : Page::Cells{};
  while (cells.bits == 0 || offset + bytes > page->size ||
         ((offset | bytes) & ((1 << cells.shift()) - 1)) != 0) {
    page = &open_page(worker, address, bytes, kind, site);
    cells = page->cells;
  }
  if (needs_value && static_cast<uint8_t>(*address) == page->fill) {
    check_written(worker, *page, address, bytes, site);
  }
  if (!kIsRead && page->space == Space::constant) {
    worker.fail(site, "write to constant memory: kernels only read it");
  }
  for (size_t done = 0; done < bytes; done += size_t{1} << cells.shift()) {
    worker.races.observe(worker, *page, address + done, kind, site);
  }
}

[[gnu::noinline]] void check_pieces(Worker& worker, const char* address, size_t bytes, Access kind,
                                    const void* site) {
  const std::string problem = bounds_problem(address, bytes, name_of(kind));
  if (!problem.empty()) worker.fail(site, problem);
  for_each_page(address, bytes, [&](Page& page, size_t offset, size_t count) {
    if (is_read(kind)) {
      return check_piece<true>(worker, page.begin + offset, count, kind, site, count == kPageBytes);
    }
    check_piece<false>(worker, page.begin + offset, count, kind, site, false);
  });
}

template <bool kIsRead>
[[gnu::noinline, gnu::flatten]] void check_in_arena(Worker& worker, const char* address, size_t bytes,
                                                    Access kind, const void* site, bool needs_value) {
  if (!kIsRead) worker.races.finish_stores(worker);
  if (kind <= Access::flag_write && !kIsRead) ++worker.writes;
  worker.count_work();
  if (reinterpret_cast<uintptr_t>(address) % kPageBytes + bytes <= kPageBytes) {
    check_piece<kIsRead>(worker, address, bytes, kind, site, needs_value);
  } else {
    check_pieces(worker, address, bytes, kind, site);
  }
  if (worker.profiled) {
    worker.traffic.note_access(worker.thread->index, site, !kIsRead, page_at(address).space, address, bytes);
  }
}

template <bool kIsRead>
[[gnu::always_inline]] inline void check(const void* at, size_t bytes, Access kind, const void* site,
                                         bool needs_value = kIsRead) {
  const char* address = static_cast<const char*>(at);
  Worker* worker = checking;
  if (!arena.holds(address)) {
    if (worker != nullptr && !worker->is_own_stack(address)) {
      check_outside(*worker, address, bytes, kind, site);
    }
  } else if (worker != nullptr) {
    if (kIsRead && worker->until_checkpoint > 1 && !worker->profiled &&
        worker->races.needs_no_record(address, bytes)) {
      --worker->until_checkpoint;
      return;
    }
    check_in_arena<kIsRead>(*worker, address, bytes, kind, site, needs_value);
  } else if (running == nullptr) {
    check_host_access(address, bytes, kind, site);
  }
}

// ---- Volatile and atomic accesses, through which threads wait for each other

// A thread that finds nothing new at one place is spinning, and another must run to end that.
void poll(Worker& worker, const void* address, const void* site) {
  Thread& thread = *worker.thread;
  const bool again = std::exchange(thread.last_poll, address) == address && thread.site == site;
  thread.site = site;
  if (again || ++thread.polls % 256 == 0) worker.yield(again);
}

// Threads take turns between volatile reads and writes. So the lanes of a warp run in step, as on old GPUs,
// and code that relies on that gets its result along with its report.
void volatile_read(const void* address, size_t bytes, const void* site) {
  const bool signals = running != nullptr && !running->is_own_stack(address);
  if (signals && running->thread->last_poll == nullptr) running->yield(/*spinning=*/false);
  if (signals) poll(*running, address, site);
  check<true>(address, bytes, Access::volatile_read, site);
  if (signals) running->races.watch(address);
}

void volatile_write(const void* address, size_t bytes, const void* site) {
  Access kind = Access::volatile_write;
  if (running != nullptr && !running->is_own_stack(address)) {
    running->yield(/*spinning=*/false);
    kind = running->races.classify_volatile_write(address, site);
    running->races.release(address);
    running->thread->last_poll = nullptr;
    ++running->writes;
  }
  check<false>(address, bytes, kind, site);
}

template <class Visit>
uint64_t as_integer(void* address, size_t bytes, Visit visit) {
  if (bytes == 8) return visit(static_cast<uint64_t*>(address));
  if (bytes == 4) return visit(static_cast<uint32_t*>(address));
  return bytes == 2 ? visit(static_cast<uint16_t*>(address)) : visit(static_cast<uint8_t*>(address));
}

// What UBSan passes to its handlers.
struct TypeInfo {
  uint16_t kind, bits;  // twice the logarithm of an integer's width, plus one if it is signed
  char name[1];
};
struct CheckInfo {
  const char* file;
  uint32_t line, column;
  const TypeInfo* type;
  union {
    uint8_t log_alignment;
    const TypeInfo* index_type;
  };
};

void fail_misaligned(const void* address, size_t alignment, const char* what, const void* site) {
  if (running == nullptr || !arena.holds(address)) return;
  running->fail(site, text("misaligned access: ", what, " must lie at a multiple of ", alignment,
                           " bytes, but is at ", describe_byte(address)));
}

}  // namespace
}  // namespace fg::emu

#define SITE __builtin_return_address(0)

namespace __emu {
using namespace fg::emu;

void fence(bool whole_device) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  running->races.fence(whole_device);
}

uint64_t begin_atomic(void* address, size_t bytes, Atomic kind) {
  if (reinterpret_cast<uintptr_t>(address) % bytes != 0) {
    fail_misaligned(address, bytes, "an atomic's value", SITE);
  }
  if (running != nullptr && running->is_own_stack(address)) {
    running->fail(SITE,
                  "invalid access: an atomic works on global or shared memory, not on a local variable");
  }
  const Access access = kind == Atomic::compare_and_swap ? Access::compare_and_swap : Access::atomic;
  check<false>(address, bytes, access, SITE, /*needs_value=*/kind != Atomic::exchange);
  return as_integer(address, bytes, [](auto* word) { return __atomic_load_n(word, __ATOMIC_SEQ_CST); });
}

uint64_t commit_atomic(void* address, size_t bytes, uint64_t expected, uint64_t desired) {
  if (running != nullptr && desired != expected) running->races.release(address);
  const uint64_t found = as_integer(address, bytes, [&](auto* word) {
    return desired == expected ? expected : __sync_val_compare_and_swap(word, expected, desired);
  });
  if (running == nullptr || found != expected) return found;
  running->races.watch(address);
  if (desired == expected) {
    poll(*running, address, SITE);
  } else {
    running->thread->last_poll = nullptr;
    ++running->writes;
  }
  return found;
}

void count_branch(bool taken) { running->traffic.note_branch(running->thread->index, SITE, taken); }

extern "C" {

#define HOOKS_OF_SIZE(prefix, n)                                                          \
  void prefix##read##n(void* address) { check<true>(address, n, Access::read, SITE); }    \
  void prefix##write##n(void* address) { check<false>(address, n, Access::write, SITE); } \
  void prefix##volatile_read##n(void* address) { volatile_read(address, n, SITE); }       \
  void prefix##volatile_write##n(void* address) { volatile_write(address, n, SITE); }
#define HOOKS(prefix)      \
  HOOKS_OF_SIZE(prefix, 1) \
  HOOKS_OF_SIZE(prefix, 2) HOOKS_OF_SIZE(prefix, 4) HOOKS_OF_SIZE(prefix, 8) HOOKS_OF_SIZE(prefix, 16)
HOOKS(__emu_)
HOOKS(__emu_unaligned_)

void __emu_read_range(void* address, size_t bytes) { check<true>(address, bytes, Access::read, SITE); }
void __emu_write_range(void* address, size_t bytes) { check<false>(address, bytes, Access::write, SITE); }

void* __emu_memmove(void* to, const void* from, size_t bytes) {
  if (bytes == 0) return to;
  check<true>(from, bytes, Access::read, SITE);
  check<false>(to, bytes, Access::write, SITE);
  return std::memmove(to, from, bytes);
}

void* __emu_memset(void* to, int value, size_t bytes) {
  if (bytes != 0) check<false>(to, bytes, Access::write, SITE);
  return std::memset(to, value, bytes);
}

int __emu_memcmp(const void* a, const void* b, size_t bytes) {
  for (const void* side : {a, b}) {
    if (bytes != 0) check<true>(side, bytes, Access::read, SITE);
  }
  return std::memcmp(a, b, bytes);
}

// The file may be shorter than what was asked for, so it checks the bytes that came.
size_t __emu_fread(void* to, size_t size, size_t count, FILE* file) {
  count = std::fread(to, size, count, file);
  check<false>(to, size * count, Access::write, SITE);
  return count;
}

size_t __emu_fwrite(const void* from, size_t size, size_t count, FILE* file) {
  check<true>(from, size * count, Access::read, SITE);
  return std::fwrite(from, size, count, file);
}

void __emu_free(void* block) {
  check_host_free(block);
  std::free(block);
}

void __emu_delete_array(void* block) {
  if (space_of(block) != Space::managed) {
    check_host_free(block);  // a program's own operator may take that
  }
  operator delete[](block);
}

// UBSan comes here for a bad alignment, and for an access past a variable whose size the compiler knows.
void __emu_type_mismatch_v1(const CheckInfo* info, const void* address) {
  const size_t alignment = size_t{1} << info->log_alignment;
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0) {
    fail_misaligned(address, alignment, info->type->name, SITE);
  } else if (running != nullptr && running->is_own_stack(address)) {
    running->fail(SITE, fg::text("out of bounds: this ", info->type->name, " lies past a local variable"));
  }
}

void __emu_builtin_unreachable(const void*) { fail("trap", "it reached __builtin_unreachable()"); }

void __emu_check_alignment(const void* address, size_t alignment) {
  if (reinterpret_cast<uintptr_t>(address) % alignment != 0) {
    fail_misaligned(address, alignment, "a vector", SITE);
  }
}

void __emu_out_of_bounds(const CheckInfo* info, int64_t index) {
  if (running == nullptr) return;
  if (info->index_type->bits == 2 * 5 + 1) index = static_cast<int32_t>(index);
  running->fail(SITE, fg::text("out of bounds: index ", index, " of an array of type ", info->type->name));
}

// The rest only does what ThreadSanitizer's runtime would, for host code that uses std::atomic or virtual
// functions.
void __emu_init() {}
void __emu_vptr_update(void**, void*) {}
void __emu_vptr_read(void**) {}
void __emu_ignore_thread_begin() {}
void __emu_ignore_thread_end() {}
void __emu_atomic_thread_fence(int) { std::atomic_thread_fence(std::memory_order_seq_cst); }
void __emu_atomic_signal_fence(int) {}

#define ATOMIC_UPDATE(n, name, builtin)                                      \
  uint##n##_t __emu_atomic##n##_##name(uint##n##_t* at, uint##n##_t value) { \
    return builtin(at, value, __ATOMIC_SEQ_CST);                             \
  }
#define ATOMIC_EXCHANGE(n, strength)                                                                        \
  int __emu_atomic##n##_compare_exchange_##strength(uint##n##_t* at, uint##n##_t* old, uint##n##_t value) { \
    return __atomic_compare_exchange_n(at, old, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);          \
  }
#define ATOMICS(n)                                                                                          \
  uint##n##_t __emu_atomic##n##_load(uint##n##_t* at) { return __atomic_load_n(at, __ATOMIC_SEQ_CST); }     \
  void __emu_atomic##n##_store(uint##n##_t* at, uint##n##_t value) {                                        \
    __atomic_store_n(at, value, __ATOMIC_SEQ_CST);                                                          \
  }                                                                                                         \
  uint##n##_t __emu_atomic##n##_compare_exchange_val(uint##n##_t* at, uint##n##_t old, uint##n##_t value) { \
    return __sync_val_compare_and_swap(at, old, value);                                                     \
  }                                                                                                         \
  ATOMIC_EXCHANGE(n, strong)                                                                                \
  ATOMIC_EXCHANGE(n, weak)                                                                                  \
  ATOMIC_UPDATE(n, exchange, __atomic_exchange_n)                                                           \
  ATOMIC_UPDATE(n, fetch_add, __atomic_fetch_add)                                                           \
  ATOMIC_UPDATE(n, fetch_sub, __atomic_fetch_sub)                                                           \
  ATOMIC_UPDATE(n, fetch_and, __atomic_fetch_and)                                                           \
  ATOMIC_UPDATE(n, fetch_or, __atomic_fetch_or)                                                             \
  ATOMIC_UPDATE(n, fetch_xor, __atomic_fetch_xor) ATOMIC_UPDATE(n, fetch_nand, __atomic_fetch_nand)
ATOMICS(8)
ATOMICS(16)
ATOMICS(32)
ATOMICS(64)

}  // extern "C"
}  // namespace __emu

#undef SITE
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
