// Every atomic, one built from atomicCAS, and a spin lock.
#include "check.h"

struct Totals {
  int sum, difference, least, most, bits_and, bits_or, bits_xor, last, lock, guarded;
  unsigned up, down;
  unsigned long long wide;
  float real, largest;
  double precise;
};

__device__ float atomicMax(float* address, float value) {
  int old = *(int*)address, assumed;
  do {
    assumed = old;
    old = atomicCAS((int*)address, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
  } while (old != assumed);
  return __int_as_float(old);
}

__global__ void tally(Totals* t) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(&t->sum, i);
  atomicSub(&t->difference, 2);
  atomicMin(&t->least, 7 - i);
  atomicMax(&t->most, i);
  atomicAnd(&t->bits_and, ~(1 << i % 8));
  atomicOr(&t->bits_or, 1 << i % 8);
  atomicXor(&t->bits_xor, i + 1);
  atomicExch(&t->last, i + 1);
  atomicInc(&t->up, 16);
  atomicDec(&t->down, 16);
  atomicAdd_system(&t->wide, 1ULL << 40);
  atomicAdd(&t->real, 0.5F);
  atomicAdd(&t->precise, 0.25);
  atomicMax(&t->largest, i / 2.F);
  if (threadIdx.x != 0) return;
  while (atomicCAS(&t->lock, 0, 1) != 0) continue;
  __threadfence();
  t->guarded += 1;
  __threadfence();
  atomicExch(&t->lock, 0);
}

int main() {
  Totals& t = *managed<Totals>(1);
  t.bits_and = 0xFFF;
  tally<<<4, 50>>>(&t);
  CHECK(cudaDeviceSynchronize());
  EXPECT(t.sum == 19900 && t.difference == -400 && t.least == -192 && t.most == 199);
  EXPECT(t.bits_and == 0xF00 && t.bits_or == 0xFF && t.bits_xor == 200 && t.last >= 1 && t.last <= 200);
  EXPECT(t.up == 200 % 17 && t.down == 17 - 200 % 17 && t.wide == 200ULL << 40);
  EXPECT(t.real == 100 && t.precise == 50 && t.largest == 99.5 && t.guarded == 4);
  return finish();
}
