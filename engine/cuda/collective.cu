// Sums over GPUs, through NCCL. They have a stream of their own, so they run beside the backward pass.
#include "engine/cuda/common.cuh"
#include "engine/cuda/library.cuh"
#include "engine/ranks.h"

#ifndef __CUDACC__
#include "engine/emu/nccl.h"
#elif __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace fg {

#ifdef NCCL_MAJOR
#define FG_NCCL(name, ...) check_nccl(FG_CALL(text("libnccl.so.", NCCL_MAJOR), name)(__VA_ARGS__), #name)

namespace {

using namespace FG_GPU;

void check_nccl(ncclResult_t status, const char* call) {
  if (status == ncclSuccess) return;
  throw KernelError(call, " failed with NCCL status ", static_cast<int>(status),
                    ". Each rank needs a GPU of its own. NCCL_DEBUG=WARN says more.");
}

struct Nccl {
  static const Nccl& shared() {
    static const Nccl nccl;
    return nccl;
  }

  // MPI carries the name under which the ranks meet.
  Nccl() {
    ncclUniqueId name{};
    if (ranks::leads()) FG_NCCL(ncclGetUniqueId, &name);
    ranks::broadcast(&name, sizeof name, /*from=*/0);
    FG_NCCL(ncclCommInitRank, &group, ranks::place().count, name, ranks::place().rank);
    check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreate");
    check(cudaEventCreateWithFlags(&mark, cudaEventDisableTiming), "cudaEventCreate");
  }

  // Work that `later` gets from now on waits for what `earlier` has now. The host does not.
  void order(cudaStream_t earlier, cudaStream_t later) const {
    check(cudaEventRecord(mark, earlier), "cudaEventRecord");
    check(cudaStreamWaitEvent(later, mark, 0), "cudaStreamWaitEvent");
  }

  ncclComm_t group = nullptr;
  cudaStream_t stream = nullptr;
  cudaEvent_t mark = nullptr;
};

}  // namespace

template <>
void Gpu::start_sum(Out x) const {
  const Nccl& on = Nccl::shared();
  on.order(current_stream(), on.stream);
  FG_NCCL(ncclAllReduce, x.address(), x.mutable_address(), x.numel(),
          x.dtype() == DType::float32 ? ncclFloat32 : ncclFloat64, ncclSum, on.group, on.stream);
}

template <>
void Gpu::finish_sums() const {
  Nccl::shared().order(Nccl::shared().stream, current_stream());
}

#else

template <>
void Gpu::start_sum(Out) const {
  throw InputError("this build cannot train on several GPUs. Install NCCL with its nccl.h, and build again.");
}

template <>
void Gpu::finish_sums() const {}

#endif

}  // namespace fg
