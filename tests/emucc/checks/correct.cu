// Correct programs that look like faults, and ways of writing CUDA that emucc has to rewrite.
// It must print nothing but "ok".
#include <cuda_runtime.h>

#include <vector>

#define EXPECT(condition) \
  if (!(condition)) printf("wrong at line %d\n", __LINE__)

// ---- Threads that signal each other

__global__ void locked_count(int* lock, int* total) {
  while (atomicCAS(lock, 0, 1) != 0) continue;
  __threadfence();
  *total += 1;
  __threadfence();
  atomicExch(lock, 0);
}

// One thread takes the lock for its whole block.
__global__ void locked_by_block(int* lock, int* totals) {
  if (threadIdx.x == 0) {
    while (atomicExch(lock, 1) != 0) continue;
    __threadfence();
  }
  __syncthreads();
  totals[threadIdx.x] += 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    __threadfence();
    *static_cast<volatile int*>(lock) = 0;
  }
}

__device__ unsigned blocks_done = 0;
__global__ void last_block_sums(int* parts, int* total) {
  __shared__ bool is_last;
  if (threadIdx.x == 0) {
    parts[blockIdx.x] = blockIdx.x;
    __threadfence();
    is_last = atomicInc(&blocks_done, gridDim.x) == gridDim.x - 1;
  }
  __syncthreads();
  if (!is_last) return;
  for (int i = threadIdx.x; i < gridDim.x; i += blockDim.x) atomicAdd(total, parts[i]);
  if (threadIdx.x == 0) blocks_done = 0;
}

// Each block waits for the one after it, which has not started yet.
__global__ void chain(volatile int* ready, int* sums) {
  const int block = blockIdx.x, last = gridDim.x - 1;
  while (block < last && ready[block + 1] == 0) continue;
  __threadfence();
  sums[block] = 1 + (block < last ? sums[block + 1] : 0);
  __threadfence();
  ready[block] = 1;
}

__global__ void add_by_swapping(int* total) {
  int old = *total, assumed;
  do {
    assumed = old;
    old = atomicCAS(total, assumed, assumed + 2);
  } while (old != assumed);
}

__global__ void raise_flags(int* changed, volatile int* found) {
  *changed = 1;
  if (*found == 0) *found = 1;
}

__global__ void warp_sum(int* total) {
  __shared__ int sums[32];
  const int lane = threadIdx.x;
  sums[lane] = lane;
  __syncwarp();
  for (int step = 16; step > 0; step /= 2) {
    if (lane >= step) return;
    sums[lane] += sums[lane + step];
    __syncwarp(0xFFFFFFFF >> (32 - step));
  }
  *total = sums[0];
}

__global__ void early_return(int* out, int n) {
  __shared__ int staged[64];
  if (threadIdx.x >= n) return;
  staged[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = staged[n - 1 - threadIdx.x];
}

// ---- Memory that is partly written, or is not the device's

struct Padded {
  char tag;
  double value;
  int unset[20];
};

__global__ void write_oddly(Padded* items, char* bytes, int* out) {
  items[threadIdx.x].tag = 'a';
  items[threadIdx.x].value = threadIdx.x;
  items[32 + threadIdx.x] = items[threadIdx.x];
  bytes[threadIdx.x] = -1;
  memset(out + threadIdx.x, 0xFF, sizeof(int));
}

struct Parameters {
  int scale[3];
};
__constant__ int offsets[3] = {10, 20, 30}, unused_offset;

__global__ void read_oddly(const Padded* items, const char* bytes, int* out, Parameters parameters) {
  static const int squares[] = {0, 1, 4};
  const int i = threadIdx.x;
  int local[3] = {7, 8, 9};
  out[i] +=
      items[32 + i].value + bytes[i] + "abc"[i] + squares[i] + local[i] + parameters.scale[i] + offsets[i];
}

// ---- Ways to write it

__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
  return __CUDA_ARCH__;
#else
  return 0;
#endif
}

#ifndef __CUDA_ARCH__
int only_on_the_host() { return 5; }
#endif

extern __shared__ int at_file_scope[];

namespace kernels {
template <int kSize, class Value>
__global__ void __launch_bounds__(kSize) rotate(Value* x, const Value* absent) {
  __shared__ __align__(16) Value a[kSize], b[1][kSize];
  const auto put = [=](Value value) { a[threadIdx.x] = b[0][threadIdx.x] = value; };
  put(absent != nullptr ? *absent : threadIdx.x);
  __syncthreads();
  x[threadIdx.x] = a[(threadIdx.x + 1) % kSize];
}
}  // namespace kernels

__global__ void set(int* x, const int* absent, int value = 42) {
  at_file_scope[0] = absent != nullptr ? *absent : value + side();
  *x = at_file_scope[0];
}

__global__ void swap_through_auto(int* x) {
  auto first = x[0];
  x[0] = x[1];
  x[1] = first;
}

template <class Function>
__global__ void apply(int* x, Function function) {
  *x = function(*x);
}

__global__ void count_calls(int& x) {
  static int calls = 0;
  x = ++calls;
}

// Only the host copies and destroys an argument.
struct Counted {
  explicit Counted(int* x) : x(x) { ++live; }
  Counted(const Counted& other) : x(other.x) { ++live; }
  ~Counted() { --live; }
  static inline int live = 0;
  int* x;
};

