// Stand-ins for the NCCL calls that we make, so that the real call sites run on the emulator.
// MPI does the sum.
#pragma once

#include "engine/emu/streams.h"
#include "engine/ranks.h"

#define NCCL_MAJOR 2

namespace fg::emu {

enum ncclResult_t { ncclSuccess = 0, ncclInvalidArgument = 4 };
enum ncclDataType_t { ncclFloat32 = 7, ncclFloat64 = 8 };
enum ncclRedOp_t { ncclSum };
using ncclComm_t = struct NcclGroup*;

struct ncclUniqueId {
  bool issued;
};

inline ncclResult_t ncclGetUniqueId(ncclUniqueId* name) {
  name->issued = true;
  return ncclSuccess;
}

inline ncclResult_t ncclCommInitRank(ncclComm_t*, int count, ncclUniqueId name, int rank) {
  return name.issued && count == ranks::place().count && rank == ranks::place().rank ? ncclSuccess
                                                                                     : ncclInvalidArgument;
}

inline ncclResult_t ncclCommDestroy(ncclComm_t) { return ncclSuccess; }

inline ncclResult_t ncclCommGetAsyncError(ncclComm_t, ncclResult_t* error) { return *error = ncclSuccess; }

inline ncclResult_t ncclAllReduce(const void* from, void* to, size_t count, ncclDataType_t type, ncclRedOp_t,
                                  ncclComm_t, cudaStream_t stream) {
  const DType dtype = type == ncclFloat32 ? DType::float32 : DType::float64;
  const size_t bytes = count * size_of(dtype);
  if (to != from) cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream);
  enqueue(stream, "ncclAllReduce", [=] {
    check_read(to, bytes);
    check_write(to, bytes);
    ranks::start_sum(to, static_cast<int64_t>(count), dtype);
    ranks::finish_sums();
  });
  return ncclSuccess;
}

}  // namespace fg::emu
