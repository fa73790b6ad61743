// Where a tensor lives, which decides the kernels that run on it.
#pragma once

#include <iosfwd>
#include <string>
#include <vector>

namespace fg {

enum class Device {
  cpu,        // the tuned CPU kernels
  reference,  // the plain loops that every other device is tested against
  emu,        // the .cu kernels, run on the CPU under checks
  cuda,       // the .cu kernels on a GPU
};

inline bool on_host(Device device) { return device == Device::cpu || device == Device::reference; }

std::ostream& operator<<(std::ostream& out, Device device);

// Throws InputError if the name is unknown, or the device is not in this build or this machine.
Device open_device(const std::string& name);
std::vector<Device> available_devices();

// Waits for all work queued on the device.
void synchronize(Device device);

// The threads that `cpu` uses. Results do not depend on their number.
int num_threads();
void set_num_threads(int count);

// The arithmetic of float32 matrix products. Their operands are rounded to it, and their sums stay float32,
// as do all tensors. tf32 has 11 bits, bf16 8. Only cuBLAS has tf32.
enum class Precision { fp32, tf32, bf16 };
std::ostream& operator<<(std::ostream& out, Precision precision);
Precision precision();
void set_precision(Precision choice);

// Who multiplies matrices and convolves on `cuda` and `emu`: cuBLAS and cuDNN, or our own kernels.
enum class GpuGemm { cublas, own };
GpuGemm gpu_gemm();
void set_gpu_gemm(GpuGemm choice);

}  // namespace fg
