#include <sys/wait.h>
#include <unistd.h>

#include "engine/cpu/parallel.h"
#include "engine/cpu/thread_pool.h"
#include "tests/support.h"

namespace fg::cpu {
namespace {

TEST(ThreadPool, RunsEachTaskOnceWhetherItsThreadsAreAwakeOrAsleep) {
  Dice dice;
  for (const int threads : {1, 2, 3, 8}) {
    ThreadPool pool(threads);
    for (int round = 0; round < 2000; ++round) {
      std::vector<int> runs(dice(0, 20));
      const bool is_slow = round % 1000 == 0;
      pool.run(std::ssize(runs), [&](int64_t task) {
        if (is_slow) std::this_thread::sleep_for(std::chrono::milliseconds(task % 2 * 15));
        ++runs.at(task);
      });
      ASSERT_EQ(runs, std::vector<int>(runs.size(), 1)) << threads << " threads, round " << round;
      if (is_slow) std::this_thread::sleep_for(std::chrono::milliseconds(15));
    }
  }
}

// Task 0 ends only after all the others, among them the rest of its own thread's share.
TEST(ThreadPool, TakesOverTheShareOfAThreadThatIsHeldUp) {
  ThreadPool pool(2);
  std::atomic<int> others = 0;
  pool.run(10, [&](int64_t task) {
    if (task > 0) ++others;
    while (task == 0 && others < 9) std::this_thread::yield();
  });
  EXPECT_EQ(others, 9);
}

TEST(ThreadPool, TasksMayStartTasksAndAForkedChildMayToo) {
  const int before = num_threads();
  set_num_threads(3);
  const auto count_nested = [] {
    std::atomic<int> count = 0;
    parallel_tasks(5, [&](int64_t) { parallel_tasks(4, [&](int64_t) { ++count; }); });
    return count.load();
  };
  EXPECT_EQ(count_nested(), 20);
  const pid_t child = fork();
  if (child == 0) {
    set_num_threads(2);  // which would wait for the parent's threads to end
    _exit(count_nested());
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(WEXITSTATUS(status), 20);
  set_num_threads(before);
}

TEST(ThreadPool, TheQuotaIsTheLeastOfAGroupAndThoseAboveIt) {
  const Scratch root;
  std::filesystem::create_directories(root / "user/job");
  std::filesystem::create_directories(root / "cpu/old");
  root.write("user/job/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root / "", "/user/job"), INFINITY);
  root.write("user/cpu.max", "250000 100000\n");
  EXPECT_EQ(cpu_quota(root / "", "/user/job"), 2.5);
  EXPECT_EQ(cpu_quota(root / "", "/"), INFINITY);

  root.write("cpu/old/cpu.cfs_quota_us", "-1\n");
  root.write("cpu/old/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(root / "", "/old"), INFINITY);
  root.write("cpu/old/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(cpu_quota(root / "", "/old"), 0.5);

  // A container sees its own group at the top, under any name.
  root.write("cpu.max", "100000 100000\n");
  EXPECT_EQ(cpu_quota(root / "", "/docker/1234"), 1);
}

}  // namespace
}  // namespace fg::cpu
