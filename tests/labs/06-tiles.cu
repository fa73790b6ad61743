#include <cstdio>

#include "engine/cuda/tile.cuh"
#include "engine/emu/traffic.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_tiles {

using namespace emu;
using Square = Tile<float, 4>;
constexpr int kPart = Square::kDepth * Square::kPitch;

// [1, rows, cols] on emu.
Tensor matrix(int64_t rows, int64_t cols, bool transposed) {
  return transposed ? transpose(normal({1, cols, rows}).to(kEmu), 1, 2) : normal({1, rows, cols}).to(kEmu);
}
ReadMatrix<float> seen(const Tensor& x) { return Matrices(read_strided<float>(x), x)[0]; }

__global__ void stage_kernel(ReadMatrix<float> m, int64_t first_k, float* out) {
  __shared__ __align__(16) float part[kPart];
  Square::stage(m, first_k, part);
  __syncthreads();
  for (int at = static_cast<int>(threadIdx.x); at < kPart; at += kBlock) {
    if (at % Square::kPitch < Square::kSide) out[at] = part[at];
  }
}

void stages() {
  for (int trial = 0; trial < 4; ++trial) {
    const Tensor m = matrix(trial < 2 ? 64 : roll(30, 60), trial < 2 ? 32 : roll(20, 30), trial % 2 == 1);
    Tensor out({kPart}, kEmu);
    stage_kernel<<<1, kBlock>>>(seen(m), int64_t{16}, write<float>(out));
    const Values part = out.values(), values = m.values();
    for (int64_t k = 0; k < Square::kDepth; ++k) {
      for (int64_t i = 0; i < Square::kSide; ++i) {
        const bool inside = i < m.size(1) && 16 + k < m.size(2);
        require(part[k * Square::kPitch + i] == (inside ? values[i * m.size(2) + 16 + k] : 0), "with m ",
                m.shape().from(1), " and first_k 16, part[", k, " * kPitch + ", i, "] is ",
                part[k * Square::kPitch + i], ", and should be ",
                inside ? text("m(", i, ", ", 16 + k, ')') : "0");
      }
    }
  }
}

__global__ void twice_kernel(ReadMatrix<float> a, ReadMatrix<float> b, float* out) {
  Square tile;
  __shared__ __align__(16) float room[Square::kRoom];
  tile.add_product(a, b, room);
  tile.add_product(a, b, room);
  Square::each(a.rows, b.rows,
               [&](int i, int j) { out[Square::row(i) * b.rows + Square::col(j)] = tile.value[i][j]; });
}

void adds_products() {
  for (const bool full_size : {true, false}) {
    const Tensor a = matrix(full_size ? 64 : roll(5, 40), full_size ? 16 : roll(33, 47), false),
                 b = matrix(full_size ? 64 : roll(41, 63), a.size(2), true);
    Tensor out({1, a.size(1), b.size(1)}, kEmu);
    twice_kernel<<<1, kBlock>>>(seen(a), seen(b), write<float>(out));
    require_close(out, 2 * matmul(a.to(Device::cpu), transpose(b.to(Device::cpu), 1, 2)),
                  "a b^T, added twice to one tile");
  }
}

void multiplies() {
  set_gpu_gemm(GpuGemm::own);
  const Tensor x = normal({roll(65, 100), roll(17, 30)}), weight = normal({roll(129, 150), x.size(1)}),
               bias = normal({weight.size(0)});
  require_close(linear(x.to(kEmu), weight.to(kEmu)), linear(x, weight), "a product of 2 x 3 tiles");
  require_close(linear(x.to(kEmu), weight.to(kEmu), bias.to(kEmu)), linear(x, weight, bias),
                "a product with a bias");
  const Tensor a = normal({3, 70, 5}), b = normal({3, 5, roll(2, 9)});
  require_close(matmul(a.to(kEmu), b.to(kEmu)), matmul(a, b), "a batch of 3 products");
}

// Each of the four blocks must load its two bands once, and the result is stored once.
void saves_traffic() {
  set_gpu_gemm(GpuGemm::own);
  constexpr int64_t kSide = 128, kInner = 256, kLeast = int64_t{4} * (kSide * kInner * 4 + kSide * kSide);
  for (const bool transposed : {false, true}) {
    const Tensor a = matrix(kSide, kInner, transposed), b = matrix(kInner, kSide, transposed),
                 expected = matmul(a.to(Device::cpu), b.to(Device::cpu));
    const CountTraffic count;
    const Tensor c = matmul(a, b);
    const Traffic traffic = count.by_kernel().at("gemm_kernel");
    require_close(c, expected, "the product");
    std::printf("          %s\n", text(transposed ? "column" : "row", "-major: ", traffic.asked_bytes,
                                       " global bytes asked for, ", traffic.moved_bytes, " moved; ",
                                       traffic.shared_passes, " shared passes, of which ",
                                       traffic.shared_passes - traffic.least_passes, " are bank conflicts")
                                      .c_str());
    require(traffic.asked_bytes <= kLeast * 11 / 10, "the kernel asks for ", traffic.asked_bytes,
            " bytes of global memory, where tiling needs ", kLeast);
    require(traffic.moved_bytes <= kLeast * 3 / 2, "with ", transposed ? "column" : "row",
            "-major a and b, the loads are not coalesced: ", traffic.moved_bytes, " bytes move, and at most ",
            kLeast * 3 / 2, " may");
    require(traffic.shared_passes <= 2 * traffic.least_passes,
            "most passes through shared memory are bank conflicts");
    require(traffic.least_passes <= 80000, "there are ", traffic.least_passes,
            " reads and writes of shared memory by a warp. Read each value once for each k, into registers.");
  }
}

void trains() {
  set_gpu_gemm(GpuGemm::own);
  train_on_rings(kEmu);
}

const Lab kLab({
    {"stage", 20, stages, "256 threads fill 16 x 64 places, those outside m with 0."},
    {"add_product", 25, adds_products,
     "one __syncthreads() goes between staging and reading, and another before the next staging. Every "
     "thread must reach both."},
    {"kernel", 20, multiplies,
     "blockIdx.x counts the tiles of all the matrices. add_product takes a band of b's transpose."},
    {"traffic", 20, saves_traffic,
     "b's band is transposed, so the two bands run different ways. In stage, neighbouring threads take "
     "neighbouring i if m.row_stride is 1, and neighbouring k otherwise."},
    {"train", 15, trains, "this runs on the first three tasks."},
});

}  // namespace fg::lab::of_tiles
