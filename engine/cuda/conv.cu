// A convolution and each of its gradients is a matrix product, c[i, j] = sum_k a(i, k) b(j, k), for every
// group. The matrices of patches are never built: a() and b() work out where each element lies as it is
// needed. The maths is derived in autograd/conv_ops.cpp.
#include "engine/cuda/cudnn.cuh"
#include "engine/cuda/tile.cuh"
#include "engine/kernels.h"
#include "engine/patches.h"

namespace fg::FG_GPU {

namespace {

// How x, the weight and y are indexed within group g. A pixel of -1 is padding.
struct Layout {
  Layout(const Patches& patches, const Tensor& x, const Tensor& weight)
      : patches(patches),
        groups(x.size(1) / weight.size(2)),
        channels(weight.size(2)),
        filters(weight.size(0) / groups) {}

  __device__ int64_t at_x(int64_t g, int64_t pixel, int64_t c) const {
    return (pixel * groups + g) * channels + c;
  }
  __device__ int64_t at_y(int64_t g, int64_t pixel, int64_t f) const {
    return (pixel * groups + g) * filters + f;
  }
  __device__ int64_t at_weight(int64_t g, int64_t f, int64_t k) const {
    return (g * filters + f) * patches.taps() * channels + k;
  }

  // Element k, a tap and a channel, of an output pixel's patch.
  template <class T>
  __device__ T patch(const T* x, int64_t g, int64_t output, int64_t k) const {
    const int64_t input = patches.input_of(output, k / channels);
    return input < 0 ? T(0) : x[at_x(g, input, k % channels)];
  }

