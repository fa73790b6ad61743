// A team of threads for one caller, who works too.
//
// Each thread starts on its own share of the tasks. So it gets the same rows in one op after another, and
// they stay in its cache. Then it takes what is left of the others' shares. Nobody waits for a thread that
// has not begun, as OpenMP's barrier does, so a busy machine costs no more than the cores that it takes.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "engine/cpu/isa.h"

namespace fg::cpu {

using Task = std::function<void(int64_t)>;

class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const { return static_cast<int>(shares_.size()); }
  void run(int64_t count, const Task& task);  // task(0) ... task(count - 1)

 private:
  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> left = 0;  // the tasks that nobody has taken
  };

  void serve(int thread);
  void take_tasks(int thread);
  void sleep_until(const std::function<bool()>& ready);
  void wake_sleepers();
  int64_t first_task(int thread) const { return (count_ * thread + size() - 1) / size(); }

  // These two change only while every task is finished, so whoever holds a task may read them.
  const Task* task_ = nullptr;
  int64_t count_ = 0;

  std::vector<Share> shares_;
  std::atomic<int64_t> unfinished_ = 0, round_ = 0, sleepers_ = 0;
  std::atomic<bool> closing_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::thread> workers_;
};

// The cores that this process may run on, or fewer if its container or job has a quota of CPU time.
int usable_cores();

// The least quota, in cores, of a control group such as "/user.slice/job" and those above it under `root`.
double cpu_quota(const std::string& root, std::string group);

}  // namespace fg::cpu