__global__ void own_copy(Counted counted) {
  counted.x += threadIdx.x;
  *counted.x = threadIdx.x;
}

__global__ void count_lanes(int* x, int lanes) { *x = __popc((1U << lanes) - 1) + __popc(~0U >> lanes); }

#define LAUNCH(kernel, ...) kernel<<<1, 1, sizeof(int)>>>(__VA_ARGS__)

__global__ void add_one(char* bytes) { bytes[threadIdx.x] += 1; }

int* zeros(int count) {
  int* x;
  cudaMalloc(&x, count * sizeof(int));
  cudaMemset(x, 0, count * sizeof(int));
  return x;
}

int get(const int* x) {
  int value;
  cudaMemcpy(&value, x, sizeof value, cudaMemcpyDeviceToHost);
  return value;
}

void signals() {
  int *x = zeros(2), *y = zeros(4096);
  locked_count<<<64, 128>>>(x, x + 1);
  EXPECT(get(x + 1) == 64 * 128);
  locked_by_block<<<600, 64>>>(x, y);
  EXPECT(get(y + 63) == 600);
  for (int round = 0; round < 2; ++round) {
    last_block_sums<<<2000, 64>>>(y, x = zeros(2));
    EXPECT(get(x) == 1999 * 1000);
  }
  chain<<<8, 1>>>(zeros(8), y);
  EXPECT(get(y) == 8);
  add_by_swapping<<<400, 256>>>(x = zeros(2));
  EXPECT(get(x) == 400 * 512);
  raise_flags<<<400, 256>>>(x, x + 1);
  EXPECT(get(x) == 1 && get(x + 1) == 1);
  warp_sum<<<1, 32>>>(x);
  EXPECT(get(x) == 496);
  early_return<<<1, 64>>>(y, 40);
  EXPECT(get(y) == 39);
}

void odd_memory() {
  Padded* items;
  char* bytes;
  int* out;
  cudaMalloc(&items, 64 * sizeof(Padded));
  cudaMalloc(&bytes, 32);
  cudaMalloc(&out, 32 * sizeof(int));
  write_oddly<<<1, 32>>>(items, bytes, out);
  read_oddly<<<1, 3>>>(items, bytes, out, {{100, 200, 300}});
  EXPECT(get(out + 2) == -1 + 2 + char(-1) + 'c' + 4 + 9 + 300 + 30);
}

void spellings() {
  int* x = zeros(8);
  kernels::rotate<8><<<1, 8>>>(x, static_cast<const int*>(nullptr));
  EXPECT(get(x) == 1);
  ::kernels::rotate<(9 > 8) * 4, int><<<dim3(1, 1), std::vector<int>(4).size()>>>(x, 0);
  EXPECT(get(x + 3) == 0);
  swap_through_auto<<<1, 1>>>(x);
  EXPECT(get(x) == 2 && get(x + 1) == 1);
  LAUNCH(set, x, NULL);
  EXPECT(get(x) >= 42 + 500 && side() == 0);
  void (*table[])(int*, const int*, int) = {set};
  table[0]<<<1, 1, 4>>>(x, 0, 1.0);
  const int before = get(x);
  apply<<<1, 1>>>(x, [before] __device__(int value) { return value - before + (side() > 0); });
  EXPECT(get(x) == 1);
  for (int call = 0; call < 2; ++call) count_calls<<<1, 1>>>(*x);
  EXPECT(get(x) == 2);
  own_copy<<<1, 8>>>(Counted(x));
  EXPECT(get(x + 7) == 7 && Counted::live == 0);
  for (const int lanes : {5, 32}) {
    count_lanes<<<1, 1>>>(x, lanes);
    EXPECT(get(x) == 32);
  }
  cudaGetSymbolAddress(reinterpret_cast<void**>(&x), offsets);
  EXPECT(get(x + 1) == 20);
#ifndef __CUDA_ARCH__
  EXPECT(only_on_the_host() == 5);
#endif
}

// Pieces of one buffer, with edges inside a word, go through two streams. An event then joins them.
void streams() {
  char *pinned, *bytes;
  cudaMallocHost(&pinned, 26);
  cudaMalloc(&bytes, 26);
  memset(pinned, 1, 26);
  cudaStream_t stream[2];
  for (int i = 0; i < 2; ++i) {
    cudaStreamCreateWithFlags(&stream[i], cudaStreamNonBlocking);
    cudaMemcpyAsync(bytes + 13 * i, pinned + 13 * i, 13, cudaMemcpyHostToDevice, stream[i]);
    add_one<<<1, 13, 0, stream[i]>>>(bytes + 13 * i);
  }
  cudaEvent_t done;
  cudaEventCreate(&done);
  cudaEventRecord(done, stream[0]);
  cudaStreamWaitEvent(stream[1], done);
  cudaMemcpyAsync(pinned, bytes, 26, cudaMemcpyDeviceToHost, stream[1]);
  cudaStreamSynchronize(stream[1]);
  EXPECT(pinned[0] == 2 && pinned[25] == 2);
}

int main() {
  signals();
  odd_memory();
  spellings();
  streams();
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess);
  printf("ok\n");
}
