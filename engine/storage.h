// The memory behind tensors, and the cache that recycles it.
#pragma once

#include <cstdint>
#include <functional>
#include <typeindex>
#include <unordered_map>

#include "engine/tensor.h"

namespace fg {

using namespace detail;

using FreeBlocks = std::unordered_map<int64_t, std::vector<char*>>;  // by capacity

// A graph's kernels write to the same addresses at each launch. So the blocks that are freed while it is
// recorded serve its later kernels, and go back to the cache only when this dies.
struct GraphMemory {
  explicit GraphMemory(Device device) : device(device) {}
  GraphMemory(const GraphMemory&) = delete;
  GraphMemory& operator=(const GraphMemory&) = delete;
  ~GraphMemory();

  Device device;
  FreeBlocks free_blocks;
  std::vector<Tensor> constants;  // what was uploaded during the recording
};
inline thread_local std::shared_ptr<GraphMemory> graph_memory;  // of the graph that this thread is recording

// A block of one device's memory. Its destructor hands the block to the cache, not to the system, so a
// training step in steady state asks the system for no tensor memory.
class detail::Storage {
 public:
  Storage(Device device, int64_t bytes);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  Device device() const { return device_; }
  char* address() const { return address_; }
  int64_t capacity() const { return capacity_; }

  // Counts writes, so that the tape can tell when a tensor changed between forward and backward.
  uint64_t version() const { return version_; }
  void mark_written() {
    ++version_;
    prepared_.clear();
    rounded_.begin = rounded_.end = 0;
  }

  // Whether host code outside a kernel has had a pointer to write through. It may do so at any time, unseen.
  bool is_exposed() const { return exposed_; }
  void mark_exposed() { exposed_ = true; }

  // Other forms of views of this block: see prepared().
  struct Prepared {
    std::type_index form;
    const void* first;
    Shape shape, strides;
    Tensor value;
  };
  std::vector<Prepared>& prepared() { return prepared_; }

  // A GPU's copy of the block in bfloat16, whose elements from `begin` to `end` are up to date.
  struct Rounded {
    Tensor copy;
    int64_t begin = 0, end = 0;
  };
  Rounded& rounded() { return rounded_; }

 private:
  Device device_;
  int64_t capacity_;
  char* address_;
  uint64_t version_ = 0;
  bool exposed_ = false;
  std::vector<Prepared> prepared_;
  Rounded rounded_;
  std::weak_ptr<GraphMemory> graph_;
};

struct MemoryStats {
  int64_t system_allocations = 0;
  int64_t held_bytes = 0;  // in use or cached
  int64_t used_bytes = 0;
  int64_t peak_held_bytes = 0;
};
MemoryStats memory_stats(Device device);

int64_t host_memory_bytes();

// Before a product, a weight is packed or converted. When it does not change, doing so once is enough.
// Under NoGrad, this thread's products keep the prepared form of their second operand with its storage, until
// that is written or freed. It takes as much memory again as the weights, so training does without.
inline thread_local bool keeping_prepared = false;
bool keeps_prepared(const Tensor& x);

// prepare(), or what it gave before for this view of x and this `form`. It must not share x's storage.
Tensor prepared(const Tensor& x, std::type_index form, const std::function<Tensor()>& prepare);

}  // namespace fg
