// The calls of the runtime that are written in terms of those in runtime.h.
#pragma once

#include <utility>

#include "device.h"
#include "launch.h"

constexpr unsigned cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2,
                   cudaHostAllocWriteCombined = 4;
constexpr unsigned cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1, cudaHostRegisterMapped = 2;
constexpr int cudaCpuDeviceId = -1;

enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1,
  cudaMemAdviseUnsetReadMostly,
  cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation,
  cudaMemAdviseSetAccessedBy,
  cudaMemAdviseUnsetAccessedBy
};
enum cudaMemLocationType { cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost };
struct cudaMemLocation {
  cudaMemLocationType type;
  int id;
};

enum cudaMemoryType {
  cudaMemoryTypeUnregistered,
  cudaMemoryTypeHost,
  cudaMemoryTypeDevice,
  cudaMemoryTypeManaged
};
struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
  void *devicePointer, *hostPointer;
};

using cudaHostFn_t = void (*)(void*);
using cudaStreamCallback_t = void (*)(cudaStream_t, cudaError_t, void*);

namespace __emu {

// These report a `symbol` that is not the address of a __device__ or __constant__ variable.
cudaError_t symbol_address(void** address, void* symbol);
cudaError_t copy_symbol(const char* call, const void* symbol, void* to, const void* from, size_t bytes,
                        cudaMemcpyKind kind, cudaStream_t stream, bool waits);

// A call takes the variable itself, or else its address as a `const void*`.
template <class T>
char* address_of(const T& symbol) {
  return (char*)&symbol;
}
inline char* address_of(const void* symbol) { return (char*)symbol; }

template <class... Parameters, size_t... Index>
void launch_from_array(Launch where, void (*kernel)(Parameters...), void** arguments,
                       std::index_sequence<Index...>) {
  where.kernel = reinterpret_cast<const void*>(kernel);
  launch_at(where, as_argument<Parameters>(*static_cast<Parameters*>(arguments[Index]))...);
}

}  // namespace __emu

inline namespace __emu_api {

// ---- Memory. All pinned memory is mapped, at the same address.

template <class T>
cudaError_t cudaMalloc(T** block, size_t bytes) {
  return cudaMalloc((void**)block, bytes);
}
template <class T>
cudaError_t cudaMallocManaged(T** block, size_t bytes, unsigned flags = cudaMemAttachGlobal) {
  return cudaMallocManaged((void**)block, bytes, flags);
}
template <class T>
cudaError_t cudaMallocHost(T** block, size_t bytes, unsigned = 0) {
  return cudaMallocHost((void**)block, bytes);
}
template <class T>
cudaError_t cudaHostAlloc(T** block, size_t bytes, unsigned) {
  return cudaMallocHost(block, bytes);
}
template <class T>
cudaError_t cudaMallocAsync(T** block, size_t bytes, cudaStream_t) {
  return cudaMalloc(block, bytes);
}
inline cudaError_t cudaFreeAsync(void* block, cudaStream_t) { return cudaFree(block); }

template <class T>
cudaError_t cudaMallocPitch(T** block, size_t* pitch, size_t width, size_t height) {
  *pitch = (width + 511) / 512 * 512;
  return cudaMalloc(block, *pitch * height);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address);

template <class T>
cudaError_t cudaHostGetDevicePointer(T** device, void* host, unsigned) {
  if (__emu::space_of(host) != __emu::Space::pinned) return __emu::set_error(cudaErrorInvalidValue);
  return __emu::answer(device, static_cast<T*>(host));
}

// Managed memory never moves. CUDA 13 names a place by a struct, and earlier versions by a number.
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, int, cudaStream_t = nullptr) {
  return cudaSuccess;
}
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, cudaMemLocation, unsigned,
                                        cudaStream_t = nullptr) {
  return cudaSuccess;
}
inline cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, int) { return cudaSuccess; }
inline cudaError_t cudaMemAdvise(const void*, size_t, cudaMemoryAdvise, cudaMemLocation) {
  return cudaSuccess;
}
inline cudaError_t cudaStreamAttachMemAsync(cudaStream_t, void*, size_t = 0, unsigned = cudaMemAttachSingle) {
  return cudaSuccess;
}

// ---- Copies of rows, and of variables

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind);
cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream = nullptr);
cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height);

template <class T>
__EMU_INLINE cudaError_t cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes,
                                            size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
  char* address = __emu::address_of(symbol);
  return __emu::copy_symbol(__func__, address, address + offset, from, bytes, kind, nullptr, true);
}
template <class T>
__EMU_INLINE cudaError_t cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                              cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
  char* address = __emu::address_of(symbol);
  return __emu::copy_symbol(__func__, address, to, address + offset, bytes, kind, nullptr, true);
}
template <class T>
__EMU_INLINE cudaError_t cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes,
                                                 size_t offset = 0,
                                                 cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                                 cudaStream_t stream = nullptr) {
  char* address = __emu::address_of(symbol);
  return __emu::copy_symbol(__func__, address, address + offset, from, bytes, kind, stream, false);
}
template <class T>
__EMU_INLINE cudaError_t cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                                   cudaMemcpyKind kind = cudaMemcpyDeviceToHost,
                                                   cudaStream_t stream = nullptr) {
  char* address = __emu::address_of(symbol);
  return __emu::copy_symbol(__func__, address, to, address + offset, bytes, kind, stream, false);
}
template <class T>
__EMU_INLINE cudaError_t cudaGetSymbolAddress(void** address, const T& symbol) {
  return __emu::symbol_address(address, __emu::address_of(symbol));
}
template <class T>
cudaError_t cudaGetSymbolSize(size_t* bytes, const T&) {
  return __emu::answer(bytes, sizeof(T));
}

// ---- Streams, events and launches

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, cudaStreamDefault);
}
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}
inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned flags = cudaEventDefault) {
  return cudaEventCreateWithFlags(event, flags);
}

inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  if (least != nullptr) *least = 0;
  if (greatest != nullptr) *greatest = 0;
  return cudaSuccess;
}

// The host waits for the stream, and calls the function itself.
inline cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function, void* data) {
  const cudaError_t status = cudaStreamSynchronize(stream);
  if (status == cudaSuccess) function(data);
  return status;
}
inline cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback, void* data,
                                         unsigned) {
  callback(stream, cudaStreamSynchronize(stream), data);
  return cudaSuccess;
}

inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph,
                                        unsigned long long flags = 0) {
  return cudaGraphInstantiateWithFlags(ready, graph, flags);
}
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* ready, cudaGraph_t graph, void*, char*, size_t) {
  return cudaGraphInstantiateWithFlags(ready, graph);
}

template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes = 0, cudaStream_t stream = nullptr) {
  __emu::launch_from_array({"cudaLaunchKernel", grid, block, shared_bytes, stream}, kernel, arguments,
                           std::index_sequence_for<Parameters...>{});
  return cudaPeekAtLastError();
}

}  // namespace __emu_api
