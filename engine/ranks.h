// The processes of one job that mpirun or srun started. Until join() there is one rank, and nothing is sent.
// Every rank must make the same calls that send, in the same order, from its main thread.
#pragma once

#include <span>
#include <string>

#include "engine/tensor.h"

namespace fg::ranks {

void join();  // if a launcher started this process
void leave();
bool joined();

// Ends the whole job. However many ranks call it, one message is printed.
[[noreturn]] void fail(const std::string& message, int status);

struct Place {
  int rank = 0, count = 1;
  int local_rank = 0, local_count = 1;  // on this machine
};
const Place& place();
inline bool leads() { return place().rank == 0; }  // only this rank prints, and writes the run

// While one lives, this process works as if it were the only rank, and nothing is sent.
class Alone {
 public:
  Alone();
  Alone(Alone&&) = delete;
  ~Alone();

 private:
  void* library_;
  Place place_;
};

// These wait for the other ranks.
void sum(std::span<double> values);
double largest(double value);
void broadcast(void* bytes, int64_t size, int from);
inline void barrier() { largest(0); }

// A sum in place that goes on while the caller computes. MPI moves it along only within its own calls.
void start_sum(void* values, int64_t count, DType dtype);
void push_sums();
void finish_sums();

}  // namespace fg::ranks
