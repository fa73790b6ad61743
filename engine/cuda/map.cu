#include "engine/cuda/rounded.cuh"
#include "engine/kernels.h"

namespace fg::FG_GPU {
namespace {

// The first kernel to read: a thread for each element. The last block may have threads to spare.
template <class T>
__global__ void add_kernel(int64_t n, const T* a, const T* b, T* c) {
  // <lab 5 add>
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
  // </lab>
}

template <class T>
__global__ void fill_kernel(T value, Walk walk, T* out) {
  for (int64_t i = first_element(); i < walk.count; i += element_stride()) out[walk.offsets(i).out] = value;
}

// Any function, over any strides. No pointer here is __restrict__, since the result may replace an operand.
template <class F, class T>
__global__ void map_kernel(F f, Walk walk, const T* a, const T* b, T* out) {
  // <lab 5 map>
  for (int64_t i = first_element(); i < walk.count; i += element_stride()) {
    const Walk::Offsets at = walk.offsets(i);
    out[at.out] = f(fn::LibraryMath{}, a[at.a], b[at.b]);
  }
  // </lab>
}

// The same for contiguous float32, with loads and stores of 16 bytes. A function that ignores b does not load
// it.
template <class F>
__global__ void map_quads_kernel(F f, int64_t quads, const float* a, const float* b, Result<float> out) {
  for (int64_t i = first_element(); i < quads; i += element_stride()) {
    Quad<float> left = load_quad(a, i);
    const Quad<float> right = load_quad(b, i);
    for (int j = 0; j < 4; ++j) left.value[j] = f(fn::LibraryMath{}, left.value[j], right.value[j]);
    out.store_quad(i, left);
  }
}

// In a transformer, these stand between two products.
template <class F>
constexpr bool kFeedsProduct = fn::kIsOneOf<F, fn::Forward<fn::Gelu>, fn::Backward<fn::Gelu>,
                                            fn::Forward<fn::GeluTanh>, fn::Backward<fn::GeluTanh>>;

template <class T>
struct Parts {
  const T* values[kMostJoined];
  int64_t widths[kMostJoined];
};

template <class T>
__global__ void join_kernel(Parts<T> parts, int64_t count, int64_t width, Result<T> out) {
  for (int64_t i = first_element(); i < count; i += element_stride()) {
    const int64_t row = i / width;
    int64_t col = i % width;
    for (int part = 0; part < kMostJoined; ++part) {
      if (col >= 0 && col < parts.widths[part]) {
        out.store(i, parts.values[part][row * parts.widths[part] + col]);
      }
      col -= parts.widths[part];
    }
  }
}

}  // namespace

void map_gpu(const fn::Map& function, const Tensor& a, const Tensor& b, Tensor& out) {
  const Walk walk(out, a, b);
  const int64_t n = walk.count;
  if (n == 0) return;
  const bool contiguous = a.is_contiguous() && b.is_contiguous() && out.is_contiguous();
  const bool in_quads = contiguous && out.dtype() == DType::float32 && n % 4 == 0 && starts_a_quad(a) &&
                        starts_a_quad(b) && starts_a_quad(out);
  with_function(function, out, [&]<class T, class F>(F f) {
    if constexpr (std::is_same_v<F, fn::Fill>) {
      fill_kernel<<<grid_for_elements(n), kBlock, 0, current_stream()>>>(T(f.value), walk,
                                                                         write_strided<T>(out));
    } else if (in_quads) {
      map_quads_kernel<<<grid_for_elements(n), kBlock, 0, current_stream()>>>(
          f, n / 4, read<float>(a), read<float>(b), Result<float>(out, kFeedsProduct<F>));
    } else if (std::is_same_v<F, fn::Add> && contiguous) {
      add_kernel<<<grid_of(ceil_div(n, kBlock)), kBlock, 0, current_stream()>>>(n, read<T>(a), read<T>(b),
                                                                                write<T>(out));
    } else {
      map_kernel<<<grid_for_elements(n), kBlock, 0, current_stream()>>>(
          f, walk, read_strided<T>(a), read_strided<T>(b), write_strided<T>(out));
    }
  });
  check_launch("map_kernel");
}

// Rows of several parts are what attention's backward pass gives its projection.
void join_gpu(const std::vector<Tensor>& parts, Tensor& out) {
  with_any_type(out, [&]<class T>() {
    Parts<T> all{};
    for (size_t i = 0; i < parts.size(); ++i) {
      all.values[i] = read<T>(parts[i]);
      all.widths[i] = parts[i].size(1);
    }
    join_kernel<T><<<grid_for_elements(out.numel()), kBlock, 0, current_stream()>>>(
        all, out.numel(), out.size(1), Result<T>(out, /*for_product=*/out.size(0) > 1));
    check_launch("join_kernel");
  });
}

}  // namespace fg::FG_GPU