  Patches patches;
  int64_t groups, channels, filters;  // the last two are those of one group
};

// i is an output pixel, j a filter, and k an element of the patch.
template <class T>
struct ConvForward : Layout {
  static constexpr bool kAAlongI = false,
                        kBAlongJ = false;  // whether neighbours in memory differ in i or j, not k
  __device__ T a(int64_t g, int64_t i, int64_t k) const { return patch(x, g, i, k); }
  __device__ T b(int64_t g, int64_t j, int64_t k) const { return weight[at_weight(g, j, k)]; }
  __device__ void store(int64_t g, int64_t i, int64_t j, T c) const { y[at_y(g, i, j)] = c; }
  const T *x, *weight;
  T* y;
};

// i is an input pixel, j a channel, and k a tap and a filter.
template <class T>
struct ConvInputGradient : Layout {
  static constexpr bool kAAlongI = false, kBAlongJ = true;
  __device__ T a(int64_t g, int64_t i, int64_t k) const {
    const int64_t output = patches.output_of(i, k / filters);
    return output < 0 ? T(0) : dy[at_y(g, output, k % filters)];
  }
  __device__ T b(int64_t g, int64_t j, int64_t k) const {
    return weight[at_weight(g, k % filters, k / filters * channels + j)];
  }
  __device__ void store(int64_t g, int64_t i, int64_t j, T c) const { dx[at_x(g, i, j)] = c; }
  const T *weight, *dy;
  T* dx;
};

// i is a filter, j an element of the patch, and k an output pixel. That would be few, long sums, so each is
// cut into parts: product `index` is for group index % groups, and takes `length` pixels of part index /
// groups.
template <class T>
struct ConvWeightGradient : Layout {
  static constexpr bool kAAlongI = true, kBAlongJ = true;
  __device__ T a(int64_t index, int64_t i, int64_t k) const {
    const int64_t output = index / groups * length + k;
    return output < outputs ? dy[at_y(index % groups, output, i)] : T(0);
  }
  __device__ T b(int64_t index, int64_t j, int64_t k) const {
    const int64_t output = index / groups * length + k;
    return output < outputs ? patch(x, index % groups, output, j) : T(0);
  }
  __device__ void store(int64_t index, int64_t i, int64_t j, T c) const { parts[at_weight(index, i, j)] = c; }
  int64_t outputs, length;
  const T *x, *dy;
  T* parts;
};

struct Sizes {
  int64_t products, rows, cols, depth;
};

// The plain way: a thread for each element of c.
template <class T, class Product>
__global__ void conv_direct_kernel(Product product, Sizes n) {
  for (int64_t at = first_element(); at < n.rows * n.products * n.cols; at += element_stride()) {
    const int64_t i = at / n.cols / n.products, index = at / n.cols % n.products, j = at % n.cols;
    T total = 0;
    for (int64_t k = 0; k < n.depth; ++k) total += product.a(index, i, k) * product.b(index, j, k);
    product.store(index, i, j, total);
  }
}

// What a Tile needs of a matrix, with a function in place of memory.
template <class Element>
struct Computed {
  __device__ auto operator()(int64_t i, int64_t k) const { return element(i, k); }
  int64_t rows, cols, row_stride;
  Element element;
};

// A block for each tile of c, as in gemm.cu.
template <class T, class Product>
__global__ void __launch_bounds__(kBlock) conv_tiled_kernel(Product product, Sizes n) {
  __shared__ __align__(16) T room[Tile<T, 4>::kRoom];
  Tile<T, 4> tile;
  const int64_t across = ceil_div(n.cols, tile.kSide), tiles = ceil_div(n.rows, tile.kSide) * across;
  const int64_t index = blockIdx.x / tiles;
  const int64_t top = blockIdx.x % tiles / across * tile.kSide, left = blockIdx.x % across * tile.kSide;
  const auto of_a = [&](int64_t i, int64_t k) { return product.a(index, top + i, k); };
  const auto of_b = [&](int64_t j, int64_t k) { return product.b(index, left + j, k); };
  const Computed<decltype(of_a)> a{n.rows - top, n.depth, Product::kAAlongI, of_a};
  const Computed<decltype(of_b)> b{n.cols - left, n.depth, Product::kBAlongJ, of_b};

  tile.add_product(a, b, room);
  tile.each(a.rows, b.rows, [&](int i, int j) {
    product.store(index, top + tile.row(i), left + tile.col(j), tile.value[i][j]);
  });
}

// A narrow product, such as a depthwise convolution's, would leave most of a tile empty.
template <class T, class Product>
void launch_product(const Product& product, Sizes n) {
  constexpr int64_t kSide = Tile<T, 4>::kSide;
  if (std::min(n.rows, n.cols) < 8) {
    const unsigned grid = grid_for_elements(n.products * n.rows * n.cols);
    conv_direct_kernel<T><<<grid, kBlock, 0, current_stream()>>>(product, n);
    check_launch("conv_direct_kernel");
  } else {
    const unsigned grid = grid_of(n.products * ceil_div(n.rows, kSide) * ceil_div(n.cols, kSide));
    conv_tiled_kernel<T><<<grid, kBlock, 0, current_stream()>>>(product, n);
    check_launch("conv_tiled_kernel");
  }
}

}  // namespace

void conv_gpu(const Patches& patches, const Tensor& x, const Tensor& weight, const Tensor& bias, Tensor& y) {
  const Tensor pixels = kernels::as_operand(x), filters = kernels::as_operand(weight);
  if (!cudnn_conv(patches, pixels, filters, y)) {
    const Layout l(patches, x, weight);
    with_element_type(x, [&]<class T>() {
      launch_product<T>(ConvForward<T>{l, read<T>(pixels), read<T>(filters), write<T>(y)},
                        {l.groups, y.size(0), l.filters, patches.taps() * l.channels});
    });
  }
  if (bias.defined()) kernels::map_into(y, fn::Add{}, y, bias);
}

void conv_input_gradient_gpu(const Patches& patches, const Tensor& weight, const Tensor& dy, Tensor& dx) {
  const Layout l(patches, dx, weight);
  const Tensor filters = kernels::as_operand(weight), gradient = kernels::as_operand(dy);
  with_element_type(dy, [&]<class T>() {
    launch_product<T>(ConvInputGradient<T>{l, read<T>(filters), read<T>(gradient), write<T>(dx)},
                      {l.groups, dx.size(0), l.channels, patches.taps() * l.filters});
  });
}

void conv_weight_gradient_gpu(const Patches& patches, const Tensor& x, const Tensor& dy, Tensor& dweight) {
  constexpr int64_t kShortestPart = 128, kMostElements = 1 << 22;
  const Layout l(patches, x, dweight);
  const Tensor pixels = kernels::as_operand(x), gradient = kernels::as_operand(dy);
  const int64_t outputs = dy.size(0);
  const int64_t length = std::max(kShortestPart, ceil_div(outputs, ceil_div(kMostElements, dweight.numel())));
  Tensor parts({ceil_div(outputs, length), dweight.numel()}, dy.options());
  with_element_type(dy, [&]<class T>() {
    launch_product<T>(
        ConvWeightGradient<T>{l, outputs, length, read<T>(pixels), read<T>(gradient), write<T>(parts)},
        {parts.size(0) * l.groups, l.filters, patches.taps() * l.channels, std::min(length, outputs)});
  });
  kernels::copy_into(kernels::reshape(dweight, {-1}), kernels::sum_to(parts, {dweight.numel()}));
}

}  // namespace fg::FG_GPU
