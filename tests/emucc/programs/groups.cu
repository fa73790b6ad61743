// Cooperative groups: a block, its tiles, and the lanes that took a branch.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

#include "check.h"

namespace cg = cooperative_groups;

__device__ int sum_in(cg::thread_group group, int* room, int value) {
  const int rank = group.thread_rank();
  for (int half = group.size() / 2; half > 0; half /= 2) {
    room[rank] = value;
    group.sync();
    if (rank < half) value += room[rank + half];
    group.sync();
  }
  return value;
}

__global__ void groups(int* total) {
  __shared__ int room[64];
  cg::thread_block block = cg::this_thread_block();
  const int rank = block.thread_rank();
  assert(cg::this_grid().thread_rank() == block.group_index().x * 64 + rank);
  const int sum = sum_in(block, room, rank);
  if (rank == 0) atomicAdd(total, sum);
  cg::sync(block);
  const int sum_of_16 = sum_in(cg::tiled_partition(block, 16), room + rank / 16 * 16, 1);
  assert(rank % 16 != 0 || sum_of_16 == 16);

  cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
  assert(warp.meta_group_size() == 2 && warp.meta_group_rank() == rank / 32);
  assert(cg::reduce(warp, float(rank), cg::greater<float>{}) == (rank | 31));
  assert(cg::exclusive_scan(warp, 2) == rank % 32 * 2);

  auto four = cg::tiled_partition<4>(warp);
  assert(four.meta_group_rank() == rank % 32 / 4 && four.ballot(rank % 2) == 0xA);
  assert(four.shfl_down(rank, 1) == (rank % 4 == 3 ? rank : rank + 1));
  assert(four.shfl(make_float4(0, 0, 0, rank), 2).w == (rank & ~3) + 2);
  assert(cg::reduce(four, rank, cg::less<int>()) == (rank & ~3));

  const cg::coalesced_group side = cg::binary_partition(warp, rank % 32 % 3 == 0);
  assert(cg::reduce(side, 1, cg::plus<int>()) == (rank % 32 % 3 == 0 ? 11 : 21));
  if (rank % 2 == 1) {
    const cg::coalesced_group odd = cg::coalesced_threads();
    assert(odd.shfl(rank, 0) % 2 == 1 && cg::inclusive_scan(odd, 1) == odd.thread_rank() + 1);
  }
}

int main() {
  int* total = managed<int>(1);
  groups<<<2, dim3(8, 4, 2)>>>(total);
  CHECK(cudaDeviceSynchronize());
  EXPECT(*total == 64 * 63);
  return finish();
}
