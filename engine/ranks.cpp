// Open MPI is opened at run time, so the build needs no mpi.h and the binary starts without the library.
// In its binary interface, a handle is a pointer, and a constant such as MPI_SUM is the address of a symbol.
#include "engine/ranks.h"

#include <dlfcn.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

namespace fg::ranks {
namespace {

using Handle = void*;
Handle const kInPlace = reinterpret_cast<Handle>(1);
constexpr int64_t kMostInOneCall = 1 << 30;  // MPI counts in ints

void* library = nullptr;
Place own_place;
std::vector<Handle> running_sums;

Handle symbol(const char* name) {
  void* address = dlsym(library, name);
  if (address == nullptr) {
    throw Error("the MPI library has no ", name, ". foregrad needs Open MPI 3 or later.");
  }
  return address;
}

// A call that fails ends the job: that is MPI's default.
template <class... Arguments>
void mpi(const char* name, Arguments... arguments) {
  reinterpret_cast<int (*)(Arguments...)>(symbol(name))(arguments...);
}

Handle world() { return symbol("ompi_mpi_comm_world"); }
Handle type_of(DType dtype) { return symbol(dtype == DType::float32 ? "ompi_mpi_float" : "ompi_mpi_double"); }

int number_in_environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? 0 : std::atoi(value);
}

void combine(std::span<double> values, const char* operation) {
  if (!joined()) return;
  mpi("MPI_Allreduce", kInPlace, values.data(), static_cast<int>(values.size()), type_of(DType::float64),
      symbol(operation), world());
}

// Whether one of the ranks below `end` has said that it failed. Such notices are our only direct messages.
bool failure_reported(int end) {
  int found = 0;
  for (int other = 0; other < end && found == 0; ++other) {
    mpi("MPI_Iprobe", other, /*tag*/ 0, world(), &found, /*status*/ Handle{});
  }
  return found != 0;
}

// A rank that knows of no failure tells all the others of its own. Of those that do, the lowest prints it.
bool prints_the_error() {
  if (failure_reported(own_place.count)) return false;
  for (int other = 0; other < own_place.count; ++other) {
    Handle request = nullptr;
    if (other != own_place.rank) {
      mpi("MPI_Isend", Handle{}, 0, symbol("ompi_mpi_byte"), other, /*tag*/ 0, world(), &request);
    }
  }
  for (int wait = 0; wait < 50; ++wait) {
    if (failure_reported(own_place.rank)) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace

void join() {
  if (number_in_environment("FOREGRAD_ALONE") != 0) return;
  const bool by_srun = number_in_environment("SLURM_STEP_NUM_TASKS") > 1;
  const bool has_pmix = std::getenv("PMIX_RANK") != nullptr;
  if (number_in_environment("OMPI_COMM_WORLD_SIZE") == 0 && !(by_srun && has_pmix)) {
    if (!by_srun && number_in_environment("PMI_SIZE") <= 1) return;
    throw InputError(
        "this launcher is not Open MPI's. Use its mpirun, or srun --mpi=pmix. For processes that each work "
        "alone, set FOREGRAD_ALONE=1.");
  }
  setenv("OMPI_MCA_orte_execute_quiet", "1", /*overwrite=*/0);  // no banner under our own message
  library = dlopen("libmpi.so.40", RTLD_NOW | RTLD_GLOBAL);
  if (library == nullptr) {
    throw InputError("cannot load Open MPI: ", dlerror(), ". Put its folder on LD_LIBRARY_PATH.");
  }

  int threading = 0;
  Handle machine = nullptr;
  mpi("MPI_Init_thread", Handle{}, Handle{}, /*MPI_THREAD_FUNNELED*/ 1, &threading);
  mpi("MPI_Comm_rank", world(), &own_place.rank);
  mpi("MPI_Comm_size", world(), &own_place.count);
  mpi("MPI_Comm_split_type", world(), /*MPI_COMM_TYPE_SHARED*/ 0, own_place.rank,
      symbol("ompi_mpi_info_null"), &machine);
  mpi("MPI_Comm_rank", machine, &own_place.local_rank);
  mpi("MPI_Comm_size", machine, &own_place.local_count);
}

// The barrier keeps a rank that is done within reach of one that has yet to fail.
void leave() {
  barrier();
  if (joined()) mpi("MPI_Finalize");
  library = nullptr;
}

bool joined() { return library != nullptr; }
const Place& place() { return own_place; }

Alone::Alone() : library_(std::exchange(library, nullptr)), place_(own_place) {
  own_place.rank = 0;
  own_place.count = 1;
}

Alone::~Alone() {
  library = library_;
  own_place = place_;
}

void fail(const std::string& message, int status) {
  if (!prints_the_error()) {
    std::this_thread::sleep_for(std::chrono::seconds(15));  // the rank that prints ends this one first
  }
  std::fputs(text("error", leads() ? "" : text(" on rank ", own_place.rank), ": ", message, '\n').c_str(),
             stderr);
  mpi("MPI_Abort", world(), status);
  _exit(status);
}

void sum(std::span<double> values) { combine(values, "ompi_mpi_op_sum"); }

double largest(double value) {
  combine({&value, 1}, "ompi_mpi_op_max");
  return value;
}

void broadcast(void* bytes, int64_t size, int from) {
  for (int64_t done = 0; joined() && done < size; done += kMostInOneCall) {
    mpi("MPI_Bcast", static_cast<char*>(bytes) + done,
        static_cast<int>(std::min(size - done, kMostInOneCall)), symbol("ompi_mpi_byte"), from, world());
  }
}

void start_sum(void* values, int64_t count, DType dtype) {
  for (int64_t done = 0; joined() && done < count; done += kMostInOneCall) {
    mpi("MPI_Iallreduce", kInPlace, static_cast<char*>(values) + done * size_of(dtype),
        static_cast<int>(std::min(count - done, kMostInOneCall)), type_of(dtype), symbol("ompi_mpi_op_sum"),
        world(), &running_sums.emplace_back());
  }
}

void push_sums() {
  int finished = 0;
  if (!running_sums.empty()) {
    mpi("MPI_Testall", static_cast<int>(running_sums.size()), running_sums.data(), &finished,
        /*statuses*/ Handle{});
  }
}

void finish_sums() {
  if (!running_sums.empty()) {
    mpi("MPI_Waitall", static_cast<int>(running_sums.size()), running_sums.data(), /*statuses*/ Handle{});
  }
  running_sums.clear();
}

}  // namespace fg::ranks
