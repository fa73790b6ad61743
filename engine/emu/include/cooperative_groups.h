// Cooperative groups within a block. A group is the whole block, or some lanes of one warp.
#pragma once

#include "cuda_runtime.h"

namespace cooperative_groups {

class thread_group {
 public:
  __EMU_INLINE explicit thread_group(unsigned lanes) : lanes_(lanes) {}

  __EMU_INLINE unsigned num_threads() const { return lanes_ != 0 ? __popc(lanes_) : block_size(); }
  __EMU_INLINE unsigned size() const { return num_threads(); }
  __EMU_INLINE unsigned thread_rank() const {
    return lanes_ != 0 ? __popc(lanes_ & ~(~0U << __emu::lane())) : block_rank();
  }
  __EMU_INLINE void sync(__EMU_LINE) const { lanes_ != 0 ? __syncwarp(lanes_) : __syncthreads(line); }

  // The lanes of this thread's tile, if the group is cut into tiles of `width`.
  __EMU_INLINE unsigned __tile(unsigned width) const {
    if (width < 1 || width > 32 || (width & (width - 1)) != 0) {
      __emu::fail("bad mask", "a tile has 1, 2, 4, 8, 16 or 32 threads");
    }
    if (lanes_ == 0 || lanes_ == ~0U) return ~0U >> (32 - width) << (__emu::lane() & -width);
    unsigned tile = 0;
    const unsigned first = thread_rank() & -width;
    for (unsigned rank = first; rank < first + width && rank < size(); ++rank) tile |= 1U << lane_of(rank);
    return tile;
  }

 protected:
  static __EMU_INLINE unsigned block_size() { return blockDim.x * blockDim.y * blockDim.z; }
  static __EMU_INLINE unsigned block_rank() {
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  }

  __EMU_INLINE unsigned lane_of(unsigned rank) const {
    unsigned rest = lanes_;
    while (rank-- > 0) rest &= rest - 1;
    return __ffs(rest) - 1;
  }

  unsigned lanes_;  // 0 for the whole block
};

struct thread_block : thread_group {
  __EMU_INLINE thread_block() : thread_group(0) {}
  static __EMU_INLINE dim3 group_index() { return blockIdx; }
  static __EMU_INLINE dim3 thread_index() { return threadIdx; }
  static __EMU_INLINE dim3 dim_threads() { return blockDim; }
  static __EMU_INLINE dim3 group_dim() { return blockDim; }
};

// Lanes of a warp. Its shuffles and ballots count them by their rank in the group.
class coalesced_group : public thread_group {
 public:
  __EMU_INLINE explicit coalesced_group(unsigned lanes, unsigned rank = 0, unsigned count = 1)
      : thread_group(lanes), rank_(rank), count_(count) {}
  __EMU_INLINE coalesced_group(const thread_group& parent, unsigned width)
      : coalesced_group(parent.__tile(width), parent.thread_rank() / width,
                        (parent.size() + width - 1) / width) {}

  __EMU_INLINE unsigned meta_group_rank() const { return rank_; }
  __EMU_INLINE unsigned meta_group_size() const { return count_; }

  template <class T>
  __EMU_INLINE T shfl(T value, unsigned rank) const {
    return from(rank % size(), value, false);
  }
  template <class T>
  __EMU_INLINE T shfl_up(T value, unsigned distance) const {
    return from(thread_rank() - distance, value, true);
  }
  template <class T>
  __EMU_INLINE T shfl_down(T value, unsigned distance) const {
    return from(thread_rank() + distance, value, true);
  }
  template <class T>
  __EMU_INLINE T shfl_xor(T value, unsigned bits) const {
    return from(thread_rank() ^ bits, value, false);
  }

  __EMU_INLINE int any(int vote) const { return __any_sync(lanes_, vote); }
  __EMU_INLINE int all(int vote) const { return __all_sync(lanes_, vote); }
  __EMU_INLINE unsigned ballot(int vote) const { return by_rank(__ballot_sync(lanes_, vote)); }
  template <class T>
  __EMU_INLINE unsigned match_any(T value) const {
    return by_rank(__match_any_sync(lanes_, value));
  }
  template <class T>
  __EMU_INLINE coalesced_group __labeled(T label) const {
    return coalesced_group(__match_any_sync(lanes_, label));
  }

 private:
  // A struct travels 8 bytes at a time.
  template <class T>
  __EMU_INLINE T from(unsigned rank, T value, bool may_be_unused) const {
    const int source = rank < size() ? lane_of(rank) : __emu::lane();
    union {
      T whole;
      unsigned long long words[(sizeof(T) + 7) / 8];
    } parts{value};
    for (auto& word : parts.words) word = __emu::shuffle(lanes_, word, source, may_be_unused);
    return parts.whole;
  }

  __EMU_INLINE unsigned by_rank(unsigned lanes) const {
    unsigned ranks = 0;
    for (unsigned rank = 0; rank < size(); ++rank) ranks |= (lanes >> lane_of(rank) & 1) << rank;
    return ranks;
  }

  unsigned rank_, count_;
};

template <unsigned Size, class Parent = void>
struct thread_block_tile : coalesced_group {
  static_assert(Size <= 32, "emucc has no thread_block_tile of more than 32 threads");
  __EMU_INLINE explicit thread_block_tile(const thread_group& parent) : coalesced_group(parent, Size) {}
  template <class Other>
  __EMU_INLINE thread_block_tile(const thread_block_tile<Size, Other>& tile) : coalesced_group(tile) {}

  static constexpr unsigned size() { return Size; }
  static constexpr unsigned num_threads() { return Size; }
  static __EMU_INLINE unsigned thread_rank() { return block_rank() % Size; }
};

// It counts the threads of a grid, but cannot make them wait.
struct grid_group {
  static __EMU_INLINE __emu::ull num_blocks() { return 1ULL * gridDim.x * gridDim.y * gridDim.z; }
  static __EMU_INLINE __emu::ull block_rank() {
    return (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  }
  static __EMU_INLINE __emu::ull num_threads() { return num_blocks() * thread_block().size(); }
  static __EMU_INLINE __emu::ull size() { return num_threads(); }
  static __EMU_INLINE __emu::ull thread_rank() {
    return block_rank() * thread_block().size() + thread_block().thread_rank();
  }
  __attribute__((error("emucc has no grid_group::sync"))) static void sync();
};

__EMU_INLINE grid_group this_grid() { return {}; }
__EMU_INLINE thread_block this_thread_block() { return {}; }
__EMU_INLINE thread_block_tile<1> this_thread() { return thread_block_tile<1>(thread_block()); }
__EMU_INLINE coalesced_group coalesced_threads(__EMU_LINE) { return coalesced_group(__activemask(line)); }
__EMU_INLINE void sync(const thread_group& group, __EMU_LINE) { group.sync(line); }
__EMU_INLINE void sync(const grid_group&) { grid_group::sync(); }

template <unsigned Size, class Parent>
__EMU_INLINE thread_block_tile<Size, Parent> tiled_partition(const Parent& parent) {
  return thread_block_tile<Size, Parent>(parent);
}
__EMU_INLINE coalesced_group tiled_partition(const thread_group& parent, unsigned width) {
  return {parent, width};
}
__EMU_INLINE coalesced_group labeled_partition(const coalesced_group& group, int label) {
  return group.__labeled(label);
}
__EMU_INLINE coalesced_group binary_partition(const coalesced_group& group, bool side) {
  return group.__labeled(side);
}

}  // namespace cooperative_groups
