// The emulator as the device emu. tests/emucc has each kind of fault, in programs of their own.
#include <cublas_v2.h>

#include "engine/cuda/common.cuh"
#include "engine/emu/scheduler.h"
#include "tests/support.h"

namespace fg::emu {
namespace {

constexpr Options kOnEmu{.device = Device::emu};

__global__ void reverse_kernel(float* x, bool with_barrier) {
  extern __shared__ float staged[];  // NOLINT(clang-diagnostic-undefined-internal)
  staged[threadIdx.x] = x[threadIdx.x];
  if (with_barrier) __syncthreads();
  x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

__global__ void early_return_kernel() {
  if (threadIdx.x >= 40) return;
  __syncthreads();
}

__global__ void store_kernel(float* x, int offset) {
  x[int64_t{blockIdx.x} * blockDim.x + threadIdx.x + offset] = 1;
}
__global__ void order_kernel(float* x) { atomicExch(x, static_cast<float>(threadIdx.x)); }

template <class... Parameters, class... Arguments>
std::string fault_of(void (*kernel)(Parameters...), dim3 blocks, dim3 threads, size_t shared_bytes,
                     Arguments... arguments) {
  return error_of<KernelError>(
      [&] { kernel<<<blocks, threads, shared_bytes, current_stream()>>>(arguments...); });
}

class Emu : public testing::Test {
  void TearDown() override { set_thread_order(ThreadOrder::varying); }
};

TEST_F(Emu, AKernelIsNotGivenATensorOfAnotherTypeOrLayout) {
  Tensor x = normal({3, 5}, kOnEmu), view = transpose(x, 0, 1);
  EXPECT_TRUE(contains(error_of<ShapeError>([&] { read<double>(x); }), "float32 tensor as float64"));
  EXPECT_THROW(write<double>(x), ShapeError);
  EXPECT_TRUE(contains(error_of<ShapeError>([&] { read<float>(view); }), "contiguous()"));
  EXPECT_THROW(write<float>(view), ShapeError);
  EXPECT_TRUE(read<float>(view.contiguous()));
}

TEST_F(Emu, CatchesAMissingBarrierInEveryOrder) {
  for (const ThreadOrder order : {ThreadOrder::forward, ThreadOrder::reverse, ThreadOrder::shuffled}) {
    set_thread_order(order);
    Tensor x = normal({70}, kOnEmu);
    const Values before = x.values();
    reverse_kernel<<<1, 70, 280>>>(write<float>(x), true);
    EXPECT_EQ(x.values(), Values(before.rbegin(), before.rend()));
    const std::string fault = fault_of(reverse_kernel, 1, 70, 280, write<float>(x), false);
    for (const char* part : {"missing barrier", "reverse_kernel", "emu_test.cu:15", "emu_test.cu:17"}) {
      EXPECT_TRUE(contains(fault, part));
    }
  }
}

TEST_F(Emu, WantsEveryThreadAtABarrier) {
  EXPECT_TRUE(contains(fault_of(early_return_kernel, 1, 64, 0), "thread (40, 0, 0) never reaches"));
}

TEST_F(Emu, CatchesAnOverrunByOneElementWithinTheCachesBlock) {
  zeros({64}, kOnEmu);  // leaves a block that is large enough
  Tensor x({63}, kOnEmu);
  EXPECT_TRUE(contains(fault_of(store_kernel, 2, 32, 0, write<float>(x), 0),
                       "block (1, 0, 0), thread (31, 0, 0): out of bounds: write of 4 bytes at byte 252"));
  EXPECT_TRUE(contains(fault_of(store_kernel, 1, 32, 0, write<float>(x), -1), "out of bounds"));
}

TEST_F(Emu, CatchesAUseOfATensorThatIsGone) {
  Tensor x({32}, kOnEmu);
  float* stale = write<float>(x);
  x = {};
  EXPECT_TRUE(contains(fault_of(store_kernel, 1, 32, 0, stale, 0), "use after free"));
}

TEST_F(Emu, KeepsHostAndDeviceMemoryApart) {
  const Tensor x = ones({4}, kOnEmu);
  EXPECT_TRUE(contains(error_of<KernelError>([&] { x.data<float>(); }), "host code cannot read"));
  Tensor host = zeros({32});
  EXPECT_TRUE(contains(fault_of(store_kernel, 1, 32, 0, write<float>(host), 0), "host memory"));
}

TEST_F(Emu, HoldsTheLaunchLimits) {
  EXPECT_TRUE(contains(fault_of(early_return_kernel, 0, 32, 0), "empty"));
  EXPECT_TRUE(contains(fault_of(early_return_kernel, 1, 1025, 0), "1024 threads"));
}

TEST_F(Emu, ARecycledBlockCountsAsNeverWritten) {
  zeros({5}, kOnEmu);  // leaves a block of zeros in the cache
  const Tensor x({5}, kOnEmu);
  EXPECT_TRUE(std::isnan(x.values()[2]));
  EXPECT_TRUE(contains(error_of<KernelError>([&] { exp(x); }), "uninitialized read"));
}

TEST_F(Emu, CatchesAMissingWaitOnAStream) {
  cudaStream_t other = nullptr;
  cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking);
  Tensor x = zeros({32}, kOnEmu);
  cudaDeviceSynchronize();
  store_kernel<<<1, 32, 0, other>>>(write<float>(x), 0);
  EXPECT_TRUE(contains(error_of<KernelError>([&] { exp(x); }), "missing wait"));
  cudaStreamSynchronize(other);
  EXPECT_EQ(sum(x).item(), 32);
}

TEST_F(Emu, VariesTheOrderOfThreads) {
  Tensor x = zeros({1}, kOnEmu);
  const auto last_thread = [&](ThreadOrder order) {
    set_thread_order(order);
    order_kernel<<<1, 64>>>(write<float>(x));
    return x.item();
  };
  EXPECT_EQ(last_thread(ThreadOrder::forward), 63);
  EXPECT_EQ(last_thread(ThreadOrder::reverse), 0);
}

__global__ void strided_kernel(int stride, const float* x) {
  __shared__ float staged[1024];
  if (threadIdx.x < 32) staged[threadIdx.x * stride] = x[threadIdx.x * stride];
  if (threadIdx.x % 2 == 0) __threadfence_block();
}

TEST_F(Emu, CountsUncoalescedBytesBankConflictsAndDivergence) {
  const Tensor x = zeros({1024}, kOnEmu);
  for (const auto& [stride, sectors, passes] : {std::tuple(1, 4, 1), {2, 8, 2}, {9, 32, 1}, {32, 32, 32}}) {
    const CountTraffic count;
    strided_kernel<<<1, 64>>>(stride, read<float>(x));
    const Traffic t = count.by_kernel().at("strided_kernel");
    EXPECT_EQ((std::array{t.asked_bytes, t.moved_bytes, t.least_passes, t.shared_passes, t.branches,
                          t.divergent_branches}),
              (std::array<int64_t, 6>{128, int64_t{32} * sectors, 1, passes, 4, 2}))
        << stride;
  }
}

TEST_F(Emu, CublasIsColumnMajorAndChecksLeadingDimensions) {
  Tensor a = from_values({4}, {1, 2, 3, 4}, kOnEmu), b = from_values({2}, {10, 1}, kOnEmu), c({2}, kOnEmu);
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  const float one = 1, zero = 0;
  const auto multiply = [&](int lda) {
    return cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 2, &one, read<float>(a), lda, read<float>(b),
                       2, &zero, write<float>(c), 2);
  };
  EXPECT_EQ(multiply(1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(2), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(c.values(), (Values{13, 24}));
  cublasDestroy(handle);
}

}  // namespace
}  // namespace fg::emu
