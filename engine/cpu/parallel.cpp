#include "engine/cpu/parallel.h"

#include <pthread.h>

#include <cstdlib>
#include <memory>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "engine/cpu/thread_pool.h"
#include "engine/device.h"
#include "engine/error.h"

namespace fg {
namespace {

constexpr int kMostThreads = 1024;

// Clusters set OMP_NUM_THREADS for every numerical program.
int default_threads() {
  const char* asked = std::getenv("OMP_NUM_THREADS");
  const int count = asked ? std::atoi(asked) : 0;
  return std::min(count > 0 ? count : cpu::usable_cores(), kMostThreads);
}

int& thread_count() {
  static int count = default_threads();
  return count;
}

thread_local bool in_task = false;

// Each calling thread has its own. A forked child has none of its threads, so it must not wait for them.
cpu::ThreadPool& own_pool() {
  thread_local std::unique_ptr<cpu::ThreadPool> pool;
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { std::ignore = pool.release(); });
  if (!pool || pool->size() != num_threads()) pool = std::make_unique<cpu::ThreadPool>(num_threads());
  return *pool;
}

// Subnormal floats (under 1e-38) make x86 arithmetic up to a hundred times slower, and decaying weights and
// Adam's moments reach them. The tuned kernels count them as 0.
template <class Body>
void without_subnormals(const Body& body) {
#ifdef __x86_64__
  constexpr unsigned kFlushToZero = 0x8000, kDenormalsAreZero = 0x40;
  const unsigned saved = _mm_getcsr();
  _mm_setcsr(saved | kFlushToZero | kDenormalsAreZero);
  body();
  _mm_setcsr(saved);
#else
  body();
#endif
}

}  // namespace

int num_threads() { return thread_count(); }

void set_num_threads(int count) {
  if (count < 1 || count > kMostThreads) {
    throw InputError("the number of threads must be from 1 to ", kMostThreads, ", not ", count);
  }
  thread_count() = count;
}

void cpu::parallel_tasks(int64_t count, const std::function<void(int64_t)>& task) {
  if (count <= 1 || num_threads() == 1 || in_task) {
    return without_subnormals([&] {
      for (int64_t index = 0; index < count; ++index) task(index);
    });
  }
  own_pool().run(count, [&](int64_t index) noexcept {
    in_task = true;
    without_subnormals([&] { task(index); });
    in_task = false;
  });
}

}  // namespace fg
