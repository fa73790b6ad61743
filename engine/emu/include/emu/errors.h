// The runtime's error codes. Few can arise here, but older copies of helper_cuda.h name all of these.
#pragma once

// clang-format off
#define __EMU_ERRORS(X) \
  X(InvalidValue, 1) X(MemoryAllocation, 2) X(InitializationError, 3) X(CudartUnloading, 4) \
  X(ProfilerDisabled, 5) X(ProfilerNotInitialized, 6) X(ProfilerAlreadyStarted, 7) \
  X(ProfilerAlreadyStopped, 8) X(InvalidConfiguration, 9) X(InvalidPitchValue, 12) X(InvalidSymbol, 13) \
  X(InvalidHostPointer, 16) X(InvalidDevicePointer, 17) X(InvalidTexture, 18) X(InvalidTextureBinding, 19) \
  X(InvalidChannelDescriptor, 20) X(InvalidMemcpyDirection, 21) X(AddressOfConstant, 22) \
  X(TextureFetchFailed, 23) X(TextureNotBound, 24) X(SynchronizationError, 25) X(InvalidFilterSetting, 26) \
  X(InvalidNormSetting, 27) X(MixedDeviceExecution, 28) X(NotYetImplemented, 31) \
  X(MemoryValueTooLarge, 32) X(InsufficientDriver, 35) X(InvalidSurface, 37) X(DuplicateVariableName, 43) \
  X(DuplicateTextureName, 44) X(DuplicateSurfaceName, 45) X(DevicesUnavailable, 46) \
  X(IncompatibleDriverContext, 49) X(MissingConfiguration, 52) X(PriorLaunchFailure, 53) \
  X(LaunchMaxDepthExceeded, 65) X(LaunchFileScopedTex, 66) X(LaunchFileScopedSurf, 67) \
  X(SyncDepthExceeded, 68) X(LaunchPendingCountExceeded, 69) X(InvalidDeviceFunction, 98) X(NoDevice, 100) \
  X(InvalidDevice, 101) X(StartupFailure, 127) X(InvalidKernelImage, 200) X(MapBufferObjectFailed, 205) \
  X(UnmapBufferObjectFailed, 206) X(NoKernelImageForDevice, 209) X(ECCUncorrectable, 214) \
  X(UnsupportedLimit, 215) X(DeviceAlreadyInUse, 216) X(PeerAccessUnsupported, 217) X(InvalidPtx, 218) \
  X(InvalidGraphicsContext, 219) X(NvlinkUncorrectable, 220) X(JitCompilerNotFound, 221) \
  X(SharedObjectSymbolNotFound, 302) X(SharedObjectInitFailed, 303) X(OperatingSystem, 304) \
  X(InvalidResourceHandle, 400) X(IllegalState, 401) X(SymbolNotFound, 500) X(NotReady, 600) \
  X(IllegalAddress, 700) X(LaunchOutOfResources, 701) X(LaunchTimeout, 702) \
  X(PeerAccessAlreadyEnabled, 704) X(PeerAccessNotEnabled, 705) X(SetOnActiveProcess, 708) X(Assert, 710) \
  X(TooManyPeers, 711) X(HostMemoryAlreadyRegistered, 712) X(HostMemoryNotRegistered, 713) \
  X(HardwareStackError, 714) X(IllegalInstruction, 715) X(MisalignedAddress, 716) \
  X(InvalidAddressSpace, 717) X(InvalidPc, 718) X(LaunchFailure, 719) X(CooperativeLaunchTooLarge, 720) \
  X(NotPermitted, 800) X(NotSupported, 801) X(StreamCaptureUnsupported, 900) \
  X(StreamCaptureInvalidated, 901) X(Unknown, 999) X(ApiFailureBase, 10000)
// clang-format on

#define __EMU_ENUMERATOR(name, code) cudaError##name = (code),
enum cudaError { cudaSuccess = 0, __EMU_ERRORS(__EMU_ENUMERATOR) };
#undef __EMU_ENUMERATOR
using cudaError_t = cudaError;

inline namespace __emu_api {
const char* cudaGetErrorName(cudaError_t error);
const char* cudaGetErrorString(cudaError_t error);
}  // namespace __emu_api
