// A launch from start to end: its limits, whether it is checked, the cores that share it, and its report.
#include <sched.h>

#include <bit>
#include <condition_variable>
#include <csignal>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "engine/emu/print.h"
#include "engine/emu/repeats.h"
#include "engine/emu/scheduler.h"
#include "engine/error.h"
#include "engine/scoped.h"

namespace fg::emu {
namespace {

int core_count() {
  cpu_set_t cores;
  const int available = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  return static_cast<int>(std::clamp<double>(setting("EMU_THREADS", available), 1, kMaxWorkers));
}

Worker* new_worker() {
  auto* worker = new Worker;
  worker->dynamic_shared =
      allocate(__emu::kSharedBytesOptIn, Space::shared, "the launch's extern __shared__ array");
  if (worker->dynamic_shared == nullptr) report("out of memory for a block's shared memory");
  return worker;
}

struct Launches {
  Launches() { workers[0] = new_worker(); }  // for the host thread that launches

  ThreadOrder order = ThreadOrder::varying;
  uint64_t seed = 0, count = 0;
  std::map<const void*, size_t> shared_allowed;  // by kernel

  int cores = core_count();
  bool profiled = setting("EMU_PROFILE", 0) != 0;

  std::mutex mutex;
  std::condition_variable called, returned;
  int helpers = 0, wanted = 0, working = 0;
};

Launches& launches() {
  static auto* const one = new Launches;  // never destroyed, since the helpers wait on it
  return *one;
}

// What the hooks cannot see coming: a division by zero, a full stack, or any fault in an unchecked launch.
void on_signal(int number, siginfo_t*, void* context) {
  if (running == nullptr) {
    std::signal(number, SIG_DFL);
    std::raise(number);
    return;
  }
  const mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
  const auto* site = reinterpret_cast<const char*>(registers.gregs[REG_RIP]);
#else
  const auto* site = reinterpret_cast<const char*>(registers.pc);
#endif
  const char* problem = number == SIGFPE ? "division by zero: an integer is divided by 0"
                                         : "invalid access: the thread's stack is full, or a pointer is wild";
  grid->report_suspect();
  report(grid->describe(running->first_id + running->thread->index, site + 1, problem));
}

void catch_signals() {
  thread_local bool done = false;
  if (in_library || std::exchange(done, true)) return;
  const stack_t stack{reserve_addresses(1 << 20), 0, 1 << 20};
  sigaltstack(&stack, nullptr);
  for (const int number : {SIGSEGV, SIGFPE}) {
    struct sigaction action {};
    if (sigaction(number, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    sigaction(number, &action, nullptr);
  }
}

void help(Worker* worker) {
  catch_signals();
  Launches& all = launches();
  for (std::unique_lock lock(all.mutex);;) {
    all.called.wait(lock, [&] { return all.wanted > 0; });
    --all.wanted;
    ++all.working;
    lock.unlock();
    worker->run_blocks();
    lock.lock();
    if (--all.working == 0) all.returned.notify_all();
  }
}

void dismiss_helpers() {
  Launches& all = launches();
  std::unique_lock lock(all.mutex);
  all.wanted = 0;
  all.returned.wait(lock, [&] { return all.working == 0; });
  all.wanted = 0;
}

// The most that the kernel was allowed. If the arguments choose the kernel, the most that any was.
size_t dynamic_shared_limit(const void* kernel) {
  size_t limit = __emu::kSharedBytes;
  for (const auto& [allowed, bytes] : launches().shared_allowed) {
    if (kernel == nullptr || kernel == allowed) limit = std::max(limit, bytes);
  }
  return limit;
}

const char* broken_limit(const __emu::Launch& launch) {
  const dim3 blocks = launch.grid, size = launch.block;
  if (std::min({blocks.x, blocks.y, blocks.z, size.x, size.y, size.z}) == 0) {
    return "the grid and the block must not be empty";
  }
  if (1.0 * size.x * size.y * size.z > kMaxThreads || size.z > 64) {
    return "a block has at most 1024 threads, and 64 in z";
  }
  if (blocks.x > INT32_MAX || blocks.y > 65535 || blocks.z > 65535) {
    return "a grid has at most 2^31 - 1 blocks in x, and 65535 in y and z";
  }
  if (1.0 * blocks.x * blocks.y * blocks.z * size.x * size.y * size.z > 0x1p40) {
    return "the emulator runs at most 2^40 threads in a launch";
  }
  if (launch.shared_bytes > dynamic_shared_limit(launch.kernel)) {
    return "a block has 48 KiB of shared memory, unless cudaFuncSetAttribute allows its kernel more";
  }
  return nullptr;
}

void choose_order(Grid& now) {
  Launches& all = launches();
  ThreadOrder order = all.order;
  ++all.count;
  if (order == ThreadOrder::varying) order = static_cast<ThreadOrder>(in_library ? 1 + all.count % 3 : 1);
  now.backward = order == ThreadOrder::reverse;
  now.warp_order.resize((now.block_size + warpSize - 1) / warpSize);
  now.lane_order.resize(warpSize);
  std::minstd_rand random(all.seed * 1000003 + all.count);
  for (std::vector<int>* indices : {&now.warp_order, &now.lane_order}) {
    std::iota(indices->begin(), indices->end(), 0);
    if (order == ThreadOrder::reverse) std::reverse(indices->begin(), indices->end());
    if (order == ThreadOrder::shuffled) std::shuffle(indices->begin(), indices->end(), random);
  }
}

// Gathers what each worker found, and reports it: a cause before what may be its effect.
void close_launch() {
  OpenPages::Clash clash;
  for (size_t i = 0; i < workers.size() && workers[i] != nullptr; ++i) {
    Worker& worker = *workers[i];
    worker.pages.close_global();
    if (grid->checked) count_checked_work(*grid, static_cast<double>(worker.work));
    worker.work = 0;
    if (grid->profiled) worker.traffic.hand_in(grid->name.load());
    if (worker.pages.clash.record != 0) clash = std::exchange(worker.pages.clash, {});
  }
  if (clash.record != 0) {
    report_and_go_on(site_of(clash.record), clash.earlier.step->name, [&] {
      return grid->describe(id_of(clash.record), site_of(clash.record),
                            missing_wait(clash.address, kind_of(clash.record), clash.earlier));
    });
  }
  grid->report_suspect();
  if (!grid->fault.empty()) report(grid->fault);
}

void run_grid(const __emu::Launch& launch, const std::string& call, void (*run)(const void*)) {
  flush_printed();
  forget_sites_if_many();
  Grid now;
  const detail::Scoped<Grid*> current(grid, &now);
  now.launch = launch;
  now.call = call;
  now.run = run;
  now.name = launch.name;
  now.shared_limit = dynamic_shared_limit(launch.kernel) > __emu::kSharedBytes ? __emu::kSharedBytesOptIn
                                                                               : __emu::kSharedBytes;
  now.blocks = uint64_t{launch.grid.x} * launch.grid.y * launch.grid.z;
  for (unsigned z = 0; z < launch.block.z; ++z) {
    for (unsigned y = 0; y < launch.block.y; ++y) {
      for (unsigned x = 0; x < launch.block.x; ++x) now.thread_indices.push_back({x, y, z});
    }
  }
  now.block_size = static_cast<int>(now.thread_indices.size());
  now.id_bits = static_cast<int>(std::bit_width(now.blocks * now.block_size));
  now.checked = is_checked(now);
  if (launches().profiled) profile_until_exit();
  now.profiled = now.checked && counted_traffic != nullptr;
  choose_order(now);
  now.began = std::chrono::steady_clock::now();
  now.next_progress = 3;

  catch_signals();
  const auto run_blocks = [&] {
    workers[0].load()->run_blocks();
    if (now.parallel) dismiss_helpers();
    close_launch();
  };
  now.checked ? run_blocks() : run_repeat(now, run_blocks);
}

}  // namespace

void set_thread_order(ThreadOrder order, uint64_t seed) {
  launches().order = order;
  launches().seed = seed;
  launches().count = 0;
}

// A short launch never gets here. It stays on one core, where it is quicker, and the same in every run.
void call_helpers(bool one_more) {
  Launches& all = launches();
  const std::lock_guard lock(all.mutex);
  if (all.wanted > 0 || (!one_more && all.cores == 1)) return;
  all.wanted = std::min(one_more ? 1 : all.cores - 1, kMaxWorkers - 1 - all.working);
  if (all.wanted > 0) ++grid->changes;
  grid->parallel = true;
  while (all.helpers < all.working + all.wanted) {
    workers[++all.helpers] = new_worker();
    std::thread(help, workers[all.helpers].load()).detach();
  }
  all.called.notify_all();
}

}  // namespace fg::emu

namespace __emu {
using namespace fg::emu;

void launch(const Launch& launch, const void* call, size_t bytes, void (*run)(const void*)) {
  const std::lock_guard lock(device_mutex());
  if (const char* limit = broken_limit(launch)) {
    const bool is_memory = launch.shared_bytes > dynamic_shared_limit(launch.kernel);
    refuse(is_memory ? cudaErrorInvalidValue : cudaErrorInvalidConfiguration,
           fg::text("kernel ", launch.name, ", grid ", show(launch.grid), ", block ", show(launch.block),
                    ", ", launch.shared_bytes, " shared bytes: launch limit: ", limit));
    return;
  }
  const std::string arguments(static_cast<const char*>(call), bytes);
  enqueue(launch.stream, launch.name, [=] { run_grid(launch, arguments, run); });
}

cudaError_t allow_shared_bytes(const void* kernel, size_t bytes) {
  if (bytes > kSharedBytesOptIn) return set_error(cudaErrorInvalidValue);
  const std::lock_guard lock(device_mutex());
  launches().shared_allowed[kernel] = bytes;
  return cudaSuccess;
}

void enter_kernel(const char* name, unsigned most_threads, unsigned, unsigned) {
  if (running == nullptr) {
    report(fg::text(CallSite::here().line(), ": the kernel ", name, " is called without <<<>>>"));
  }
  if (grid->name.load(std::memory_order_relaxed) != name) grid->name = name;
  if (static_cast<unsigned>(grid->block_size) <= most_threads) return;
  running->fail(
      __builtin_return_address(0),
      fg::text("launch limit: its __launch_bounds__ allow ", most_threads, " threads, but the launch at ",
               running_step()->site.line(), " has ", grid->block_size));
}

// A variable keeps its place in a worker for good. The host gets here if a file has one outside any function.
void* shared_memory(const void* key, size_t bytes, const char* name) {
  launches();
  Allocation*& variable = (running != nullptr ? running : workers[0].load())->shared_variables[key];
  if (variable == nullptr) variable = allocate(bytes, Space::shared, name);
  return variable != nullptr ? variable->begin : nullptr;
}

void* dynamic_shared_memory() {
  launches();
  return (running != nullptr ? running : workers[0].load())->dynamic_shared->begin;
}

}  // namespace __emu
