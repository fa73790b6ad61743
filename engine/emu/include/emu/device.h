// The one device. It has the limits of an sm_80 card, and few multiprocessors, so that grids sized by them
// are small.
#pragma once

#include "runtime.h"

#define CUDART_VERSION 12080  // version 12 has the properties that 13 removed

enum cudaComputeMode {
  cudaComputeModeDefault,
  cudaComputeModeExclusive,
  cudaComputeModeProhibited,
  cudaComputeModeExclusiveProcess
};

struct cudaDeviceProp {
  char name[256];
  struct {
    char bytes[16];
  } uuid;
  int major, minor, multiProcessorCount, warpSize;
  int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], maxThreadsPerMultiProcessor,
      maxBlocksPerMultiProcessor;
  int regsPerBlock, regsPerMultiprocessor, l2CacheSize, memoryBusWidth, asyncEngineCount;
  size_t totalGlobalMem, totalConstMem, memPitch, textureAlignment, texturePitchAlignment, surfaceAlignment;
  size_t sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor, reservedSharedMemPerBlock;
  int canMapHostMemory, concurrentKernels, unifiedAddressing, managedMemory, concurrentManagedAccess;
  int streamPrioritiesSupported, globalL1CacheSupported, localL1CacheSupported, hostRegisterSupported,
      memoryPoolsSupported;

  // CUDA 13 removed these.
  int clockRate, memoryClockRate, deviceOverlap, singleToDoublePrecisionPerfRatio;
  int computeMode, kernelExecTimeoutEnabled, cooperativeMultiDeviceLaunch, maxTexture1DLinear;

  // These are 0.
  int integrated, ECCEnabled, tccDriver, isMultiGpuBoard, multiGpuBoardGroupID, pciBusID, pciDeviceID,
      pciDomainID;
  int cooperativeLaunch, computePreemptionSupported, hostNativeAtomicSupported,
      canUseHostPointerForRegisteredMem;
  int pageableMemoryAccess, pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost;
  int persistingL2CacheMaxSize, accessPolicyMaxWindowSize;
  int maxTexture1D, maxTexture2D[2], maxTexture3D[3], maxTexture1DLayered[2], maxTexture2DLayered[3];
};

// Each attribute, and the property that it reads.
// clang-format off
#define __EMU_ATTRIBUTES(X) \
  X(ComputeCapabilityMajor, major) X(ComputeCapabilityMinor, minor) X(MultiProcessorCount, multiProcessorCount) \
  X(WarpSize, warpSize) X(MaxThreadsPerBlock, maxThreadsPerBlock) X(MaxPitch, memPitch) \
  X(MaxBlockDimX, maxThreadsDim[0]) X(MaxBlockDimY, maxThreadsDim[1]) X(MaxBlockDimZ, maxThreadsDim[2]) \
  X(MaxGridDimX, maxGridSize[0]) X(MaxGridDimY, maxGridSize[1]) X(MaxGridDimZ, maxGridSize[2]) \
  X(MaxThreadsPerMultiProcessor, maxThreadsPerMultiProcessor) X(TotalConstantMemory, totalConstMem) \
  X(MaxBlocksPerMultiprocessor, maxBlocksPerMultiProcessor) X(MaxRegistersPerBlock, regsPerBlock) \
  X(MaxRegistersPerMultiprocessor, regsPerMultiprocessor) X(MaxSharedMemoryPerBlock, sharedMemPerBlock) \
  X(MaxSharedMemoryPerBlockOptin, sharedMemPerBlockOptin) X(L2CacheSize, l2CacheSize) \
  X(MaxSharedMemoryPerMultiprocessor, sharedMemPerMultiprocessor) X(GlobalMemoryBusWidth, memoryBusWidth) \
  X(ClockRate, clockRate) X(MemoryClockRate, memoryClockRate) X(TextureAlignment, textureAlignment) \
  X(GpuOverlap, deviceOverlap) X(AsyncEngineCount, asyncEngineCount) X(ConcurrentKernels, concurrentKernels) \
  X(KernelExecTimeout, kernelExecTimeoutEnabled) X(Integrated, integrated) X(ComputeMode, computeMode) \
  X(CanMapHostMemory, canMapHostMemory) X(UnifiedAddressing, unifiedAddressing) X(EccEnabled, ECCEnabled) \
  X(ManagedMemory, managedMemory) X(ConcurrentManagedAccess, concurrentManagedAccess) \
  X(PageableMemoryAccess, pageableMemoryAccess) X(CooperativeLaunch, cooperativeLaunch) \
  X(MemoryPoolsSupported, memoryPoolsSupported) X(HostNativeAtomicSupported, hostNativeAtomicSupported) \
  X(PciBusId, pciBusID) X(PciDeviceId, pciDeviceID) X(PciDomainId, pciDomainID)
