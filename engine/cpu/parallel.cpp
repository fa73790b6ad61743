#include "engine/cpu/parallel.h"

#ifdef _OPENMP
#include <omp.h>
#endif
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "engine/device.h"
#include "engine/error.h"

namespace fg {
namespace {

int& thread_count() {
#ifdef _OPENMP
  static int count = omp_get_max_threads();
#else
  static int count = 1;
#endif
  return count;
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
  if (count < 1 || count > 1024) {
    throw InputError("the number of threads must be from 1 to 1024, not ", count);
  }
  thread_count() = count;
}

void cpu::parallel_tasks(int64_t count, const std::function<void(int64_t)>& task) {
  if (count == 1) return without_subnormals([&] { task(0); });
    // A static schedule gives a thread the same rows in one op after another, and they stay in its cache.
#pragma omp parallel num_threads(num_threads())
  without_subnormals([&] {
#pragma omp for schedule(static) nowait
    for (int64_t index = 0; index < count; ++index) task(index);
  });
}

}  // namespace fg
