// Kernels with one bug each. `faults NAME` runs one. The report must name each line that ends in "// NAME".
// A mark must stay on its line.
// clang-format off
#include <cuda_runtime.h>
#include <mma.h>

#include <algorithm>

__global__ void reverse(float* x) {
  __shared__ float staged[64];
  staged[threadIdx.x] = x[threadIdx.x];       // missing_barrier
  x[threadIdx.x] = staged[63 - threadIdx.x];  // missing_barrier
}

// The index that it reads too early is wild, which must not hide the race.
__global__ void permute(float* x) {
  __shared__ int order[64];
  order[threadIdx.x] = threadIdx.x;            // missing_barrier_for_an_index
  const int source = order[63 - threadIdx.x];  // missing_barrier_for_an_index
  x[64 + threadIdx.x] = x[source];
}

__global__ void two_tiles(float* x) {
  __shared__ float tile[64];
  for (int round = 0; round < 2; ++round) {
    tile[threadIdx.x] = x[round * 64 + threadIdx.x];  // missing_second_barrier
    __syncthreads();
    x[128 + threadIdx.x] += tile[63 - threadIdx.x];  // missing_second_barrier
  }
}

__global__ void plain_sum(float* x) {
  x[0] += x[1 + threadIdx.x];  // lost_update
}

__global__ void last_writer(float* x) {
  x[0] = threadIdx.x;  // different_values
}

__global__ void read_next_block(float* x) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = i;  // between_blocks
  __syncthreads();
  x[256 + i] = x[(i + 64) % 128];  // between_blocks
}

// Far enough apart that the first block's page is packed, and on another core.
__global__ void far_apart(float* x, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  x[i] = 1;                                          // between_distant_blocks
  if (i == gridDim.x * blockDim.x - 1) *out = x[5];  // between_distant_blocks
}

__global__ void clear_then_count(float* x) {
  if (blockIdx.x == 0 && threadIdx.x == 0) x[0] = 0;  // cleared_by_one_block
  __syncthreads();
  atomicAdd(x, 1.F);  // cleared_by_one_block
}

__global__ void count_then_read(float* x) {
  atomicAdd(x, 1.F);                  // read_among_atomics
  if (threadIdx.x == 0) x[1] = x[0];  // read_among_atomics
}

__global__ void read_then_overwrite(float* x) {
  const float first = x[0];  // write_after_many_reads
  __syncthreads();
  x[1 + blockIdx.x * 64 + threadIdx.x] = first;
  if (blockIdx.x == 2 && threadIdx.x == 0) x[0] = 5;  // write_after_many_reads
}

__global__ void unfenced_lock(int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) continue;
  lock[1] += 1;  // lock_without_fence
  atomicExch(lock, 0);
}

__global__ void plain_spin(int* flag) {
  if (threadIdx.x == 63) *flag = 1;  // spin_on_a_plain_variable
  while (*flag == 0) continue;       // spin_on_a_plain_variable
}

__global__ void neighbouring_bytes(char* bytes) {
  bytes[threadIdx.x] = 1;                                           // race_on_one_byte
  if (threadIdx.x == 63) *reinterpret_cast<int*>(bytes + 8) = 777;  // race_on_one_byte
}

__global__ void half_synced(float* x) {
  __shared__ float staged[32];
  staged[threadIdx.x] = 1;  // syncwarp_of_other_lanes
  __syncwarp(threadIdx.x < 16 ? 0xFFFF : 0xFFFF0000);
  x[threadIdx.x] = staged[31 - threadIdx.x];  // syncwarp_of_other_lanes
}

__device__ void old_reduction(volatile float* sums) {
  if (threadIdx.x >= 32) return;
  for (int step = 32; step > 0; step /= 2) {
    sums[threadIdx.x] += sums[threadIdx.x + step];  // volatile_in_shared, volatile_in_global
  }
}

__global__ void old_sum(float* x, bool in_shared) {
  __shared__ float sums[64];
  sums[threadIdx.x] = 1;
  __syncthreads();
  old_reduction(in_shared ? sums : x);
  if (threadIdx.x == 0 && in_shared) printf("sum %g\n", sums[0]);
}

