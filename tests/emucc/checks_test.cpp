// Each kind of fault is caught at its line, and what only looks like one is not.
#include <fstream>
#include <regex>

#include "tests/emucc/emucc.h"

namespace fg {
namespace {

// The test suite may run in several processes, so all the cases of one program are one test.
Path built_check(const Scratch& scratch, const std::string& name) {
  const Outcome outcome =
      run_emucc({"--extended-lambda", "tests/emucc/checks/" + name + ".cu", "-o", scratch / name});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return scratch / name;
}

// "faults.cu:LINE" for each line whose closing comment lists `name`.
Words lines_marked(const std::string& name) {
  Words places;
  std::ifstream source("tests/emucc/checks/faults.cu");
  const std::regex mark(".*// (\\w+, )*" + name + "(, \\w+)*");
  int number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (line.find(name) != std::string::npos && std::regex_match(line, mark)) {
      places.push_back(text("faults.cu:", number));
    }
  }
  return places;
}

const std::pair<const char*, Words> kFaults[] = {
    {"race in shared memory",
     {"missing_barrier", "missing_barrier_for_an_index", "missing_second_barrier",
      "syncwarp_of_other_lanes"}},
    {"race in global memory",
     {"lost_update", "different_values", "between_blocks", "between_distant_blocks", "cleared_by_one_block",
      "read_among_atomics", "lock_without_fence", "spin_on_a_plain_variable", "race_on_one_byte",
      "write_after_many_reads", "fragment_race"}},
    {"volatile warp-synchronous code", {"volatile_in_shared", "volatile_in_global"}},
    {"out of bounds",
     {"past_the_end", "before_the_start", "past_static_shared", "past_dynamic_shared", "past_a_local_array",
      "past_a_constant", "null", "long_copy", "fragment_bounds"}},
    {"misaligned", {"misaligned", "fragment_start", "fragment_stride"}},
    {"use after free", {"after_free"}},
    {"double free", {"double_free"}},
    {"invalid free", {"free_on_the_host", "delete_on_the_host"}},
    {"invalid access", {"atomic_on_a_local"}},
    {"uninitialized read",
     {"unwritten", "unwritten_copy", "unwritten_managed", "unwritten_shared", "unwritten_counter",
      "unwritten_result"}},
    {"divergent barrier", {"skipped_barrier", "different_barriers"}},
    {"bad mask", {"mask_too_wide", "mask_too_narrow", "absent_lane", "fragment_lanes"}},
    {"bad fragment", {"fragment_pointers"}},
    {"host pointer", {"host_array", "host_reference", "symbol_as_argument", "symbol_in_a_copy"}},
    {"device pointer",
     {"host_read", "host_memcpy", "wrong_direction", "host_std_copy", "host_memcmp", "host_fwrite",
      "host_fread"}},
    {"missing wait",
     {"other_stream", "unawaited_upload", "unawaited_kernel", "unawaited_download", "unawaited_managed",
      "unawaited_event"}},
    {"launch limit",
     {"too_many_threads", "too_many_blocks", "empty_grid", "too_much_shared", "too_much_static_shared",
      "launch_bounds"}},
    {"division by zero", {"division"}},
};

TEST(EmuccChecks, EachFaultIsReportedAtItsLines) {
  const Scratch scratch;
  const Path faults = built_check(scratch, "faults");
  for (const auto& [kind, names] : kFaults) {
    for (const std::string& name : names) {
      const Outcome outcome = outcome_of({faults, name});
      EXPECT_EQ(outcome.status, 1) << name;
      EXPECT_TRUE(contains(outcome.err.substr(0, outcome.err.find('\n')), kind)) << name;
      const Words places = lines_marked(name);
      EXPECT_FALSE(places.empty()) << name;
      for (const std::string& place : places) EXPECT_TRUE(contains(outcome.err, place)) << name;
    }
  }
  EXPECT_TRUE(
      contains(outcome_of({faults, "past_the_end"}).err, "kernel store, block (0, 0, 0), thread (63, 0, 0)"));
  EXPECT_EQ(outcome_of({faults, "volatile_in_shared"}).out, "sum 64\n");
  const Outcome clean = outcome_of({faults, "none"});
  EXPECT_EQ(clean.status, 0);
  EXPECT_EQ(clean.err, "");
}

// Only GCC knows the variable that a pointer came from.
#ifndef __clang__
TEST(EmuccChecks, ALocalArrayIsCheckedThroughAPointer) {
  const Scratch scratch;
  const std::string source = scratch.write("a.cu", R"(
    __device__ void fill(int* x, int n) { for (int i = 0; i < n; ++i) x[i] = i; }
    __global__ void kernel(int n) { int window[4]; fill(window, n); printf("%d", window[n % 4]); }
    int main() { kernel<<<1, 1>>>(5); })");
  const Outcome outcome = run_emucc({source, "-o", scratch / "a", "-run"});
  EXPECT_TRUE(
      contains(outcome.err, "a.cu:2: kernel kernel, block (0, 0, 0), thread (0, 0, 0): out of bounds"));
}
#endif

TEST(EmuccChecks, CorrectProgramsGetNoReportOnAnyNumberOfCores) {
  const Scratch scratch;
  const Path correct = built_check(scratch, "correct");
  for (const char* cores : {"EMU_THREADS=1", "EMU_THREADS=2", "EMU_THREADS=7"}) {
    const Outcome outcome = outcome_of({"env", cores, correct});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, "ok\n");
  }
}

TEST(EmuccChecks, OnlyRepeatsRunUncheckedAndTheProfileNamesTheWorstLine) {
  const Scratch scratch;
  const Path repeats = built_check(scratch, "repeats");
  EXPECT_EQ(outcome_of({repeats}).err, "");
  const Outcome skipping = outcome_of({"env", "EMU_BUDGET=0", repeats, "overrun"});
  EXPECT_TRUE(contains(skipping.err, "repeats of a launch of scale now run unchecked"));
  EXPECT_TRUE(contains(skipping.err, "repeats of add_often on the same data now get a copy"));
  EXPECT_EQ(skipping.out,
            "50002 50002 50002 50003 50003 150001 150001 printed 50003 printed 50003 printed 50003 ");
  EXPECT_TRUE(contains(skipping.err, "out of bounds"));

  // In each of 3 launches, 16 lanes read and write 4 bytes of a sector each.
  const std::string table = outcome_of({"env", "EMU_PROFILE=1", repeats}).err;
  EXPECT_TRUE(std::regex_search(table, std::regex("384 +3072 +0 +0 +3 +3 +scale\n.*repeats.cu:4\n")))
      << table;
}

}  // namespace
}  // namespace fg
