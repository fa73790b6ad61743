#include "engine/device.h"

#include <array>
#include <ostream>

#include "engine/backend.h"

namespace fg {

// Each device's runtime file defines one of these.
// clang-format off
namespace cpu { const Backend& host_backend(Device device); }
namespace emu { const Backend& gpu_backend(); }
namespace cuda { const Backend& gpu_backend(); }
// clang-format on

namespace {

constexpr std::array kDeviceNames = {"cpu", "reference", "emu", "cuda"};

GpuGemm gemm_choice = GpuGemm::cublas;
Precision precision_choice = Precision::fp32;

}  // namespace

#ifdef FG_CUDA
const bool kBuiltWithCuda = true;
#else
const bool kBuiltWithCuda = false;
#endif

const Backend& backend(Device device) {
  if (on_host(device)) return cpu::host_backend(device);
#ifdef FG_EMU
  if (device == Device::emu) return emu::gpu_backend();
#endif
#ifdef FG_CUDA
  if (device == Device::cuda) return cuda::gpu_backend();
#endif
  throw InputError("this build has no ", device, " device");
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return out << kDeviceNames[static_cast<int>(device)];
}

Device open_device(const std::string& name) {
  for (const Device device : {Device::cpu, Device::reference, Device::emu, Device::cuda}) {
    if (name != text(device)) continue;
    backend(device).describe();  // throws if the hardware is not there
    return device;
  }
  throw InputError("unknown device '", name, "'. The devices are cpu, reference, emu and cuda.");
}

std::vector<Device> available_devices() {
  std::vector<Device> devices;
  for (const char* name : kDeviceNames) {
    try {
      devices.push_back(open_device(name));
    } catch (const InputError&) {
      continue;
    }
  }
  return devices;
}

void synchronize(Device device) { backend(device).synchronize(); }

std::ostream& operator<<(std::ostream& out, Precision precision) {
  return out << std::array{"fp32", "tf32", "bf16"}[static_cast<int>(precision)];
}

Precision precision() { return precision_choice; }
void set_precision(Precision choice) { precision_choice = choice; }

GpuGemm gpu_gemm() { return gemm_choice; }
void set_gpu_gemm(GpuGemm choice) { gemm_choice = choice; }

}  // namespace fg
