// Winograd's F(4 x 4, 3 x 3) (Lavin and Gray, CVPR 2016). A tile of 4 x 4 outputs needs 6 x 6 inputs, and
//   y = A^T [(G w G^T) * (B^T x B)] A
// takes 36 multiplications in place of 144. Summed over the channels, each of the 36 is a matrix product.
//
// It multiplies polynomials by their values at six points: G and A evaluate, and B interpolates. The points
// 0, 3/4, -3/4, 3/2, -3/2 and infinity lose less to rounding than whole numbers: about 2e-6 of the largest y.
#include "engine/cpu/winograd.h"

#include "engine/cpu/matrix.h"
#include "engine/cpu/parallel.h"
#include "engine/kernels.h"
#include "engine/storage.h"

namespace fg::cpu {
namespace {

using kernels::transpose;

template <size_t Rows, size_t Cols>
using Table = std::array<std::array<float, Cols>, Rows>;

template <size_t Rows, size_t Cols>
constexpr Table<Cols, Rows> transposed(const Table<Rows, Cols>& m) {
  Table<Cols, Rows> result{};
  for (size_t i = 0; i < Rows * Cols; ++i) result[i % Cols][i / Cols] = m[i / Cols][i % Cols];
  return result;
}

// clang-format off
constexpr Table<6, 6> kBt{{{81. / 64,         0, -45. / 16,         0, 1, 0},
                           {       0, -27. / 16,  -9. / 4,    3. / 4,  1, 0},
                           {       0,  27. / 16,  -9. / 4,   -3. / 4,  1, 0},
                           {       0, -27. / 32,  -9. / 16,   3. / 2,  1, 0},
                           {       0,  27. / 32,  -9. / 16,  -3. / 2,  1, 0},
                           {       0,  81. / 64,         0, -45. / 16, 0, 1}}};
constexpr Table<6, 3> kG{{{  64. / 81,          0,        0},
                          {-128. / 243, -32. / 81, -8. / 27},
                          {-128. / 243,  32. / 81, -8. / 27},
                          {  32. / 243,  16. / 81,  8. / 27},
                          {  32. / 243, -16. / 81,  8. / 27},
                          {          0,         0,        1}}};
constexpr Table<4, 6> kAt{{{1,        1,         1,       1,        1, 0},
                           {0,  3. / 4,   -3. / 4,   3. / 2,  -3. / 2, 0},
                           {0,  9. / 16,   9. / 16,  9. / 4,   9. / 4, 0},
                           {0, 27. / 64, -27. / 64, 27. / 8, -27. / 8, 1}}};
// clang-format on
constexpr auto kGt = transposed(kG);
constexpr auto kA = transposed(kAt);

constexpr int64_t kPoints = 36, kBand = 64;

// out(i) = sum_k M[i][k] in(k), where each is a run of channels. Unrolling leaves out the zeros of M.
template <const auto& M, class In, class Out>
void apply(int64_t channels, const In& in, const Out& out) {
  constexpr size_t kRows = M.size(), kCols = M[0].size();
#pragma omp simd
  for (int64_t c = 0; c < channels; ++c) {
#pragma GCC unroll 6
    for (size_t i = 0; i < kRows; ++i) {
      float sum = -0.F;
#pragma GCC unroll 6
      for (size_t k = 0; k < kCols; ++k) {
        if (M[i][k] != 0) sum += M[i][k] * in(k)[c];
      }
      out(i)[c] = sum;
    }
  }
}

// Where the small squares of a transform lie. Calls body(tap, offset) for each element of square `index`.
// These are in an image [pixels, C]; elements outside it are passed over.
auto in_image(const Patches& tiles, int64_t first, int64_t channels) {
  return [=](int64_t index, const auto& body) {
    tiles.each_tap(first + index, [&](int64_t tap, int64_t pixel) { body(tap, pixel * channels); });
  };
}

// These are the columns of x [taps, squares, C], perhaps turned by half a circle.
auto in_stack(const Tensor& x, bool turned = false) {
  return [=, taps = x.size(0), strides = x.strides()](int64_t index, const auto& body) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      body(turned ? taps - 1 - tap : tap, tap * strides[0] + index * strides[1]);
    }
  };
}

// Y = M X M^T for `count` squares X of x and Y of y, in every channel.
template <const auto& M, class From, class To>
void transform(int64_t count, const Tensor& x, const From& from, Tensor y, const To& to) {
  constexpr size_t kOut = M.size(), kIn = M[0].size();
  static constexpr float kZeros[kBand] = {};
  const int64_t channels = x.size(-1), bands = ceil_div(channels, kBand);
  const float* source = x.data<float>();
  float* target = y.mutable_data<float>();
  parallel_rows(count * bands, kPoints * kBand, [&](int64_t task) {
    const int64_t first = task % bands * kBand, width = std::min(kBand, channels - first);
    alignas(kCacheLine) float half[kOut][kIn][kBand], unused[kBand];
    const float* in[kIn * kIn];
    float* out[kOut * kOut];
    std::fill_n(in, kIn * kIn, &kZeros[0]);
    std::fill_n(out, kOut * kOut, &unused[0]);
    from(task / bands, [&](int64_t tap, int64_t offset) { in[tap] = source + offset + first; });
    to(task / bands, [&](int64_t tap, int64_t offset) { out[tap] = target + offset + first; });
    for (size_t j = 0; j < kIn; ++j) {
      apply<M>(
          width, [&](size_t k) { return in[k * kIn + j]; }, [&](size_t i) { return half[i][j]; });
    }
    for (size_t i = 0; i < kOut; ++i) {
      apply<M>(
          width, [&](size_t k) { return half[i][k]; }, [&](size_t j) { return out[i * kOut + j]; });
    }
  });
}

