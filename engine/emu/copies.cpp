// Copies and fills, and the checks that they share with the stand-ins for NVIDIA's libraries.
#include <cstring>

#include "engine/emu/include/emu/api.h"
#include "engine/emu/shadow.h"
#include "engine/error.h"

namespace fg::emu {
namespace {

std::string describe_step(const std::string& problem) {
  return text(running_step()->site.line(), ": ", running_step()->name, ": ", problem);
}

void check_range(const void* address, size_t bytes, Access kind) {
  if (bytes == 0) return;
  const std::string problem = bounds_problem(address, bytes, is_read(kind) ? "read" : "write");
  if (!problem.empty()) report(describe_step(problem));
  if (!arena.holds(address)) return;
  for_each_page(address, bytes, [&](Page& page, size_t offset, size_t count) {
    ByteSet used;
    used.add(offset, count);
    if (const Use* earlier = unordered_use(page, used, kind)) {
      report_and_go_on(running_step()->name, earlier->step->name,
                       [&] { return describe_step(missing_wait(page.begin + offset, kind, *earlier)); });
    }
    add_use(page, used, kind, nullptr);
  });
}

// Copying a buffer with gaps is common and right, so only one with nothing in it is a fault.
bool was_never_written(const void* device, size_t bytes) {
  bool any = false;
  for_each_page(device, bytes, [&](Page& page, size_t offset, size_t count) {
    const auto differs = [&](uint8_t byte) { return byte != page.allocation->fill; };
    any = any || page.written.has_any(offset, count) ||
          std::any_of(page.begin + offset, page.begin + offset + count, differs);
  });
  return !any;
}

// What was never written stays so in its copy.
void copy_written(void* to, const void* from, size_t bytes) {
  const ptrdiff_t distance = static_cast<const char*>(from) - static_cast<char*>(to);
  const int fill = arena.holds(from) ? page_at(from).allocation->fill : -1;
  for_each_page(to, bytes, [&](Page& page, size_t offset, size_t count) {
    page.written.add(offset, count);
    for (size_t i = offset; fill > 0 && i < offset + count; ++i) {
      const char* source = page.begin + i + distance;
      if (static_cast<uint8_t>(*source) != fill) continue;
      if (page_at(source).written.has_any(reinterpret_cast<uintptr_t>(source) % kPageBytes, 1)) continue;
      page.written.words[i / 64] &= ~(uint64_t{1} << i % 64);
    }
  });
}

// `side` is 'H' for the host, 'D' for the device, or '?' for either.
std::string pointer_problem(const void* address, size_t bytes, char side, const char* access) {
  const Space space = __emu::space_of(address);
  if (side == 'H' && (space == Space::device || space == Space::constant)) {
    return text("device pointer: the ", access, " should be of host memory, but is of ",
                nearest_allocation(address)->describe(),
                ". Check the order of the arguments and the direction.");
  }
  if (side != 'D' && address != nullptr && !arena.holds(address)) return {};
  return bounds_problem(address, bytes, access);
}

cudaError_t copy(const char* call, void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                 cudaStream_t stream, bool waits) {
  if (static_cast<unsigned>(kind) > cudaMemcpyDefault) return __emu::set_error(cudaErrorInvalidValue);
  if (bytes == 0) return cudaSuccess;
  std::string problem = pointer_problem(from, bytes, "HHDD?"[kind], "read");
  if (problem.empty()) problem = pointer_problem(to, bytes, "HDHD?"[kind], "write");
  if (!problem.empty()) return refuse(cudaErrorInvalidValue, text(call, ": ", problem));

  const bool to_host = __emu::space_of(to) <= Space::pinned;
  const cudaError_t status = enqueue(stream, call, [=] {
    if (arena.holds(from)) check_range(from, bytes, Access::read);
    if (!in_library && to_host && arena.holds(from) && was_never_written(from, bytes)) {
      report_and_go_on(running_step()->site.key(), nullptr, [&] {
        return describe_step("uninitialized read: it copies memory that was never written, from " +
                             describe_byte(from));
      });
    }
    if (arena.holds(to)) {
      check_range(to, bytes, Access::write);
      copy_written(to, from, bytes);
    }
    std::memmove(to, from, bytes);
  });
  // As on a GPU, cudaMemcpy does not wait for a copy within the device, and any copy to pageable memory
  // waits.
  const bool within_device = __emu::space_of(to) >= Space::device && __emu::space_of(from) >= Space::device;
  if ((waits && !within_device) || __emu::space_of(to) == Space::host) wait_for_stream(stream);
  return status;
}

cudaError_t refuse_symbol() {
  return refuse(cudaErrorInvalidSymbol,
                "invalid symbol: give the __device__ or __constant__ variable itself, without & or quotes");
}

}  // namespace

void check_read(const void* device, size_t bytes) { check_range(device, bytes, Access::read); }

void check_write(void* device, size_t bytes) {
  check_range(device, bytes, Access::write);
  if (!arena.holds(device)) return;
  for_each_page(device, bytes,
                [](Page& page, size_t offset, size_t count) { page.written.add(offset, count); });
}

}  // namespace fg::emu

