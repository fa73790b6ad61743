#include "tests/emucc/emucc.h"

namespace fg {
namespace {

// Three languages, separate compilation, a library, and the flags of an old Makefile that knows only nvcc.
TEST(EmuccDriver, BuildsAMakefileThroughTheNvccLink) {
  const Scratch scratch;
  std::filesystem::create_directories(scratch / "toolkit/crt");
  scratch.write("toolkit/crt/host_config.h", "");
  scratch.write("toolkit/cuda_runtime.h", "#error this is a toolkit's header\n");
  scratch.write("scale.cuh", "extern __device__ int factor;\n__device__ int scaled(int x);\n");
  scratch.write("scale.cu", R"(#include "scale.cuh"
    __device__ int factor = N;
    __device__ int scaled(int x) { return factor * x; })");
  scratch.write("kernel.cpp", R"(#include "scale.cuh"
    __global__ void kernel(int* x) { *x = scaled(*x) + factor + __CUDA_ARCH__; }
    void start(int* x) { kernel<<<1, 1>>>(x); })");
  scratch.write("plain.c", "int seven(void) { int class = 7; return class; }\n");
  scratch.write("main.cpp", R"(#include <cuda_runtime.h>
    #include <cstdio>
    extern "C" int seven();
    void start(int*);
    int max = FROM_HOST_FLAGS, threadIdx = 0;  // nvcc leaves these names to a .cpp file
    int main() {
      int* x;
      cudaMallocManaged(&x, sizeof *x);
      *x = seven();
      start(x);
      cudaDeviceSynchronize();
      std::printf("%d %d %s\n", *x, max, WORDS);
    })");
  scratch.write("Makefile", R"(
FLAGS = -O3 -g -G -m64 -lineinfo --use_fast_math -std=c++11 -Xptxas -v -maxrregcount=32 -Itoolkit -DN=4
FLAGS += -gencode arch=compute_35,code=sm_35 --generate-code=arch=compute_90,code=[compute_90,sm_90]
all:
	nvcc $(FLAGS) -dc -MMD scale.cu
	nvcc $(FLAGS) -rdc=true -x cu -c kernel.cpp -o k.o
	nvcc -dlink scale.o k.o -o linked.o
	nvcc -lib scale.o k.o -o libkernels.a
	nvcc -lkernels -L. -L/no/such/lib64 -lcudart,cuda $(FLAGS) -Xcompiler "-Wall -DFROM_HOST_FLAGS=5" \
	  -D 'WORDS="two words"' main.cpp plain.c linked.o
	./a.out
)");
  const std::string path = "PATH=" + (build_folder() / "lib/emucc/bin").string() + ':' + std::getenv("PATH");
  const Outcome outcome = outcome_of({"env", "MAKEFLAGS=", path, "make", "-s", "-C", scratch / ""});
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(outcome.out, "382 5 two words\n");
  EXPECT_TRUE(content_of(scratch / "scale.d").starts_with("scale.o: scale.cu"));
  EXPECT_TRUE(contains(content_of(scratch / "scale.d"), "scale.cuh"));
}

TEST(EmuccDriver, RunGivesTheProgramsStatus) {
  const Scratch scratch;
  const std::string source = scratch.write("a.cu", "int main(int, char** words) { return atoi(words[2]); }");
  EXPECT_EQ(run_emucc({source, "-o", scratch / "a", "-run", "--run-args", "1,7"}).status, 7);
  EXPECT_TRUE(contains(run_emucc({"-M", source}).out, "a.o: " + source));
  EXPECT_TRUE(contains(run_emucc({"--version"}).out, "release 12.8"));
}

// It only warns, and an optimiser would run on into the next function.
TEST(EmuccDriver, AFunctionWithoutItsReturnComesBack) {
  const Scratch scratch;
  const std::string plain = scratch.write("b.cpp", R"(#include <cstdio>
    int second() { std::printf("b"); })");
  const std::string source = scratch.write("a.cu", R"(int second();
    int first() { printf("a"); }
    int main() { first(); second(); printf("c"); })");
  const Outcome outcome = run_emucc({source, plain, "-o", scratch / "a", "-run"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(outcome.out, "abc");
}

TEST(EmuccDriver, RefusesBadUsageByName) {
  const Scratch scratch;
  const std::string source = scratch.write("a.cu", "int main() {}"), loop = scratch / "loop";
  scratch.write("loop", "-optf " + loop);
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "no input files"},
      {{source, "--nonsense"}, "unknown option --nonsense"},
      {{source, "-o"}, "-o needs a value"},
      {{source, "-ptx"}, "-ptx asks for a GPU's code"},
      {{source, "-arch=80"}, "like sm_80, not 80"},
      {{source, "-x", "fortran"}, "not fortran"},
      {{source, source, "-c", "-o", scratch / "a.o"}, "-o names one object"},
      {{source, "-o", source}, "would overwrite"},
      {{scratch / "absent.cu"}, "cannot read"},
      {{loop}, "Sources end in .cu"},
      {{"-optf", loop}, "name itself"}};
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = run_emucc(arguments);
    EXPECT_EQ(outcome.status, 2) << cause;
    EXPECT_TRUE(contains(outcome.err, cause));
  }
  EXPECT_EQ(content_of(source), "int main() {}");
}

TEST(EmuccHeaders, WhatIsMissingFailsToCompileByName) {
  const Scratch scratch;
  const std::string source = scratch.write("a.cu", R"(#include <cublasLt.h>
    #include <cooperative_groups.h>
    cudaTextureObject_t texture;
    __global__ void wide() { cooperative_groups::tiled_partition<64>(cooperative_groups::this_thread_block()); }
    int main() { cudaLaunchCooperativeKernel(); cublasLtMatrixTransform(); cuInit(0); })");
  const Outcome outcome = run_emucc({source, "-o", scratch / "a"});
  EXPECT_EQ(outcome.status, 1);
  for (const char* name : {"cudaTextureObject_t", "more than 32 threads", "cudaLaunchCooperativeKernel",
                           "cublasLtMatrixTransform", "cuInit"}) {
    EXPECT_TRUE(contains(outcome.err, name));
  }
  const Outcome library =
      run_emucc({"-M", scratch.write("b.cu", "#include <cufft.h>\n")});  // installed or not
  EXPECT_EQ(library.status, 1);
  EXPECT_TRUE(contains(library.err, "cufft.h"));
}

// Old programs bring their own atomicAdd for doubles, and their own names for integers.
TEST(EmuccHeaders, LeaveAProgramItsOwnNames) {
  const Scratch scratch;
  const std::string source = scratch.write("a.cu", R"(
    typedef unsigned long long uint64_t;
    int fg, emu, half, lane, launch, fail, barrier, shuffle, atomic, read, sync, string, vector, Launch, rn, ull;
    __device__ double atomicAdd(double* sum, double) { return *sum = 42; }
    __device__ double total;
    __global__ void add() { atomicAdd(&total, __shfl(1.0, 0) + __ballot(1)); }
    int main() {
      add<<<1, 1>>>();
      double found;
      cudaMemcpyFromSymbol(&found, total, sizeof found);
      return found;
    })");
  const Outcome outcome =
      run_emucc({"-arch=sm_20", "-DN=1", "-DM=1", "-DK=1", "-DX=1", source, "-o", scratch / "a", "-run"});
  EXPECT_EQ(outcome.status, 42) << outcome.err;
}

TEST(EmuccHeaders, ReportMisuseAtTheCallersLine) {
  const Scratch scratch;
  const std::string source = scratch.write("a.cu", R"(#include <cublas_v2.h>
    __global__ void asserts() { printf("before\n"); assert(threadIdx.x < 3); }
    __global__ void shuffles() { __shfl_sync(~0U, 1, 0, 5); }
    __constant__ float table[4];
    int main(int, char** words) {
      float host[8] = {}, *device;
      cublasHandle_t handle;
      cublasCreate(&handle);
      cudaMalloc(&device, sizeof host);
      cudaMemset(device, 0, sizeof host);
      if (*words[1] == 'a') asserts<<<1, 4>>>();
      if (*words[1] == 'b') shuffles<<<1, 32>>>();
      if (*words[1] == 'c') cudaMemcpyToSymbol(&table, host, sizeof table);
      if (*words[1] == 'd') cudaMemcpyToSymbol(table, host, sizeof host);
      if (*words[1] == 'e') cublasSgemv(handle, CUBLAS_OP_N, 3, 3, host + 1, device, 3, device, 1, host, host, 1);
      if (*words[1] == 'f') cublasSscal(handle, 8, device, device, 1);
      if (*words[1] == 'g') cublasSscal(handle, 9, host, device, 1);
      cudaDeviceSynchronize();
    })");
  ASSERT_EQ(run_emucc({source, "-o", scratch / "a"}).status, 0);
  const std::vector<Words> cases = {{"a", "a.cu:2:", "thread (3, 0, 0): assertion failed: `threadIdx.x < 3`"},
                                    {"b", "a.cu:3:", "width of a shuffle"},
                                    {"c", "a.cu:13:", "invalid symbol"},
                                    {"d", "a.cu:14:", "out of bounds"},
                                    {"e", "a.cu:15:", "host"},
                                    {"f", "a.cu:16:", "alpha and beta"},
                                    {"g", "a.cu:17:", "out of bounds"}};
  for (const Words& expected : cases) {
    const Outcome outcome = outcome_of({scratch / "a", expected[0]});
    EXPECT_EQ(outcome.status, 1) << expected[0];
    EXPECT_TRUE(contains(outcome.err, expected[1]));
    EXPECT_TRUE(contains(outcome.err, expected[2]));
    EXPECT_EQ(outcome.out.starts_with("before\n"), expected[0] == "a");
  }
}

}  // namespace
}  // namespace fg
