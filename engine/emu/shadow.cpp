#include "engine/emu/shadow.h"

#include <cstring>
#include <thread>
#include <utility>

#include "engine/error.h"

namespace fg::emu {
namespace {

constexpr size_t kRecentPages = 1024;  // for each core; their cells take 8 MiB

size_t cell_count(const Page& page, size_t shift) { return (page.size + (size_t{1} << shift) - 1) >> shift; }

// Nothing if the records are too irregular to gain by it.
std::vector<Page::Run> pack(const Cell* cells, size_t count) {
  std::vector<Page::Run> runs;
  for (int slot = 0; slot < kSlots; ++slot) {
    for (size_t i = 0, end = 0; i < count; i = end) {
      const Record step = i + 1 < count ? cells[i + 1][slot] - cells[i][slot] : 0;
      for (end = i + 1; end < count && cells[end][slot] - cells[end - 1][slot] == step;) ++end;
      runs.push_back({cells[i][slot], step, end - i});
      if (runs.size() > count / 4) return {};
    }
  }
  return runs;
}

void unpack(const std::vector<Page::Run>& runs, Cell* cells, size_t count) {
  size_t at = 0;
  for (const Page::Run& run : runs) {
    for (size_t k = 0; k < run.count; ++k, ++at) cells[at % count][at / count] = run.first + k * run.step;
  }
}

}  // namespace

void Page::lock() {
  for (int tries = 0; locked.exchange(true, std::memory_order_acquire); ++tries) {
    if (tries > 100) std::this_thread::yield();
  }
}

Page& page_at(const void* address) {
  Page* found = find_page(address);
  if (found != nullptr) return *found;
  auto page = std::make_unique<Page>();
  const size_t index = (reinterpret_cast<uintptr_t>(address) - arena.begin) / kPageBytes;
  page->begin = reinterpret_cast<char*>(arena.begin + index * kPageBytes);
  page->allocation = nearest_allocation(address);
  page->space = page->allocation->space;
  if (!page_table[index].compare_exchange_strong(found, page.get())) return *found;
  page->next = __atomic_exchange_n(&page->allocation->pages, page.get(), __ATOMIC_ACQ_REL);
  return *page.release();
}

void delete_pages(Allocation& allocation) {
  while (const Page* page = allocation.pages) {
    allocation.pages = page->next;
    page_table[(reinterpret_cast<uintptr_t>(page->begin) - arena.begin) / kPageBytes] = nullptr;
    delete page;
  }
}

// Another core may still be reading cells that were dropped, so they keep their size and stay allocated.
Cell* OpenPages::take_cells(size_t shift, size_t count) {
  if (spare_[shift].empty()) spare_[shift].push_back(new Cell[kPageBytes >> shift]);
  Cell* cells = spare_[shift].back();
  spare_[shift].pop_back();
  std::memset(cells, 0, count * sizeof(Cell));
  return cells;
}

void OpenPages::drop_cells(Page& page) {
  const Page::Cells cells = page.cells;
  page.cells.store({}, std::memory_order_release);
  if (cells.bits != 0) spare_[cells.shift()].push_back(cells.begin());
}

void OpenPages::open(Page& page, size_t shift) {
  const auto install = [&](Cell* cells, size_t shift) {
    drop_cells(page);
    page.cells.store({reinterpret_cast<uintptr_t>(cells) | shift}, std::memory_order_release);
  };
  if (!page.packed.empty()) {
    const size_t count = cell_count(page, page.packed_shift);
    Cell* cells = take_cells(page.packed_shift, count);
    unpack(std::exchange(page.packed, {}), cells, count);
    install(cells, page.packed_shift);
  }
  const Page::Cells old = page.cells;
  if (old.bits != 0 && old.shift() <= shift) return;
  if (old.bits == 0) {
    const Allocation& allocation = *page.allocation;
    page.size = std::min<size_t>(allocation.begin + allocation.size - page.begin, kPageBytes);
    page.fill = allocation.fill;
    if (allocation.space == Space::shared) {
      std::memset(page.begin, page.fill, page.size);
      page.written = {};
      shared_.push_back(&page);
    } else {
      global_.push_back(&page);
      recent_.push_back(&page);
    }
  }
  const size_t count = cell_count(page, shift);
  Cell* cells = take_cells(shift, count);
  for (size_t i = 0; old.bits != 0 && i < count; ++i) cells[i] = old.begin()[i >> (old.shift() - shift)];
  install(cells, shift);
}

void OpenPages::pack_oldest() {
  for (; recent_.size() > kRecentPages; recent_.pop_front()) {
    Page& page = *recent_.front();
    const std::lock_guard lock(page);
    const Page::Cells cells = page.cells;
    page.packed = pack(cells.begin(), cell_count(page, cells.shift()));
    if (page.packed.empty()) continue;
    page.packed_shift = cells.shift();
    record_uses(page);
    drop_cells(page);
  }
}

void OpenPages::close_shared() {
  for (Page* page : shared_) drop_cells(*page);
  shared_.clear();
}

void OpenPages::close_global() {
  for (Page* page : std::exchange(global_, {})) {
    if (page->packed.empty()) record_uses(*page);
    drop_cells(*page);
    page->packed = std::vector<Page::Run>();
    if (!std::exchange(page->has_settled_words, false)) continue;
    for (size_t at = 0; at < kPageBytes; at += kBytesPerSettledByte) {
      settled_byte(page->begin + at).store(0, std::memory_order_relaxed);
    }
  }
  recent_.clear();
  for (std::vector<Cell*>& spare : spare_) {
    for (; spare.size() > 8 * kRecentPages; spare.pop_back()) delete[] spare.back();
  }
}

// Sums the cells up for later steps, and holds them against the earlier ones.
void OpenPages::record_uses(Page& page) {
  const Page::Cells cells = page.cells;
  const size_t count = cell_count(page, cells.shift()), shift = cells.shift();
  for (const auto& [slot, kind] :
       {std::pair(kRead, Access::read), {kAtomic, Access::atomic}, {kWrite, Access::write}}) {
    ByteSet bytes;
    Record first = 0;
    for (size_t i = 0, end = 0; i < count; i = end + 1) {
      for (end = i; end < count && cells.begin()[end][slot] != 0;) ++end;
      if (end == i) continue;
      bytes.add(i << shift, (end - i) << shift);
      if (first == 0) first = cells.begin()[i][slot];
    }
    if (first == 0) continue;
    const Use* earlier = clash.record == 0 ? unordered_use(page, bytes, kind) : nullptr;
    for (size_t i = 0; earlier != nullptr && clash.record == 0; ++i) {
      clash.earlier = *earlier;
      clash.address = page.begin + (i << shift);
      if (clash.earlier.bytes.has_any(i << shift, size_t{1} << shift)) clash.record = cells.begin()[i][slot];
    }
    add_use(page, bytes, kind, site_of(first));
  }
}

const Use* unordered_use(Page& page, const ByteSet& bytes, Access kind) {
  std::erase_if(page.uses, [](const Use& use) { return host_waited_for(*use.step); });
  for (const Use& use : page.uses) {
    if ((use.kind == kind && kind != Access::write) || is_before_now(*use.step)) continue;
    for (size_t i = 0; i < bytes.words.size(); ++i) {
      if ((use.bytes.words[i] & bytes.words[i]) != 0) return &use;
    }
  }
  return nullptr;
}

// A use takes the place of earlier ones of its kind, so that a page keeps only a few.
void add_use(Page& page, const ByteSet& bytes, Access kind, const void* site) {
  for (Use& use : page.uses) {
    if ((use.kind != kind && kind != Access::write) || !is_before_now(*use.step)) continue;
    for (size_t i = 0; i < bytes.words.size(); ++i) use.bytes.words[i] &= ~bytes.words[i];
  }
  std::erase_if(page.uses, [](const Use& use) { return use.bytes.words == ByteSet().words; });
  page.uses.push_back({running_step(), kind, site, bytes});
}

std::string describe_byte(const void* address) {
  const Allocation& allocation = *nearest_allocation(address);
  return text("byte ", static_cast<const char*>(address) - allocation.begin, " of ", allocation.describe());
}

std::string missing_wait(const char* address, Access kind, const Use& earlier) {
  const Step& step = *earlier.step;
  const std::string start = step.site.line();
  return text("missing wait on a stream: it ", is_read(kind) ? "reads " : "writes ", describe_byte(address),
              " in a race with earlier work\n  ", earlier.site != nullptr ? source_line(earlier.site) : start,
              ": ", step.name, is_read(earlier.kind) ? " reads" : " writes", " it in ",
              stream_name(step.stream), earlier.site != nullptr ? ", launched at " + start : "",
              ". Synchronize, or wait for an event of that stream, between the two.");
}

}  // namespace fg::emu