namespace __emu {
using namespace fg::emu;

// With a GPU, the host has a variable of the same name, and that one's address is of no use to the device.
bool check_pointer(const char* call, const volatile void* pointer) {
  const Allocation* variable = nearest_allocation(const_cast<const void*>(pointer));
  if (variable == nullptr || variable->name == nullptr || variable->address_given) return true;
  if (variable->space != Space::device && variable->space != Space::constant) return true;
  refuse(cudaErrorInvalidValue,
         fg::text(call, ": host pointer: the host does not know where ", variable->describe(),
                  " lies. Use its name in the kernel, cudaMemcpyToSymbol or cudaGetSymbolAddress."));
  return false;
}

cudaError_t symbol_address(void** address, void* symbol) {
  Allocation* variable = nearest_allocation(symbol);
  if (variable == nullptr) return refuse_symbol();
  variable->address_given = true;
  return answer(address, symbol);
}

cudaError_t copy_symbol(const char* call, const void* symbol, void* to, const void* from, size_t bytes,
                        cudaMemcpyKind kind, cudaStream_t stream, bool waits) {
  return arena.holds(symbol) ? copy(call, to, from, bytes, kind, stream, waits) : refuse_symbol();
}

}  // namespace __emu

inline namespace __emu_api {

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind) {
  if (!__emu::check_pointer(__func__, to) || !__emu::check_pointer(__func__, from)) {
    return cudaErrorInvalidValue;
  }
  return fg::emu::copy(__func__, to, from, bytes, kind, nullptr, /*waits=*/true);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (!__emu::check_pointer(__func__, to) || !__emu::check_pointer(__func__, from)) {
    return cudaErrorInvalidValue;
  }
  return fg::emu::copy(__func__, to, from, bytes, kind, stream, /*waits=*/false);
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  if (bytes == 0) return cudaSuccess;
  if (!__emu::check_pointer("cudaMemset", to)) return cudaErrorInvalidValue;
  const std::string problem = fg::emu::bounds_problem(to, bytes, "write");
  if (!problem.empty()) return fg::emu::refuse(cudaErrorInvalidValue, "cudaMemset: " + problem);
  return fg::emu::enqueue(stream, "cudaMemset", [=] {
    fg::emu::check_write(to, bytes);
    std::memset(to, value, bytes);
  });
}

// It waits only for memory that the host can see.
cudaError_t cudaMemset(void* to, int value, size_t bytes) {
  const cudaError_t status = cudaMemsetAsync(to, value, bytes, nullptr);
  if (__emu::space_of(to) <= __emu::Space::managed) fg::emu::wait_for_stream(nullptr);
  return status;
}

}  // namespace __emu_api
