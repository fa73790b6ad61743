// Each program here checks its own results, and prints "ok" last.
#pragma once

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define EXPECT(...)                                                             \
  do {                                                                          \
    if (!(__VA_ARGS__)) {                                                       \
      fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #__VA_ARGS__); \
      exit(3);                                                                  \
    }                                                                           \
  } while (0)

#define CHECK(call) EXPECT((call) == cudaSuccess)

// Zeroed memory that both sides may use.
template <class T>
T* managed(size_t count) {
  T* block = nullptr;
  CHECK(cudaMallocManaged(&block, count * sizeof(T)));
  CHECK(cudaMemset(block, 0, count * sizeof(T)));
  CHECK(cudaDeviceSynchronize());
  return block;
}

inline int finish() {
  CHECK(cudaGetLastError());
  CHECK(cudaDeviceSynchronize());
  puts("ok");
  return 0;
}
