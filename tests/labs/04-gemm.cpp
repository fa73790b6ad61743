#include <chrono>
#include <cstdio>

#include "engine/cpu/gemm.h"
#include "engine/cpu/packed_gemm.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_gemm {

using namespace cpu;
using Pack = Packing<float, Portable>;  // vectors of 4, and tiles of 6 x 8

Tensor matrix(int64_t rows, int64_t cols, bool transposed) {
  return transposed ? transpose(normal({cols, rows}), 0, 1) : normal({rows, cols});
}

Tensor product_of(const Tensor& a, const Tensor& b) {
  return reshape(sum(reshape(a, {a.size(0), a.size(1), 1}) * b, 1), {a.size(0), b.size(1)});
}

void plain() {
  for (int trial = 0; trial < 8; ++trial) {
    const Tensor a = matrix(roll(2, 5), roll(6, 9), trial % 2 == 1),
                 b = matrix(a.size(1), roll(2, 5), trial % 4 > 1), bias = normal({b.size(1)});
    Tensor c = full({a.size(0), b.size(1)}, 1000);
    multiply_plain(read_matrix<float>(a), read_matrix<float>(b), trial < 4 ? nullptr : bias.data<float>(),
                   write_matrix<float>(c));
    require_close(c, trial < 4 ? product_of(a, b) : product_of(a, b) + bias,
                  trial < 4 ? "a b" : "a b + bias");
  }
}

void panels() {
  for (int trial = 0; trial < 8; ++trial) {
    const Tensor x = matrix(roll(3, 9), trial < 2 ? 16 : 4 * roll(1, 5) + roll(1, 3), trial % 2 == 1);
    const auto b = read_matrix<float>(x);
    std::vector<float> packed(4096, 777);
    Pack::panels(b, packed.data());
    for (int64_t k = 0; k < b.rows; ++k) {
      for (int64_t j = 0; j < ceil_div(b.cols, 4) * 4; ++j) {
        const int64_t at = (j / 8 * b.rows + k) * 8 + j % 8;
        require(packed[at] == (j < b.cols ? b(k, j) : 0), "for b ", x.shape(), " and panels of 8, packed[",
                at, "] should be ", j < b.cols ? text("b(", k, ", ", j, ')') : "0, as padding");
      }
    }
    require(packed[ceil_div(b.cols, 8) * 8 * b.rows] == 777, "you wrote past the last panel");
  }
}

void strips() {
  for (int trial = 0; trial < 8; ++trial) {
    const Tensor x = matrix(trial < 2 ? 12 : 6 * roll(0, 3) + roll(1, 5), roll(3, 9), trial % 2 == 1);
    const auto a = read_matrix<float>(x);
    std::vector<float> packed(4096, 777);
    Pack::strips(a, packed.data());
    for (int64_t i = 0; i < a.rows; ++i) {
      for (int64_t k = 0; k < a.cols; ++k) {
        const int64_t at = (i / 6 * a.cols + k) * 6 + i % 6;
        require(packed[at] == a(i, k), "for a ", x.shape(), ", packed[", at, "] should be a(", i, ", ", k,
                ')');
      }
    }
    require(packed[ceil_div(a.rows, 6) * 6 * a.cols] == 777, "you wrote past the last strip");
  }
}

void tile() {
  for (const int64_t depth : {int64_t{1}, int64_t{2}, roll(9, 40)}) {
    for (const bool transposed : {false, true}) {
      const Tensor a = matrix(transposed ? 5 : 6, depth, transposed), b = slice(normal({depth, 12}), 1, 0, 8),
                   start = normal({a.size(0), 8});
      Tensor c = zeros(start.shape());
      Prefetcher prefetch;
      Tile<float, Portable>::multiply(read_matrix<float>(a), read_matrix<float>(b), read_matrix<float>(start),
                                      write_matrix<float>(c), prefetch);
      require_close(
          c, start + product_of(a, b),
          depth == 1 ? "one step"
                     : text(depth, " steps, which must each move on to the next column of a and row of b"));
    }
  }
}

void whole() {
  for (int trial = 0; trial < 4; ++trial) {
    const Tensor a = matrix(roll(260, 270), roll(257, 300), trial % 2 == 1),
                 b = matrix(a.size(1), roll(65, 80), trial > 1);
    require_close(matmul(a, b), product_of(a, b), "a product of several blocks");
  }
}

// The speeds are for interest, and earn no marks.
void trains() {
  train_on_rings({});
  for (const Device device : {Device::reference, Device::cpu}) {
    const int64_t side = device == Device::cpu ? 768 : 256;
    const Tensor x = normal({side, side}).to({.device = device});
    const auto start = std::chrono::steady_clock::now();
    matmul(x, x);
    const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;
    std::printf("          your %s GEMM: %.1f GFLOP/s on one core\n",
                device == Device::cpu ? "packed" : "plain", 2e-9 * std::pow(side, 3) / seconds.count());
  }
}

const Lab kLab({
    {"plain", 15, plain,
     "c is overwritten, not added to, and bias may be null. Index with a(i, k), which knows the strides."},
    {"panels", 20, panels, "column j goes to panel j / kTileCols. Fill the last vector up with zeros."},
    {"strips", 20, strips, "row i goes to strip i / kTileRows, and the last strip may be short."},
    {"step", 20, tile, "add an outer product to `sums`, then move `row` by down_b and `column` by along_a."},
    {"blocks", 15, whole,
     "this runs on the three tasks above, at this CPU's vector width: write kLanes and kTileCols, not 4 and "
     "8."},
    {"train", 10, trains, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_gemm