// clang-format on
#define __EMU_ENUMERATOR(name, property) cudaDevAttr##name,
enum cudaDeviceAttr { __EMU_ATTRIBUTES(__EMU_ENUMERATOR) };
#undef __EMU_ENUMERATOR

enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};
enum cudaSharedMemConfig {
  cudaSharedMemBankSizeDefault,
  cudaSharedMemBankSizeFourByte,
  cudaSharedMemBankSizeEightByte
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1,
  cudaSharedmemCarveoutMaxShared = 100
};
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
constexpr unsigned cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1, cudaDeviceScheduleYield = 2,
                   cudaDeviceScheduleBlockingSync = 4, cudaDeviceBlockingSync = 4, cudaDeviceMapHost = 8;

struct cudaFuncAttributes {
  int maxThreadsPerBlock, numRegs, ptxVersion, binaryVersion, maxDynamicSharedSizeBytes;
  size_t sharedSizeBytes, constSizeBytes, localSizeBytes;
};

namespace __emu {

// How most calls end: with the answer stored through a pointer.
template <class T, class Value>
cudaError_t answer(T* place, Value value) {
  if (place == nullptr) return set_error(cudaErrorInvalidValue);
  *place = value;
  return cudaSuccess;
}

int resident_blocks(int threads, size_t shared_bytes);  // on one multiprocessor
constexpr int kMultiprocessors = 8;

}  // namespace __emu

inline namespace __emu_api {

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device);
cudaError_t cudaDeviceSetLimit(cudaLimit limit, size_t value);  // only remembered
cudaError_t cudaDeviceGetLimit(size_t* value, cudaLimit limit);

inline cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : __emu::set_error(cudaErrorInvalidDevice);
}
inline cudaError_t cudaGetDevice(int* device) { return __emu::answer(device, 0); }
inline cudaError_t cudaGetDeviceCount(int* count) { return __emu::answer(count, 1); }
inline cudaError_t cudaChooseDevice(int* device, const cudaDeviceProp*) { return __emu::answer(device, 0); }
inline cudaError_t cudaDriverGetVersion(int* version) { return __emu::answer(version, CUDART_VERSION); }
inline cudaError_t cudaRuntimeGetVersion(int* version) { return __emu::answer(version, CUDART_VERSION); }
inline cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) { return __emu::answer(can, 0); }
inline cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) {
  return __emu::set_error(cudaErrorInvalidDevice);
}
inline cudaError_t cudaDeviceDisablePeerAccess(int) { return __emu::set_error(cudaErrorInvalidDevice); }
inline cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaThreadExit() { return cudaDeviceReset(); }
inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }

// Tuning, which changes nothing here.
inline cudaError_t cudaSetDeviceFlags(unsigned) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }
inline cudaError_t cudaDeviceSetSharedMemConfig(cudaSharedMemConfig) { return cudaSuccess; }
inline cudaError_t cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* banks) {
  return __emu::answer(banks, cudaSharedMemBankSizeFourByte);
}
template <class T>
cudaError_t cudaFuncSetCacheConfig(T*, cudaFuncCache) {
  return cudaSuccess;
}

template <class T>
cudaError_t cudaFuncSetAttribute(T* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) return cudaSuccess;
  return __emu::allow_shared_bytes(reinterpret_cast<const void*>(kernel), value);
}

// A kernel's registers and static shared memory are not known, so they never limit its occupancy.
template <class T>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, T*) {
  return __emu::answer(attributes, cudaFuncAttributes{1024, 32, 80, 80, __emu::kSharedBytes, 0, 0, 0});
}

template <class T>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, T, int threads, size_t shared_bytes) {
  if (threads < 1) return __emu::set_error(cudaErrorInvalidValue);
  return __emu::answer(blocks, __emu::resident_blocks(threads, shared_bytes));
}

// The largest block of those that keep the most threads resident, and a grid of them that fills the device.
template <class T>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* grid, int* block, T, size_t shared_bytes = 0,
                                               int limit = 0) {
  int best = 0, best_blocks = 0;
  for (int threads = limit > 0 && limit < 1024 ? limit : 1024; threads > 0;
       threads = (threads - 1) & -warpSize) {
    const int blocks = __emu::resident_blocks(threads, shared_bytes);
    if (blocks * threads > best_blocks * best) best = threads, best_blocks = blocks;
  }
  __emu::answer(grid, best_blocks * __emu::kMultiprocessors);
  return __emu::answer(block, best);
}

}  // namespace __emu_api
