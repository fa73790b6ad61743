#include "engine/cuda/common.cuh"
#include "engine/emu/traffic.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_kernels {

using namespace emu;

void require_coalesced(const CountTraffic& count) {
  for (const auto& [name, traffic] : count.by_kernel()) {
    require(traffic.moved_bytes <= 2 * traffic.asked_bytes, name, " moved ", traffic.moved_bytes,
            " bytes to use ", traffic.asked_bytes, ". Neighbouring threads must take neighbouring elements.");
  }
}

// The sizes are odd, since multiples of 4 have a faster kernel.
void adds() {
  const Tensor a = normal({roll(600, 700) | 1}), b = normal(a.shape());
  require_close(a.to(kEmu) + b.to(kEmu), a + b, "a + b");
}

void maps() {
  const Tensor a = normal({roll(40, 50) | 1, roll(60, 70) | 1}), b = normal(a.shape()),
               row = normal({a.size(1)});
  require_close(a.to(kEmu) + row.to(kEmu), a + row, "a matrix plus a row");
  require_close(exp(transpose(a.to(kEmu), 0, 1)), exp(transpose(a, 0, 1)), "exp of a transposed matrix");
  const CountTraffic count;
  require_close(a.to(kEmu) * b.to(kEmu), a * b, "a * b");
  require_coalesced(count);
  require(count.by_kernel().at("map_kernel").asked_bytes == 12 * a.numel(),
          "each element must be done once, by one thread");
}

__global__ void largest_kernel(int lanes, const float* x, float* out) {
  out[threadIdx.x] = warp_reduce(
      x[threadIdx.x], [](float a, float b) { return std::fmax(a, b); }, lanes);
}
__global__ void total_kernel(int lanes, const float* x, float* out) {
  out[threadIdx.x] = warp_reduce(
      x[threadIdx.x], [](float a, float b) { return a + b; }, lanes);
}

void reduces_warps() {
  for (const int lanes : {32, 16}) {
    const Tensor x = normal({64 / lanes, lanes}), on_device = x.to(kEmu);
    Tensor out(x.shape(), kEmu);
    total_kernel<<<1, 64>>>(lanes, read<float>(on_device), write<float>(out));
    require_close(out, expand(sum(x, 1), x.shape()),
                  text("the sum of ", lanes, " lanes, which every lane must get"), 1e-3);
    largest_kernel<<<1, 64>>>(lanes, read<float>(on_device), write<float>(out));
    const Values values = x.values();
    require(out.values()[3] == *std::max_element(values.begin(), values.begin() + lanes),
            "the maximum is wrong. Use `combine`, not +.");
  }
}

void sums_rows() {
  for (const int64_t n : {roll(2, 30), roll(700, 900)}) {
    const Tensor x = uniform({3, n});
    require_close(sum(x.to(kEmu), 1), sum(x, 1), text("the sums of 3 rows of ", n));
  }
  const Tensor x = uniform({2, 4096}).to(kEmu);
  const CountTraffic count;
  sum(x, 1);
  require_coalesced(count);
}

__global__ void two_sums_kernel(const float* x, float* out) {
  __shared__ float partial[kBlock];
  const auto term = [&](int64_t row) { return x[row * kWarp + lane()]; };
  const float once = column_sum(20, true, partial, term);
  out[threadIdx.x] = once + column_sum(20, true, partial, term);
}

void sums_columns() {
  const Tensor x = uniform({2, roll(20, 40), roll(33, 60)});
  require_close(sum(x.to(kEmu), 1), sum(x, 1), "the sums of columns");
  const Tensor band = uniform({20, kWarp}), on_device = band.to(kEmu);
  Tensor out({kWarpsPerBlock, kWarp}, kEmu);
  two_sums_kernel<<<1, kBlock>>>(read<float>(on_device), write<float>(out));
  require_close(out, expand(2 * sum(band, 0), out.shape()), "two sums in a row, which every warp must get");
}

void softmaxes() {
  const Tensor x = normal({roll(9, 15), roll(33, 63)});
  require_close(softmax(x.to(kEmu)), softmax(x), "softmax");
  require_close(softmax((x + 200).to(kEmu)), softmax(x + 200),
                "softmax of large numbers, where exp overflows unless the row's maximum is taken off");
}

// Softmax regression on the squared coordinates.
// Every sum, softmax and elementwise op is one of this lab's kernels.
void trains() {
  const Rings data(kEmu);
  const Tensor features = data.points * data.points - 1, targets = one_hot(data.labels, 2, kEmu);
  Linear model(2, 2);
  model.to(kEmu);
  fit(model, 16, 0.2, [&] { return -sum(targets * log(softmax(model(features)))) / 64; });
  require_accuracy(model(features), data.labels, 0.85);
}

const Lab kLab({
    {"add", 5, adds,
     "thread threadIdx.x of block blockIdx.x takes element blockIdx.x * blockDim.x + threadIdx.x, if there "
     "is one."},
    {"map", 10, maps,
     "there are fewer threads than elements: loop from first_element() by element_stride(). A NaN is memory "
     "that nobody wrote."},
    {"warp_reduce", 15, reduces_warps,
     "exchange with the lane lanes / 2 away, then half as far, down to 1, by __shfl_xor_sync."},
    {"block_sum", 20, sums_rows,
     "warps meet in shared memory, with __syncthreads() between writing and reading. All 32 lanes must reach "
     "a shuffle."},
    {"column_sum", 20, sums_columns,
     "the test calls it twice on one `partial`, so it needs a barrier after the writes and another after the "
     "reads. Threads past the last column must reach both."},
    {"softmax", 15, softmaxes,
     "a warp past the last row returns at once. Subtract the row's maximum before exp."},
    {"train", 15, trains, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_kernels
