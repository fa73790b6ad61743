#include <iomanip>

#include "engine/backend.h"
#include "engine/cpu/isa.h"
#include "engine/emu/streams.h"
#include "engine/host_device.h"
#include "engine/profile.h"
#include "engine/storage.h"
#include "train/cli/command_line.h"
#include "train/tasks/statistics.h"

namespace fg::cli {
namespace {

struct BenchOptions {
  std::string what;
  int64_t batch = 0, image_size = 0, iters = 10, warmup = 3;
};

// Times `work`, and says how.
Json measure(const BenchOptions& options, Device device, const std::function<void()>& work) {
  Progress progress(options.warmup + options.iters, "repeats");
  std::vector<double> times;
  for (int64_t i = -options.warmup; i < options.iters; ++i) {
    const Stopwatch watch;
    work();
    synchronize(device);
    if (i >= 0) times.push_back(1e3 * watch.seconds());
    progress.advance(1, options.what);
  }
  std::sort(times.begin(), times.end());
  return {{"what", options.what},
          {"device", text(device)},
          {"hardware", backend(device).describe()},
          {"threads", num_threads()},
          {"precision", text(precision())},
          {"iters", options.iters},
          {"median_ms", (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2},
          {"mean_ms", mean_of(times)},
          {"min_ms", times.front()},
          {"max_ms", times.back()}};
}

// c [m, n] = a [m, k] b [k, n], where a or b may be stored transposed.
struct Product {
  const char* name;
  int64_t m, n, k;
  bool a_transposed, b_transposed;
};

constexpr Product kProducts[] = {
    {"square", 2048, 2048, 2048, false, false},
    {"square", 1024, 1024, 1024, false, false},
    {"linear forward", 1536, 2048, 1024, false, true},
    {"linear input gradient", 1536, 1024, 2048, false, false},
    {"linear weight gradient", 2048, 1024, 1536, true, false},
    {"32 windows' anchors", 192, 1024, 1024, false, true},
    {"one window", 16, 1024, 1024, false, true},
    {"32 windows' present", 512, 3072, 1024, false, true},
    {"S-GEAR forward", 240, 8192, 2048, false, false},
    {"S-GEAR input gradient", 240, 2048, 8192, false, true},
    {"S-GEAR weight gradient", 2048, 8192, 240, true, false},
    {"ViT up", 1576, 3072, 768, false, true},
    {"ViT down", 1576, 768, 3072, false, true},
};

// The headline figures are those of the first product.
Status bench_gemm(const CommandLine& line, const BenchOptions& options) {
  if (!line.assignments.empty() || options.batch > 0 || options.image_size > 0) {
    throw InputError("bench gemm has fixed sizes. Leave out --set, --batch and --image-size.");
  }
  const auto matrix = [&](int64_t rows, int64_t cols, bool transposed) {
    const Options place{.device = line.device};
    return transposed ? transpose(uniform({cols, rows}, -1, 1, place), 0, 1)
                      : uniform({rows, cols}, -1, 1, place);
  };
  const double peak = line.device == Device::cpu ? cpu::measure_peak_gflops() : NAN;
  const double read_gbps = line.device == Device::cpu ? cpu::measure_read_gbps() : NAN;
  std::ostringstream table;
  table << backend(line.device).describe()
        << (peak > 0 ? text(", measured peak ", decimals(peak, 0), " GFLOP/s in fp32, and ",
                            decimals(read_gbps, 0), " GB/s")
                     : "")
        << "\n     m     n     k  median ms  GFLOP/s  of peak\n";
  Json object;
  for (const Product& product : kProducts) {
    const Tensor a = matrix(product.m, product.k, product.a_transposed),
                 b = matrix(product.k, product.n, product.b_transposed);
    const Json timing = measure(options, line.device, [&] { matmul(a, b); });
    const double median_ms = timing["median_ms"];
    const double gflops = 2e-6 * static_cast<double>(product.m * product.n * product.k) / median_ms;
    if (object.is_null()) {
      object = timing;
      object.update({{"peak_gflops", peak},
                     {"read_gbps", read_gbps},
                     {"gflops", gflops},
                     {"share_of_peak", gflops / peak}});
    }
    object["shapes"].push_back({{"name", product.name},
                                {"m", product.m},
                                {"n", product.n},
                                {"k", product.k},
                                {"a_transposed", product.a_transposed},
                                {"b_transposed", product.b_transposed},
                                {"median_ms", median_ms},
                                {"gflops", gflops},
                                {"share_of_peak", gflops / peak}});
    table << std::setw(6) << product.m << std::setw(6) << product.n << std::setw(6) << product.k
          << std::setw(11) << decimals(median_ms, 2) << std::setw(9) << decimals(gflops, 0) << std::setw(9)
          << (peak > 0 ? decimals(100 * gflops / peak, 0) + '%' : "-") << "  " << product.name << '\n';
  }
  line.print(object, table.str());
  return kSuccess;
}

// What one run does on average. It takes runs of its own, since a profile slows a GPU down, and replays no
// graph.
struct Work {
  explicit Work(const Workload& workload) {
    const Profile profile;
    const int64_t before = emu::activity.submissions;
    for (int64_t i = 0; i < workload.period; ++i) workload.run();
    const auto runs = static_cast<double>(workload.period);
    launches = ceil_div(emu::activity.submissions - before, workload.period);
    for (const auto& [name, cost] : profile.costs()) {
      flops += cost.flops / runs;
      bytes += cost.flops > 0 ? cost.bytes / runs : 0;
      if (name == "cast") casts = ceil_div(cost.calls, workload.period);
    }
  }

  double flops = 0, bytes = 0;  // of its matrix products
  int64_t launches = 0, casts = 0;
};

Status bench_model(const CommandLine& line, const BenchOptions& options, const Benchmark& benchmark) {
  std::vector<std::string> assignments = line.assignments_with_seed();
  if (std::ranges::count(assignments, "batch_size", key_of) > 0) {
    throw InputError("bench takes the size of its batch from --batch, and not from the setting batch_size");
  }
  if (options.image_size > 0) assignments.push_back(text("image_size=", options.image_size));
  const Workload workload =
      benchmark.make(options.batch > 0 ? options.batch : benchmark.batch, assignments, line.device);
  Tensor result;
  int64_t submissions = 0;
  Json object = measure(options, line.device, [&] {
    const int64_t before = emu::activity.submissions;
    result = workload.run();
    submissions = emu::activity.submissions - before;
  });
  if (result.defined() && !std::isfinite(sum(result).item())) {
    throw Error(options.what, " gave a result that is not finite, so its time means nothing");
  }
  const double median_ms = object["median_ms"], mean_ms = object["mean_ms"];
  const int64_t memory = memory_stats(line.device).peak_held_bytes;
  const Work work(workload);
  const double gflops = work.flops / mean_ms / 1e6;

  const double rate = 1e3 * static_cast<double>(workload.batch) / median_ms;
  object.update({{"batch", workload.batch},
                 {"parameters", workload.parameters},
                 {workload.unit + "_per_s", rate},
                 {"gflops", gflops},
                 {"gbps", work.bytes / mean_ms / 1e6},
                 {"peak_tensor_bytes", memory}});
  std::string counts;
  if (line.device == Device::emu) {
    object.update({{"launches", work.launches}, {"casts", work.casts}, {"submissions", submissions}});
    counts = text(work.launches, " launches, of which ", work.casts, " are casts. The host started ",
                  submissions, " in the last repeat\n");
  }
  line.print(object,
             text(options.what, ": batch ", workload.batch, ", ", with_commas(workload.parameters),
                  " parameters, ", backend(line.device).describe(), "\nmedian ", decimals(median_ms, 1),
                  " ms, mean ", decimals(mean_ms, 1), " ms, slowest ", decimals(object["max_ms"], 1), " ms\n",
                  decimals(gflops, 0), " GFLOP/s, ", decimals(rate, 1), ' ', workload.unit, "/s, ",
                  with_commas(memory >> 20), " MiB of tensors at most\n", counts));
  return kSuccess;
}

}  // namespace

Status bench(CommandLine& line) {
  const std::vector<Benchmark> benchmarks = all_benchmarks();
  std::string names = "gemm";
  for (const Benchmark& benchmark : benchmarks) names += ", " + benchmark.name;
  BenchOptions options;
  line.option("what", options.what, "WHAT", "One of " + names);
  line.option("--batch", options.batch, 1, 1 << 20, "Samples in a batch [the paper's]");
  line.option("--image-size", options.image_size, 1, 4096, "Pixels on a side [the paper's]");
  line.option("--iters", options.iters, 1, 1 << 20, "Timed repeats [10]");
  line.option("--warmup", options.warmup, 0, 1 << 20, "Repeats before timing starts [3]");
  line.set_option("Change a setting of the model");
  line.require({"what"});
  line.parse();

  if (options.what == "gemm") return bench_gemm(line, options);
  for (const Benchmark& benchmark : benchmarks) {
    if (benchmark.name == options.what) return bench_model(line, options, benchmark);
  }
  throw InputError("unknown benchmark ", in_quotes(options.what), ". They are ", names, ".");
}

}  // namespace fg::cli
