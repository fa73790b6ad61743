// The longer functions of include/emu/{errors,device,api}.h.
#include "engine/emu/include/emu/api.h"

#include <algorithm>
#include <cstring>

namespace __emu {
namespace {

size_t limits[] = {1 << 10, 1 << 20, 8 << 20};  // by cudaLimit
constexpr size_t kReservedSharedBytes = 1 << 10, kSharedBytesInAll = kSharedBytesOptIn + kReservedSharedBytes;
constexpr int kResidentThreads = 2048, kResidentBlocks = 32;

// Calls step(row, bytes) for each row, or once if the rows lie end to end.
template <class Step>
cudaError_t each_row(size_t to_pitch, size_t from_pitch, size_t width, size_t height, Step step) {
  if (width > to_pitch || width > from_pitch) return set_error(cudaErrorInvalidPitchValue);
  if (width == to_pitch && width == from_pitch) return step(0, width * height);
  cudaError_t status = cudaSuccess;
  for (size_t row = 0; row < height && status == cudaSuccess; ++row) status = step(row, width);
  return status;
}

}  // namespace

int resident_blocks(int threads, size_t shared_bytes) {
  if (threads > 1024) return 0;
  const int warps = (threads + warpSize - 1) / warpSize;
  const size_t shared = (shared_bytes + 127) / 128 * 128 + kReservedSharedBytes;
  return std::min(
      {kResidentBlocks, kResidentThreads / warpSize / warps, static_cast<int>(kSharedBytesInAll / shared)});
}

}  // namespace __emu

inline namespace __emu_api {

const char* cudaGetErrorName(cudaError_t error) {
#define FG_NAME(name, code) \
  if (error == (code)) return "cudaError" #name;
  __EMU_ERRORS(FG_NAME)
#undef FG_NAME
  return error == cudaSuccess ? "cudaSuccess" : "unrecognized error code";
}

// Programs compare these, so they are CUDA's own words.
const char* cudaGetErrorString(cudaError_t error) {
  static constexpr std::pair<cudaError_t, const char*> kMessages[] = {
      {cudaSuccess, "no error"},
      {cudaErrorInvalidValue, "invalid argument"},
      {cudaErrorMemoryAllocation, "out of memory"},
      {cudaErrorInvalidConfiguration, "invalid configuration argument"},
      {cudaErrorInvalidPitchValue, "invalid pitch argument"},
      {cudaErrorInvalidSymbol, "invalid device symbol"},
      {cudaErrorInvalidMemcpyDirection, "invalid copy direction for memcpy"},
      {cudaErrorInvalidDevice, "invalid device ordinal"},
      {cudaErrorInvalidResourceHandle, "invalid resource handle"},
      {cudaErrorNotReady, "device not ready"},
      {cudaErrorIllegalAddress, "an illegal memory access was encountered"},
      {cudaErrorAssert, "device-side assert triggered"},
      {cudaErrorLaunchFailure, "unspecified launch failure"},
      {cudaErrorStreamCaptureUnsupported, "operation not permitted when stream is capturing"}};
  for (const auto& [code, message] : kMessages) {
    if (code == error) return message;
  }
  return cudaGetErrorName(error);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (device != 0) return __emu::set_error(cudaErrorInvalidDevice);
  cudaDeviceProp p{};
  std::strcpy(p.name, "CUDA emulator");  // NOLINT: it fits
  p.major = 8;
  p.multiProcessorCount = __emu::kMultiprocessors;
  p.warpSize = warpSize;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.memPitch = p.maxGridSize[0] = 0x7FFFFFFF;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.maxThreadsPerMultiProcessor = __emu::kResidentThreads;
  p.maxBlocksPerMultiProcessor = __emu::kResidentBlocks;
  p.totalConstMem = p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.sharedMemPerBlock = __emu::kSharedBytes;
  p.sharedMemPerBlockOptin = __emu::kSharedBytesOptIn;
  p.sharedMemPerMultiprocessor = __emu::kSharedBytesInAll;
  p.reservedSharedMemPerBlock = __emu::kReservedSharedBytes;
  p.clockRate = p.memoryClockRate = 1'000'000;  // kHz
  p.l2CacheSize = 1 << 20;
  p.memoryBusWidth = 256;
  p.textureAlignment = p.surfaceAlignment = 512;
  p.texturePitchAlignment = 32;
  p.asyncEngineCount = p.singleToDoublePrecisionPerfRatio = 2;
  p.canMapHostMemory = p.unifiedAddressing = p.managedMemory = p.concurrentManagedAccess = 1;
  p.concurrentKernels = p.deviceOverlap = p.streamPrioritiesSupported = p.hostRegisterSupported = 1;
  p.globalL1CacheSupported = p.localL1CacheSupported = p.memoryPoolsSupported = 1;
  size_t free = 0;
  cudaMemGetInfo(&free, &p.totalGlobalMem);
  return __emu::answer(properties, p);
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp properties{};
  if (const cudaError_t error = cudaGetDeviceProperties(&properties, device)) return error;
#define FG_READ(name, property) \
  if (attribute == cudaDevAttr##name) return __emu::answer(value, properties.property);
  __EMU_ATTRIBUTES(FG_READ)
#undef FG_READ
  return __emu::set_error(cudaErrorInvalidValue);
}

cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value) {
  return __emu::answer(&__emu::limits[limit], value);
}
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit) {
  return __emu::answer(value, __emu::limits[limit]);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* address) {
  using enum __emu::Space;
  void* same = const_cast<void*>(address);
  cudaPointerAttributes found{cudaMemoryTypeDevice, 0, same, nullptr};
  if (__emu::space_of(address) == host) found = {cudaMemoryTypeUnregistered, -2, nullptr, same};
  if (__emu::space_of(address) == pinned) found = {cudaMemoryTypeHost, 0, same, same};
  if (__emu::space_of(address) == managed) found = {cudaMemoryTypeManaged, 0, same, same};
  return __emu::answer(attributes, found);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return __emu::each_row(to_pitch, from_pitch, width, height, [&](size_t row, size_t bytes) {
    return cudaMemcpy(static_cast<char*>(to) + row * to_pitch,
                      static_cast<const char*>(from) + row * from_pitch, bytes, kind);
  });
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return __emu::each_row(to_pitch, from_pitch, width, height, [&](size_t row, size_t bytes) {
    return cudaMemcpyAsync(static_cast<char*>(to) + row * to_pitch,
                           static_cast<const char*>(from) + row * from_pitch, bytes, kind, stream);
  });
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return __emu::each_row(pitch, pitch, width, height, [&](size_t row, size_t bytes) {
    return cudaMemset(static_cast<char*>(to) + row * pitch, value, bytes);
  });
}

}  // namespace __emu_api
