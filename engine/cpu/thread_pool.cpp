#include "engine/cpu/thread_pool.h"

#include <chrono>

namespace fg::cpu {
namespace {

using namespace std::chrono_literals;

// Waking from sleep takes longer than a small op does, so a thread first keeps looking for a while. After
// `keeps_core`, it gives way between looks to any thread that wants its core.
template <class Ready>
bool ready_soon(const Ready& ready, std::chrono::microseconds keeps_core) {
  const auto start = std::chrono::steady_clock::now();
  while (!ready()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 10ms) return false;
    if (waited >= keeps_core) std::this_thread::yield();
  }
  return true;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads) {
  for (int thread = 1; thread < threads; ++thread) workers_.emplace_back(&ThreadPool::serve, this, thread);
}

ThreadPool::~ThreadPool() {
  closing_ = true;
  ++round_;
  wake_sleepers();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::run(int64_t count, const Task& task) {
  task_ = &task;
  count_ = count;
  unfinished_ = count;
  for (int thread = 0; thread < size(); ++thread) {
    shares_[thread].left = first_task(thread + 1) - first_task(thread);
  }
  ++round_;
  wake_sleepers();
  take_tasks(0);

  // If the caller gave way to another program after each op, it would hardly run.
  const auto finished = [&] { return unfinished_ == 0; };
  if (!ready_soon(finished, 300us)) sleep_until(finished);
}

void ThreadPool::serve(int thread) {
  for (int64_t seen = 0; !closing_;) {
    const auto has_work = [&] { return round_ != seen || closing_; };
    if (!ready_soon(has_work, 0us)) sleep_until(has_work);
    seen = round_;
    take_tasks(thread);
  }
}

void ThreadPool::take_tasks(int thread) {
  int64_t done = 0;
  for (int i = 0; i < size(); ++i) {
    const int owner = (thread + i) % size();
    for (int64_t left = shares_[owner].left; left > 0; left = shares_[owner].left) {
      if (!shares_[owner].left.compare_exchange_weak(left, left - 1)) continue;
      (*task_)(first_task(owner + 1) - left);
      ++done;
    }
  }
  if (done > 0 && (unfinished_ -= done) == 0 && thread > 0) wake_sleepers();
}

void ThreadPool::sleep_until(const std::function<bool()>& ready) {
  std::unique_lock lock(mutex_);
  ++sleepers_;
  changed_.wait(lock, ready);
  --sleepers_;
}

void ThreadPool::wake_sleepers() {
  if (sleepers_ == 0) return;
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

}  // namespace fg::cpu