__global__ void store(float* x, int offset) {
  x[offset + static_cast<int>(threadIdx.x)] = 1;  // past_the_end, before_the_start, after_free, host_array, null
}

__global__ void shared_overrun(float* x) {
  __shared__ float staged[63];
  float* row = staged;
  row[threadIdx.x] = x[0];  // past_static_shared
}

__global__ void dynamic_overrun(float* x) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = x[0];  // past_dynamic_shared
}

__global__ void local_overrun(float* x, int n) {
  float window[4] = {};
  for (int i = 0; i < n; ++i) window[i] = x[i];  // past_a_local_array
  x[9] = window[0];
}

__global__ void local_atomic(int* x) {
  int total = 0;
  *x = atomicAdd(&total, 1);  // atomic_on_a_local
}

__global__ void by_reference(float& x) {
  x = 1;  // host_reference
}

__constant__ float weights[4];
__global__ void constant_overrun(float* x) {
  const float* all = weights;
  x[threadIdx.x] = all[threadIdx.x];  // past_a_constant
}

__global__ void wide_load(float* x) {
  const float4 four = *reinterpret_cast<float4*>(x + 1);  // misaligned
  x[9] = four.x + four.w;
}

__global__ void copy(const float* from, float* to) {
  to[threadIdx.x] = from[threadIdx.x];  // unwritten, unwritten_copy, unwritten_managed, other_stream, unawaited_upload
}

__global__ void half_filled(float* x) {
  __shared__ float staged[64];
  if (threadIdx.x < 32) staged[threadIdx.x] = 1;
  __syncthreads();
  x[threadIdx.x] = staged[threadIdx.x];  // unwritten_shared
}

__global__ void count(int* total) {
  atomicAdd(total, 1);  // unwritten_counter
}

__global__ void some_wait(float* x) {
  if (threadIdx.x < 40) __syncthreads();  // skipped_barrier
  x[threadIdx.x] = 1;
}

__global__ void two_barriers(float* x) {
  if (threadIdx.x < 40) {
    x[threadIdx.x] = 1;
    __syncthreads();  // different_barriers
  } else {
    __syncthreads();  // different_barriers
  }
}

__global__ void half_shuffle(float* x) {
  if (threadIdx.x < 16) x[threadIdx.x] = __shfl_xor_sync(0xFFFFFFFF, 1.F, 1);  // mask_too_wide
}

__global__ void narrow_shuffle(float* x) {
  x[threadIdx.x] = __shfl_xor_sync(0xFFFF, 1.F, 1);  // mask_too_narrow
}

__global__ void ask_the_last(float* x) {
  x[threadIdx.x] = __shfl_sync(0xFFFFFFFF, 1.F, 31);  // absent_lane
}

__global__ void __launch_bounds__(32) bounded() {}  // launch_bounds

__global__ void greedy(float* x) {
  __shared__ float staged[13000];
  staged[threadIdx.x] = x[0];  // too_much_static_shared
}

__global__ void divide(int* x) {
  x[1] = 7 / x[0];  // division
}

__global__ void fill(float* x) {
  x[threadIdx.x] = 2;  // other_stream, unawaited_managed, unawaited_kernel
}

// Each warp stores its number, 16 x 16 times.
__global__ void store_fragment(float* x, int ldm, int lanes = 32, int lane_step = 0) {
  using namespace nvcuda::wmma;
  fragment<accumulator, 16, 16, 16, float> f;
  fill_fragment(f, threadIdx.x / 32);
  if (threadIdx.x % 32 >= lanes) return;
  store_matrix_sync(x + lane_step * threadIdx.x, f, ldm, mem_row_major);  // fragment_start, fragment_stride, fragment_lanes, fragment_pointers, fragment_bounds, fragment_race
}

