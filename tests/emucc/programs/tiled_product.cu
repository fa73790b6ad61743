// The textbooks' tiled matrix product, with edges. The benchmark builds it with -DN=256.
#include "check.h"

#ifndef N
#define N 37
#endif
#define TILE_WIDTH 16

__global__ void MatrixMulKernel(const float* A, const float* B, float* P, int Width) {
  __shared__ float Ads[TILE_WIDTH][TILE_WIDTH];
  __shared__ float Bds[TILE_WIDTH][TILE_WIDTH];
  int tx = threadIdx.x, ty = threadIdx.y;
  int Row = blockIdx.y * TILE_WIDTH + ty, Col = blockIdx.x * TILE_WIDTH + tx;

  float sum = 0;
  for (int k0 = 0; k0 < Width; k0 += TILE_WIDTH) {
    Ads[ty][tx] = Row < Width && k0 + tx < Width ? A[Row * Width + k0 + tx] : 0;
    Bds[ty][tx] = Col < Width && k0 + ty < Width ? B[(k0 + ty) * Width + Col] : 0;
    __syncthreads();
#pragma unroll
    for (int k = 0; k < TILE_WIDTH; ++k) sum += Ads[ty][k] * Bds[k][tx];
    __syncthreads();
  }
  if (Row < Width && Col < Width) P[Row * Width + Col] = sum;
}

float A_h[N * N], B_h[N * N], P_h[N * N];

int main() {
  for (int i = 0; i < N * N; ++i) A_h[i] = i % 7 - 3, B_h[i] = i % 5 - 1;
  float *A_d, *B_d, *P_d;
  CHECK(cudaMalloc(&A_d, sizeof A_h));
  CHECK(cudaMalloc(&B_d, sizeof B_h));
  CHECK(cudaMalloc(&P_d, sizeof P_h));
  CHECK(cudaMemcpy(A_d, A_h, sizeof A_h, cudaMemcpyHostToDevice));
  CHECK(cudaMemcpy(B_d, B_h, sizeof B_h, cudaMemcpyHostToDevice));
  const int tiles = (N + TILE_WIDTH - 1) / TILE_WIDTH;
  MatrixMulKernel<<<dim3(tiles, tiles), dim3(TILE_WIDTH, TILE_WIDTH)>>>(A_d, B_d, P_d, N);
  CHECK(cudaMemcpy(P_h, P_d, sizeof P_h, cudaMemcpyDeviceToHost));

  for (int i = 0; i < N * N; ++i) {
    float sum = 0;
    for (int k = 0; k < N; ++k) sum += A_h[i / N * N + k] * B_h[k * N + i % N];
    EXPECT(P_h[i] == sum);
  }
  return finish();
}
