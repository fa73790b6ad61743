// Copies that overlap with kernels, mapped memory, a callback, and a graph.
#include <cuda_profiler_api.h>

#include "check.h"

__global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = a * x[i] + y[i];
}

void CUDART_CB note_done(void* flag) { *(bool*)flag = true; }

int main() {
  const int nStreams = 4, chunk = 100, n = nStreams * chunk;
  float *x, *y, *mapped_x, *d_y;
  CHECK(cudaSetDeviceFlags(cudaDeviceMapHost));
  CHECK(cudaProfilerStart());
  CHECK(cudaHostAlloc(&x, n * sizeof(float), cudaHostAllocMapped));
  CHECK(cudaHostGetDevicePointer(&mapped_x, x, 0));
  CHECK(cudaMallocHost(&y, n * sizeof(float)));
  CHECK(cudaMalloc(&d_y, n * sizeof(float)));
  for (int i = 0; i < n; ++i) x[i] = i, y[i] = 1;

  cudaStream_t stream[nStreams], last;
  cudaEvent_t done;
  CHECK(cudaStreamCreateWithFlags(&last, cudaStreamNonBlocking));
  CHECK(cudaEventCreateWithFlags(&done, cudaEventDisableTiming));
  for (int s = 0; s < nStreams; ++s) {
    const int at = s * chunk;
    CHECK(cudaStreamCreate(&stream[s]));
    CHECK(cudaMemcpyAsync(d_y + at, y + at, chunk * sizeof(float), cudaMemcpyHostToDevice, stream[s]));
    saxpy<<<2, 64, 0, stream[s]>>>(chunk, 2, mapped_x + at, d_y + at);
    CHECK(cudaEventRecord(done, stream[s]));
    CHECK(cudaStreamWaitEvent(last, done, 0));
  }

  cudaGraph_t graph;
  cudaGraphExec_t instance;
  CHECK(cudaStreamBeginCapture(last, cudaStreamCaptureModeGlobal));
  saxpy<<<4, 128, 0, last>>>(n, 1, mapped_x, d_y);
  CHECK(cudaStreamEndCapture(last, &graph));
  CHECK(cudaGraphInstantiate(&instance, graph, NULL, NULL, 0));
  for (int repeat = 0; repeat < 3; ++repeat) CHECK(cudaGraphLaunch(instance, last));

  bool called = false;
  CHECK(cudaMemcpyAsync(y, d_y, n * sizeof(float), cudaMemcpyDeviceToHost, last));
  CHECK(cudaLaunchHostFunc(last, note_done, &called));
  CHECK(cudaStreamSynchronize(last));
  EXPECT(called);
  for (int i = 0; i < n; ++i) EXPECT(y[i] == 5 * i + 1);
  CHECK(cudaFreeHost(x));
  CHECK(cudaProfilerStop());
  return finish();
}
