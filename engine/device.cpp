#include "engine/device.h"

#include <array>
#include <ostream>

#include "engine/profile.h"

namespace fg {
namespace {

constexpr std::array kDevices = {Device::cpu, Device::reference, Device::emu, Device::cuda};
constexpr std::array kDeviceNames = {"cpu", "reference", "emu", "cuda"};

GpuGemm gemm_choice = GpuGemm::cublas;
Precision precision_choice = Precision::fp32;

template <Device D>
const Backend& instance() {
  static constexpr BackendOf<D> kBackend;
  return profiled(kBackend, D);
}

}  // namespace

#ifdef FG_CUDA
const bool kBuiltWithCuda = true;
#else
const bool kBuiltWithCuda = false;
#endif

const Backend& backend(Device device) {
  if (device == Device::cpu) return instance<Device::cpu>();
  if (device == Device::reference) return instance<Device::reference>();
  if (device == Device::emu) return instance<Device::emu>();
#ifdef FG_CUDA
  return instance<Device::cuda>();
#else
  throw InputError("this build has no cuda device. Build with `make CUDA=1`, or run the same kernels ",
                   "without a GPU on the device emu.");
#endif
}

std::ostream& operator<<(std::ostream& out, Device device) {
  return out << kDeviceNames[static_cast<int>(device)];
}

Device open_device(const std::string& name) {
  for (const Device device : kDevices) {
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