// The transformed squares, as [36, count, C]. A gap keeps the 36 from falling on the same sets of the cache.
Tensor new_stack(int64_t count, int64_t channels) {
  const int64_t pitch = count * channels + kCacheLine / sizeof(float);
  return Tensor({kPoints, pitch}, {}).view({kPoints, count, channels}, {pitch, channels, 1});
}

template <const auto& M, class From>
Tensor transformed(int64_t count, const Tensor& x, const From& from) {
  const Tensor stack = new_stack(count, x.size(-1));
  transform<M>(count, x, from, stack, in_stack(stack));
  return stack;
}

// The tiles of the output, and the inputs of each.
struct Tiles {
  Tiles(const Patches& patches, const Tensor& y)
      : of_x{{patches.down.inputs, 6, 4, patches.down.padding},
             {patches.across.inputs, 6, 4, patches.across.padding}},
        of_y{{patches.down.outputs, 4, 4}, {patches.across.outputs, 4, 4}} {
    of_x.down.outputs = of_y.down.outputs = ceil_div(patches.down.outputs, 4);  // the last may hang over
    of_x.across.outputs = of_y.across.outputs = ceil_div(patches.across.outputs, 4);
    count = y.size(0) / patches.outputs() * of_y.outputs();
  }

  Patches of_x, of_y;
  int64_t count;
};

// u is G w G^T, as [36, C, F].
void convolve(const Patches& patches, const Tensor& x, const Tensor& u, Tensor& y) {
  const Tiles tiles(patches, y);
  const int64_t step = rows_per_piece(kPoints * x.size(1), y.size(1));
  for (int64_t first = 0; first < tiles.count; first += step) {
    const int64_t count = std::min(step, tiles.count - first);
    Tensor products = new_stack(count, y.size(1));
    kernels::gemm(transformed<kBt>(count, x, in_image(tiles.of_x, first, x.size(1))), u, {}, products);
    transform<kAt>(count, products, in_stack(products), y, in_image(tiles.of_y, first, y.size(1)));
  }
}

}  // namespace

// With few channels or small images, the transforms would cost more than they save.
bool suits_winograd(const Patches& patches, const Tensor& x, const Tensor& weight) {
  const auto suits = [](const Slide& s) {
    return s.size == 3 && s.stride == 1 && s.dilation == 1 && s.outputs >= 7;
  };
  return suits(patches.down) && suits(patches.across) && x.size(1) == weight.size(2) &&
         std::min(weight.size(0), weight.size(2)) >= 32 && x.dtype() == DType::float32 &&
         precision() != Precision::bf16;
}

void winograd(const Patches& patches, const Tensor& x, const Tensor& weight, Tensor& y) {
  const Tensor u = prepared(weight, typeid(Tiles), [&] {
    return transformed<kG>(weight.size(0), weight, in_stack(transpose(weight, 0, 1)));
  });
  convolve(patches, x, transpose(u, 1, 2), y);
}

// With a stride of 1, dx is itself a convolution: of dy, with each filter turned by half a circle.
void winograd_input_gradient(const Patches& patches, const Tensor& weight, const Tensor& dy, Tensor& dx) {
  const auto back = [](const Slide& s) { return Slide(s.outputs, 3, 1, 2 - s.padding); };
  const Tensor u =
      transformed<kG>(weight.size(0), weight, in_stack(transpose(weight, 0, 1), /*turned=*/true));
  convolve({back(patches.down), back(patches.across)}, dy, u, dx);
}

// The formula is linear in w, and its transpose is dw = G^T [sum over the tiles of (A dy A^T) * (B^T x B)] G.
void winograd_weight_gradient(const Patches& patches, const Tensor& x, const Tensor& dy, Tensor& dweight) {
  const Tiles tiles(patches, dy);
  const int64_t step = rows_per_piece(kPoints * x.size(1), dy.size(1));
  Tensor total;
  for (int64_t first = 0; first < tiles.count; first += step) {
    const int64_t count = std::min(step, tiles.count - first);
    const Tensor of_dy = transformed<kA>(count, dy, in_image(tiles.of_y, first, dy.size(1)));
    const Tensor of_x = transformed<kBt>(count, x, in_image(tiles.of_x, first, x.size(1)));
    Tensor part = new_stack(dy.size(1), x.size(1));
    kernels::gemm(transpose(of_dy, 1, 2), of_x, {}, part);
    if (total.defined()) kernels::map_into(part, fn::Add{}, part, total);
    total = part;
  }
  transform<kGt>(dy.size(1), total, in_stack(total), dweight, in_stack(transpose(dweight, 0, 1)));
}

}  // namespace fg::cpu
