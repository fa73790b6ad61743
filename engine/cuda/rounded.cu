#include "engine/cuda/rounded.cuh"

#include <mutex>

#include "engine/kernels.h"
#include "engine/storage.h"

namespace fg::FG_GPU {
namespace {

__global__ void cast_kernel(int64_t count, const float* __restrict__ x, uint16_t* __restrict__ out) {
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    out[i] = static_cast<uint16_t>(bfloat16_bits(x[i]));
  }
}

__global__ void cast_quads_kernel(int64_t quads, const float* __restrict__ x, uint16_t* __restrict__ out) {
  for (int64_t i = first_element(); i < quads; i += element_stride()) store_rounded(out, i, load_quad(x, i));
}

// All the memory that x spans, so that its strides still hold.
void cast(const Tensor& x, uint16_t* out) {
  const int64_t count = x.extent();
  if (starts_a_quad(x) && count % 4 == 0) {
    cast_quads_kernel<<<grid_for_elements(count), kBlock, 0, current_stream()>>>(count / 4,
                                                                                 read_strided<float>(x), out);
  } else {
    cast_kernel<<<grid_for_elements(count), kBlock, 0, current_stream()>>>(count, read_strided<float>(x),
                                                                           out);
  }
  check_launch("cast_kernel");
}

// The copy keeps its address for as long as the storage lives, which a graph relies on.
uint16_t* copy_of(Storage& storage) {
  Tensor& copy = storage.rounded().copy;
  if (!copy.defined()) copy = Tensor({storage.capacity() / 8}, {DType::float32, storage.device()});
  return reinterpret_cast<uint16_t*>(copy.storage()->address());
}

}  // namespace

const uint16_t* read_rounded(const Tensor& x) {
  static std::mutex mutex;  // threads may share a model
  const std::lock_guard lock(mutex);
  Storage& storage = *x.storage();
  Storage::Rounded& known = storage.rounded();
  const int64_t begin = read_strided<float>(x) - reinterpret_cast<const float*>(storage.address());
  const int64_t end = begin + x.extent();
  uint16_t* rounded = copy_of(storage) + begin;
  if (begin >= known.begin && end <= known.end && !storage.is_exposed()) return rounded;

  run_timed("cast", x.device(), {&x}, [&] { cast(x, rounded); });
  const bool touches = begin <= known.end && end >= known.begin && known.begin < known.end;
  known.begin = touches ? std::min(begin, known.begin) : begin;
  known.end = touches ? std::max(end, known.end) : end;
  return rounded;
}

uint16_t* write_rounded(Tensor& x) {
  Storage& storage = *x.storage();
  if (precision_of(x) != Precision::bf16 || gpu_gemm() != GpuGemm::cublas ||
      x.address() != storage.address()) {
    return nullptr;
  }
  storage.rounded().begin = 0;
  storage.rounded().end = x.numel();
  return copy_of(storage);
}

}  // namespace fg::FG_GPU
