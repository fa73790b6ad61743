// Sums over GPUs, through NCCL. They have a stream of their own, so they run beside the backward pass.
#include "engine/cuda/common.cuh"
#include "engine/cuda/library.cuh"
#include "engine/ranks.h"

#ifdef __EMUCC__
#include "engine/emu/nccl.h"
#elif __has_include(<nccl.h>)
#include <nccl.h>
#endif

namespace fg::FG_GPU {

#ifdef NCCL_MAJOR
#define FG_NCCL_LIBRARY text("libnccl.so.", NCCL_MAJOR)
#define FG_NCCL(name, ...) check_nccl(FG_CALL(FG_NCCL_LIBRARY, name)(__VA_ARGS__), #name)

namespace {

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

  Nccl(const Nccl&) = delete;
  Nccl& operator=(const Nccl&) = delete;
  ~Nccl() { destroy(group); }

  // Work that `later` gets from now on waits for what `earlier` has now. The host does not.
  void order(cudaStream_t earlier, cudaStream_t later) const {
    check(cudaEventRecord(mark, earlier), "cudaEventRecord");
    check(cudaStreamWaitEvent(later, mark, 0), "cudaStreamWaitEvent");
  }

  decltype(&ncclCommDestroy) destroy = FG_CALL(FG_NCCL_LIBRARY, ncclCommDestroy);
  ncclComm_t group = nullptr;
  cudaStream_t stream = nullptr;
  cudaEvent_t mark = nullptr;
};

}  // namespace

void start_sum_gpu(Tensor& x) {
  const Nccl& on = Nccl::shared();
  const detail::Scoped running(detail::in_kernel, true);
  on.order(current_stream(), on.stream);
  FG_NCCL(ncclAllReduce, x.address(), x.mutable_address(), x.numel(),
          x.dtype() == DType::float32 ? ncclFloat32 : ncclFloat64, ncclSum, on.group, on.stream);
}

// A sum can fail after its call has returned, as when a link breaks.
void finish_sums_gpu() {
  const Nccl& on = Nccl::shared();
  ncclResult_t so_far = ncclSuccess;
  FG_NCCL(ncclCommGetAsyncError, on.group, &so_far);
  check_nccl(so_far, "an earlier ncclAllReduce");
  on.order(on.stream, current_stream());
}

#else

void start_sum_gpu(Tensor&) {
  throw InputError("this build cannot train on several GPUs. Install NCCL with its nccl.h, and build again.");
}

void finish_sums_gpu() {}

#endif

}  // namespace fg::FG_GPU
