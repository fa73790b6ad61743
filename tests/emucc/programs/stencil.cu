// A blur with its weights in constant memory, over a pitched image of uchar4.
#include "check.h"

constexpr int kRadius = 1, kWidth = 21, kHeight = 13;
__constant__ int weights[2 * kRadius + 1][2 * kRadius + 1];
__device__ int pixels_done = 100;

__host__ __device__ inline int clamp(int x, int size) { return min(max(x, 0), size - 1); }

__global__ void blur(const uchar4* __restrict__ image, size_t pitch, int* __restrict__ out) {
  const int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= kWidth || y >= kHeight) return;
  int sum = 0;
  for (int dy = -kRadius; dy <= kRadius; ++dy) {
    const uchar4* row = (const uchar4*)((const char*)image + clamp(y + dy, kHeight) * pitch);
    for (int dx = -kRadius; dx <= kRadius; ++dx) {
      const uchar4 pixel = __ldg(&row[clamp(x + dx, kWidth)]);
      sum += weights[dy + kRadius][dx + kRadius] * (pixel.x + pixel.w);
    }
  }
  out[y * kWidth + x] = sum;
  atomicAdd(&pixels_done, 1);
}

int main() {
  uchar4 image[kHeight][kWidth], *on_device;
  for (int i = 0; i < kHeight * kWidth; ++i) image[i / kWidth][i % kWidth] = make_uchar4(i, 0, 0, i * 7);
  size_t pitch;
  CHECK(cudaMallocPitch(&on_device, &pitch, sizeof image[0], kHeight));
  CHECK(cudaMemcpy2D(on_device, pitch, image, sizeof image[0], sizeof image[0], kHeight,
                     cudaMemcpyHostToDevice));
  const int filter[9] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
  CHECK(cudaMemcpyToSymbol(weights, filter, 4 * sizeof(int)));
  CHECK(cudaMemcpyToSymbol(weights, filter + 4, 5 * sizeof(int), 4 * sizeof(int)));

  int* out = managed<int>(kHeight * kWidth);
  blur<<<dim3(3, 2), dim3(8, 8)>>>(on_device, pitch, out);
  int done = 0;
  CHECK(cudaMemcpyFromSymbol(&done, pixels_done, sizeof done));
  EXPECT(done == 100 + kHeight * kWidth);
  for (int i = 0; i < kHeight * kWidth; ++i) {
    int sum = 0;
    for (int tap = 0; tap < 9; ++tap) {
      const uchar4 pixel =
          image[clamp(i / kWidth + tap / 3 - 1, kHeight)][clamp(i % kWidth + tap % 3 - 1, kWidth)];
      sum += filter[tap] * (pixel.x + pixel.w);
    }
    EXPECT(out[i] == sum);
  }
  return finish();
}