int main(int, char** argv) {
  const auto is = [&](const char* name) { return strcmp(argv[1], name) == 0; };
  float *x, *fresh, *other, *pinned, *managed, host[64] = {};
  cudaMalloc(&x, 512 * sizeof(float));
  cudaMalloc(&fresh, sizeof host);
  cudaMalloc(&other, sizeof host);
  cudaMallocHost(&pinned, sizeof host);
  cudaMallocManaged(&managed, sizeof host);
  cudaMemset(x, 0, 512 * sizeof(float));
  int* integers = reinterpret_cast<int*>(x);
  cudaStream_t first, second;
  cudaStreamCreate(&first);
  cudaStreamCreate(&second);

  if (is("missing_barrier")) reverse<<<1, 64>>>(x);
  if (is("missing_barrier_for_an_index")) permute<<<1, 64>>>(x);
  if (is("missing_second_barrier")) two_tiles<<<1, 64>>>(x);
  if (is("lost_update")) plain_sum<<<1, 256>>>(x);
  if (is("different_values")) last_writer<<<1, 2>>>(x);
  if (is("between_blocks")) read_next_block<<<2, 64>>>(x);
  if (is("between_distant_blocks")) {
    cudaMalloc(&other, 4 << 20);
    far_apart<<<4096, 256>>>(other, x);
  }
  if (is("cleared_by_one_block")) clear_then_count<<<2, 64>>>(x);
  if (is("read_among_atomics")) count_then_read<<<1, 64>>>(x);
  if (is("write_after_many_reads")) read_then_overwrite<<<3, 64>>>(x);
  if (is("lock_without_fence")) unfenced_lock<<<2, 1>>>(integers);
  if (is("spin_on_a_plain_variable")) plain_spin<<<1, 64>>>(integers);
  if (is("race_on_one_byte")) neighbouring_bytes<<<1, 64>>>(reinterpret_cast<char*>(x));
  if (is("syncwarp_of_other_lanes")) half_synced<<<1, 32>>>(x);
  if (is("volatile_in_shared")) old_sum<<<1, 64>>>(x, true);
  if (is("volatile_in_global")) old_sum<<<1, 64>>>(x, false);

  if (is("past_the_end")) store<<<1, 64>>>(fresh, 1);
  if (is("before_the_start")) store<<<1, 64>>>(fresh, -1);
  if (is("past_static_shared")) shared_overrun<<<1, 64>>>(x);
  if (is("past_dynamic_shared")) dynamic_overrun<<<1, 64, 64>>>(x);
  if (is("past_a_local_array")) local_overrun<<<1, 1>>>(x, 5);
  if (is("past_a_constant")) constant_overrun<<<1, 5>>>(x);
  if (is("null")) store<<<1, 1>>>(nullptr, 0);
  if (is("misaligned")) wide_load<<<1, 1>>>(x);
  if (is("after_free")) {
    cudaFree(fresh);  // after_free
    cudaMalloc(&other, sizeof host);
    store<<<1, 64>>>(fresh, 0);
  }
  if (is("double_free")) {
    cudaFree(fresh);
    cudaFree(fresh);  // double_free
  }
  if (is("atomic_on_a_local")) local_atomic<<<1, 1>>>(integers);
  if (is("free_on_the_host")) free(x);                                                   // free_on_the_host
  if (is("delete_on_the_host")) delete[] pinned;                                         // delete_on_the_host
  if (is("long_copy")) cudaMemcpy(fresh, x, sizeof host + 4, cudaMemcpyDeviceToDevice);  // long_copy

  if (is("unwritten")) copy<<<1, 64>>>(fresh, x);
  if (is("unwritten_copy")) {
    store<<<1, 63>>>(fresh, 0);
    cudaMemcpy(other, fresh, sizeof host, cudaMemcpyDeviceToDevice);
    copy<<<1, 64>>>(other, x);
  }
  if (is("unwritten_managed")) copy<<<1, 64>>>(managed, x);
  if (is("unwritten_shared")) half_filled<<<1, 64>>>(x);
  if (is("unwritten_counter")) count<<<1, 64>>>(reinterpret_cast<int*>(fresh));
  if (is("unwritten_result"))
    cudaMemcpy(host, fresh, sizeof host, cudaMemcpyDeviceToHost);  // unwritten_result

  if (is("skipped_barrier")) some_wait<<<1, 64>>>(x);
  if (is("different_barriers")) two_barriers<<<1, 64>>>(x);
  if (is("mask_too_wide")) half_shuffle<<<1, 32>>>(x);
  if (is("mask_too_narrow")) narrow_shuffle<<<1, 32>>>(x);
  if (is("absent_lane")) ask_the_last<<<1, 20>>>(x);

  if (is("fragment_start")) store_fragment<<<1, 32>>>(x + 4, 16);
  if (is("fragment_stride")) store_fragment<<<1, 32>>>(x, 18);
  if (is("fragment_lanes")) store_fragment<<<1, 32>>>(x, 16, 31);
  if (is("fragment_pointers")) store_fragment<<<1, 32>>>(x, 16, 32, 8);
  if (is("fragment_bounds")) store_fragment<<<1, 32>>>(fresh, 16);
  if (is("fragment_race")) store_fragment<<<1, 64>>>(x, 16);

  if (is("host_reference")) by_reference<<<1, 1>>>(host[0]);
  if (is("symbol_as_argument")) copy<<<1, 4>>>(weights, x);                             // symbol_as_argument
  if (is("symbol_in_a_copy")) cudaMemcpy(weights, host, 4, cudaMemcpyHostToDevice);     // symbol_in_a_copy
  if (is("host_std_copy")) std::copy(x, x + 4, pinned);                                 // host_std_copy
  if (is("host_memcmp")) return memcmp(x, host, 8);                                     // host_memcmp
  if (is("host_fwrite")) return fwrite(x, 4, 4, stdout);                                // host_fwrite
  if (is("host_fread")) return fread(x, 4, 4, fopen(argv[0], "rb"));                    // host_fread
  if (is("host_array")) store<<<1, 64>>>(host, 0);
  if (is("host_read")) printf("%f\n", x[3]);                                            // host_read
  if (is("host_memcpy")) memcpy(host, x, sizeof host);                                  // host_memcpy
  if (is("wrong_direction")) cudaMemcpy(host, x, sizeof host, cudaMemcpyHostToDevice);  // wrong_direction

  if (is("other_stream")) {
    fill<<<1, 64, 0, first>>>(fresh);
    copy<<<1, 64, 0, second>>>(fresh, x);
  }
  if (is("unawaited_upload")) {
    cudaMemcpyAsync(fresh, pinned, sizeof host, cudaMemcpyHostToDevice, first);  // unawaited_upload
    copy<<<1, 64, 0, second>>>(fresh, x);
  }
  if (is("unawaited_kernel")) {
    fill<<<1, 64, 0, first>>>(fresh);
    cudaMemcpyAsync(pinned, fresh, sizeof host, cudaMemcpyDeviceToHost, second);  // unawaited_kernel
  }
  if (is("unawaited_download")) {
    cudaMemcpyAsync(pinned, x, sizeof host, cudaMemcpyDeviceToHost, first);  // unawaited_download
    printf("%f\n", pinned[0]);                                               // unawaited_download
  }
  if (is("unawaited_managed")) {
    fill<<<1, 64>>>(managed);
    printf("%f\n", managed[0]);  // unawaited_managed
  }
  if (is("unawaited_event")) {
    cudaEvent_t event;
    cudaEventCreate(&event);
    fill<<<1, 64>>>(x);
    cudaEventRecord(event);
    cudaEventElapsedTime(host, event, event);  // unawaited_event
  }

  if (is("too_many_threads")) fill<<<1, 1025>>>(x);              // too_many_threads
  if (is("too_many_blocks")) fill<<<dim3(1, 65536), 1>>>(x);     // too_many_blocks
  if (is("empty_grid")) fill<<<0, 1>>>(x);                       // empty_grid
  if (is("too_much_shared")) fill<<<1, 1, (48 << 10) + 1>>>(x);  // too_much_shared
  if (is("too_much_static_shared")) greedy<<<1, 1>>>(x);
  if (is("launch_bounds")) bounded<<<1, 64>>>();
  if (is("division")) divide<<<1, 1>>>(integers);
  cudaDeviceSynchronize();
}
