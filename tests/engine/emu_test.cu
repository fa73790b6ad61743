// Kernels with one bug each, which the emulator must catch.
#include "engine/cuda/common.cuh"
#include "engine/emu/cublas.h"
#include "tests/support.h"

namespace fg::emu {
namespace {

constexpr Options kOnEmu{.device = Device::emu};

__global__ void reverse_kernel(Span<float> x, bool with_barrier) {
  const Span<float> staged = SharedMemory().take<float>(blockDim.x);
  staged[threadIdx.x] = x[threadIdx.x];
  if (with_barrier) __syncthreads();
  x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}

__global__ void divergent_kernel(bool others_exit) {
  if (threadIdx.x < 40) {  // NOLINT(bugprone-branch-clone): two barriers are the bug
    __syncthreads();
  } else if (!others_exit) {
    __syncthreads();
  }
}

__global__ void store_kernel(Span<float> x, int offset) {
  x[int64_t{blockIdx.x} * blockDim.x + threadIdx.x + offset] = 1;
}
__global__ void unwritten_kernel(Span<float> x) { x[0] = SharedMemory().take<float>(1)[0]; }
__global__ void order_kernel(Span<float> x) { x[0] = static_cast<float>(threadIdx.x); }

__global__ void half_shuffle_kernel() {
  if (threadIdx.x < 16) __shfl_xor_sync(kAllLanes, 1.F, 1);
}

struct alignas(16) Four {
  float lanes[4];
};
__global__ void vector_kernel(Span<float> x, int offset) { (x + offset).as<Four>()[0] = Four{}; }

template <auto Kernel, class... Args>
std::string fault_of(dim3 grid, dim3 block, size_t shared_bytes, const Args&... args) {
  return error_of<KernelError>([&] { launch<Kernel>(grid, block, shared_bytes, args...); });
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
    launch<reverse_kernel>(1, 70, 280, write<float>(x), true);
    EXPECT_EQ(x.values(), Values(before.rbegin(), before.rend()));
    const std::string fault = fault_of<reverse_kernel>(1, 70, 280, write<float>(x), false);
    EXPECT_TRUE(contains(fault, "missing barrier"));
    EXPECT_TRUE(contains(fault, "reverse_kernel"));
  }
}

TEST_F(Emu, CatchesADivergentBarrier) {
  EXPECT_TRUE(contains(fault_of<divergent_kernel>(1, 64, 0, true), "thread (40, 0, 0): divergent barrier"));
  EXPECT_TRUE(contains(fault_of<divergent_kernel>(1, 64, 0, false), "divergent barrier"));
}

TEST_F(Emu, CatchesAnOverrun) {
  Tensor x({63}, kOnEmu);
  EXPECT_TRUE(
      contains(fault_of<store_kernel>(2, 32, 0, write<float>(x), 0),
               "block (1, 0, 0), thread (31, 0, 0): out of bounds: write of element 63 in a span of 63"));
  EXPECT_TRUE(contains(fault_of<store_kernel>(1, 32, 0, write<float>(x), -1), "out of bounds"));
  EXPECT_TRUE(contains(fault_of<reverse_kernel>(1, 32, 64, write<float>(x), true), "bytes of shared memory"));
}

TEST_F(Emu, CatchesAHostReadOfDeviceMemory) {
  const Tensor x = ones({4}, kOnEmu);
  EXPECT_TRUE(contains(error_of<KernelError>([&] { x.data<float>(); }), "host code cannot read"));
  EXPECT_TRUE(contains(error_of<KernelError>([&] { read<float>(x)[0]; }), "host code cannot read"));
}

TEST_F(Emu, CatchesAKernelThatTouchesHostMemory) {
  Tensor host = zeros({32});
  EXPECT_TRUE(contains(fault_of<store_kernel>(1, 32, 0, write<float>(host), 0), "host memory"));
}

TEST_F(Emu, CatchesABadMaskAndAMisalignedVector) {
  EXPECT_TRUE(contains(fault_of<half_shuffle_kernel>(1, 32, 0), "bad mask"));
  Tensor x({8}, kOnEmu);
  launch<vector_kernel>(1, 1, 0, write<float>(x), 4);
  EXPECT_TRUE(contains(fault_of<vector_kernel>(1, 1, 0, write<float>(x), 1), "misaligned"));
}

TEST_F(Emu, HoldsTheLaunchLimits) {
  EXPECT_TRUE(contains(fault_of<half_shuffle_kernel>(0, 32, 0), "empty"));
  EXPECT_TRUE(contains(fault_of<half_shuffle_kernel>(1, 1025, 0), "1024 threads"));
  EXPECT_TRUE(contains(fault_of<half_shuffle_kernel>({1, 65536}, 32, 0), "65535"));
  EXPECT_TRUE(contains(fault_of<half_shuffle_kernel>(1, 32, (48 << 10) + 1), "48 KiB"));
}

TEST_F(Emu, MemoryStartsAsNan) {
  zeros({5}, kOnEmu);  // leaves a block of zeros in the cache
  EXPECT_TRUE(std::isnan(Tensor({5}, kOnEmu).values()[2]));
  Tensor x = zeros({1}, kOnEmu);
  launch<unwritten_kernel>(1, 1, 4, write<float>(x));
  EXPECT_TRUE(std::isnan(x.item()));
}

TEST_F(Emu, VariesTheOrderOfThreads) {
  Tensor x = zeros({1}, kOnEmu);
  const auto last_thread = [&](ThreadOrder order) {
    set_thread_order(order);
    launch<order_kernel>(1, 64, 0, write<float>(x));
    return x.item();
  };
  EXPECT_EQ(last_thread(ThreadOrder::forward), 63);
  EXPECT_EQ(last_thread(ThreadOrder::reverse), 0);
}

__global__ void strided_kernel(int stride, Span<const float> x) {
  SharedMemory().take<float>(1024)[int64_t{threadIdx.x} * stride] = x[int64_t{threadIdx.x} * stride];
}

TEST_F(Emu, CountsUncoalescedBytesAndBankConflicts) {
  const Tensor x = zeros({1024}, kOnEmu);
  for (const auto& [stride, sectors, passes] : {std::tuple(1, 4, 1), {2, 8, 2}, {9, 32, 1}, {32, 32, 32}}) {
    const CountTraffic count;
    launch<strided_kernel>(1, 32, 4096, stride, read<float>(x));
    const Traffic traffic = count.by_kernel().at("strided_kernel");
    EXPECT_EQ(
        (std::array{traffic.asked_bytes, traffic.moved_bytes, traffic.least_passes, traffic.shared_passes}),
        (std::array<int64_t, 4>{128, int64_t{32} * sectors, 1, passes}))
        << stride;
  }
}

TEST_F(Emu, CublasIsColumnMajorAndChecksLeadingDimensions) {
  Tensor a = from_values({4}, {1, 2, 3, 4}, kOnEmu), b = from_values({2}, {10, 1}, kOnEmu), c({2}, kOnEmu);
  const auto on_device = [](Tensor& x) { return static_cast<float*>(x.mutable_address()); };
  const float one = 1, zero = 0;
  const auto multiply = [&](int lda) {
    return cublasGemmStridedBatchedEx(nullptr, CUBLAS_OP_N, CUBLAS_OP_N, 2, 1, 2, &one, on_device(a),
                                      CUDA_R_32F, lda, 0, on_device(b), CUDA_R_32F, 2, 0, &zero, on_device(c),
                                      CUDA_R_32F, 2, 0, 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
  };
  EXPECT_EQ(multiply(1), CUBLAS_STATUS_INVALID_VALUE);
  EXPECT_EQ(multiply(2), CUBLAS_STATUS_SUCCESS);
  EXPECT_EQ(c.values(), (Values{13, 24}));
}

}  // namespace
}  // namespace fg::emu
