// All memory that the runtime hands out lies in one range of addresses, the arena, so one comparison tells it
// from the host's. Allocations lie far apart, and a freed address is not used again until all others have
// been.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/emu/report.h"

namespace fg::emu {

using __emu::Space;

struct Page;

struct Allocation {
  char* begin = nullptr;
  size_t size = 0, capacity = 0;
  Space space = Space::device;
  int fill = 0;  // the byte that it starts with, or -1 if all of it counts as written
  bool freed = false;
  const char* name = nullptr;  // of a variable
  CallSite made, released;
  Page* pages = nullptr;       // the head of a list of those that were used
  bool address_given = false;  // of a variable, by cudaGetSymbolAddress

  [[gnu::noinline]] std::string describe() const;
};

struct Arena {
  uintptr_t begin = 0, bytes = 0;
  bool holds(const void* address) const { return reinterpret_cast<uintptr_t>(address) - begin < bytes; }
};
inline Arena arena;

void* reserve_addresses(size_t bytes);  // zeros, which take memory only once touched; null on failure

Allocation* allocate(size_t bytes, Space space, const char* name = nullptr);  // null when memory is short
Allocation* nearest_allocation(const void* address);                          // null outside the arena
bool is_registered(const void* host, size_t bytes);                           // by cudaHostRegister

// All that a launch can read but shared memory, in order of address. Empty if any host memory is registered.
std::vector<Allocation*> live_allocations();
size_t used_bytes();

// "kind: problem" if this access does not lie within a live allocation, or else nothing.
std::string bounds_problem(const void* address, size_t bytes, const char* access);

// For a cache of blocks, which must hide neither an overrun nor a read of memory that was never written.
// The block now counts as a fresh one of `bytes`, or as freed.
void reuse_block(void* block, size_t bytes);
void retire_block(void* block);

}  // namespace fg::emu
