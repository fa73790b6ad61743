#include "train/cli/command_line.h"

#include <CLI/CLI.hpp>
#include <iostream>
#include <list>

#include "autograd/inspect.h"
#include "data/parse.h"
#include "engine/backend.h"
#include "engine/cpu/isa.h"
#include "engine/emu/traffic.h"
#include "engine/profile.h"
#include "train/inputs/extractor.h"

namespace fg::cli {
namespace {

// CLI11 would read 010 as octal, and an empty word as 0.
CLI::Validator whole_number(int64_t low, int64_t high) {
  const auto check = [=](std::string& word) {
    const double number = parse_number(word).value_or(-1);
    if (number < static_cast<double>(low) || number > static_cast<double>(high) ||
        number != std::floor(number)) {
      return text(in_quotes(word), " must be a whole number from ", low, " to ", high);
    }
    word = text(static_cast<int64_t>(number));
    return std::string();
  };
  return {check, ""};
}

CLI::Validator number_from(double low, double high) {
  return {[=](const std::string& word) {
            return parse_number(word) >= low && parse_number(word) <= high
                       ? ""
                       : text(in_quotes(word), " must be a number from ", low, " to ", high);
          },
          ""};
}

std::string not_empty(const std::string& word) { return word.empty() ? "it is empty" : ""; }

Precision precision_named(const std::string& word, Device device) {
  const std::string name = folded(word);
  if (name == "fp32") return Precision::fp32;
  if ((name == "bf16" || name == "tf32") && backend(device).lacks_tensor_cores()) {
    warn(backend(device).describe(), " has no tensor cores for ", name, ", so it is no faster than fp32");
  }
  if (name == "bf16") {
    if (device == Device::cpu && !cpu::has_bfloat16()) {
      warn("this CPU has no AVX-512 BF16, so bf16 is emulated, and slower than fp32");
    }
    return Precision::bf16;
  }
  if (name != "tf32") {
    throw InputError("--precision is ", in_quotes(word), "; it must be fp32, tf32 or bf16");
  }
  if (on_host(device)) throw InputError("tf32 needs --device cuda or emu. Use fp32 or bf16.");
  return Precision::tf32;
}

}  // namespace

// They watch the engine until the command ends.
struct CommandLine::Observers {
  std::optional<FindNan> find_nan;
  std::optional<Profile> profile;
  std::optional<emu::CountTraffic> traffic;
};

CommandLine::CommandLine(CLI::App& command, std::function<void()> read_arguments)
    : command_(command),
      read_arguments_(std::move(read_arguments)),
      observers_(std::make_shared<Observers>()) {}

void CommandLine::option(const char* name, std::string& value, const std::string& kind,
                         const std::string& about) {
  command_.add_option(name, value, about)->type_name(kind)->check(not_empty);
}

void CommandLine::option(const char* name, Path& value, const std::string& kind, const std::string& about) {
  const auto store = [&value](const std::string& word) { value = word; };
  command_.add_option_function<std::string>(name, store, about)->type_name(kind)->check(not_empty);
}

void CommandLine::option(const char* name, std::vector<std::string>& values, const char* kind,
                         const char* about) {
  const bool takes_the_rest = name[0] != '-';
  command_.add_option(name, values, about)
      ->type_name(kind)
      ->allow_extra_args(takes_the_rest)
      ->check(not_empty);
}

void CommandLine::option(const char* name, int64_t& value, int64_t low, int64_t high, const char* about) {
  command_.add_option(name, value, about)->type_name("N")->transform(whole_number(low, high));
}

void CommandLine::option(const char* name, double& value, const char* kind, double low, double high,
                         const char* about) {
  command_.add_option(name, value, about)->type_name(kind)->check(number_from(low, high));
}

void CommandLine::flag(const char* name, bool& value, const char* about) {
  command_.add_flag(name, value, about);
}

void CommandLine::require(const std::vector<std::string>& names) {
  for (const std::string& name : names) command_.get_option(name)->required();
}

void CommandLine::exclude(const char* name, const std::vector<std::string>& others) {
  for (const std::string& other : others) command_.get_option(name)->excludes(command_.get_option(other));
}

void CommandLine::run_option(Path& run) {
  option("run", run, "RUN", "The run folder");
  require({"run"});
}

void CommandLine::annotations_option(Path& annotations) {
  option("--annotations", annotations, "FILE|DIR",
         "A spreadsheet, a labelling tool's file, ActivityNet's JSON, or a folder of labels");
}

void CommandLine::data_options(DataPlaces& places, bool videos_with_features) {
  annotations_option(places.annotations);
  option("--features", places.features, "DIR|FILE", "Such as a folder with <video>.npy for each video");
  option("--videos", places.videos, "DIR", "Video files, or folders of frames");
  if (!videos_with_features) exclude("--videos", {"--features"});
}

void CommandLine::set_option(const char* about) { option("--set", assignments, "KEY=VALUE", about); }

void CommandLine::backbone_option() {
  option("--backbone", backbone_, "NAME|DIR", "Where the backbone that made the run's features is now");
}

void CommandLine::out_option(Path& file, const char* about) {
  option("--out", file, "FILE", about);
  flag("--overwrite", overwrite, "Replace the file in --out");
  out_ = &file;
}

void CommandLine::parse() {
  std::string device_name = "cpu", precision_name = "fp32", isa, gemm = "cublas";
  int64_t threads = 0, given_seed = 0;
  bool profile = false, find_nan = false;
  command_.option_defaults()->group("For every command");
  option("--device", device_name, "NAME",
         "cpu, cuda, emu (the CUDA kernels, run on the CPU) or reference [cpu]");
  option("--threads", threads, 1, 1024, "CPU threads [all]");
  option("--precision", precision_name, "NAME", "Of matrix products: fp32, bf16, or tf32 on a GPU [fp32]");
  option("--seed", given_seed, 0, 1e15, "The seed of all random numbers");
  option("--isa", isa, "NAME", "avx512, avx2, neon or portable [the best]");
  option("--gemm", gemm, "cublas|own", "Who multiplies matrices on cuda and emu [cublas]");
  flag("--profile", profile, "At the end, print the time, GFLOP/s and GB/s of each kernel");
  flag("--find-nan", find_nan, "Stop at the first op that gives a NaN, and name it");
  flag("--json", json, "Print the result as one JSON object");
  read_arguments_();

  if (gemm != "cublas" && gemm != "own") {
    throw InputError("--gemm is ", in_quotes(gemm), "; it must be cublas or own");
  }
  set_gpu_gemm(gemm == "own" ? GpuGemm::own : GpuGemm::cublas);
  if (threads > 0) set_num_threads(static_cast<int>(threads));
  if (!isa.empty()) cpu::force_isa(folded(isa));
  if (has("--seed")) seed = given_seed;
  if (!backbone_.empty()) assignments.push_back("extractor=" + extractor_named(backbone_));
  device = open_device(folded(device_name));
  set_precision(precision_named(precision_name, device));

  // No config.json records these. Paths, and the number of threads, may differ between machines.
  require_same_on_all_ranks(
      {{"the command", command_.get_name()}, {"--device", text(device)}, {"--precision", text(precision())}});
  if (find_nan) observers_->find_nan.emplace();
  if (profile) observers_->profile.emplace();
  if (profile && device == Device::emu) observers_->traffic.emplace();
  if (out_ != nullptr) require_free_output(*out_, overwrite);
}

bool CommandLine::has(const char* name) const { return command_.count(name) > 0; }

std::vector<std::string> CommandLine::assignments_with_seed() const {
  std::vector<std::string> all = assignments;
  if (!seed) return all;
  const std::string stated = text("seed=", *seed);
  for (const std::string& assignment : assignments) {
    if (key_of(assignment) != "seed" || assignment == stated) continue;
    throw InputError("--seed ", *seed, " contradicts --set ", assignment, ". Give one of them.");
  }
  all.push_back(stated);
  return all;
}

void CommandLine::print(const Json& object, const std::string& lines) const {
  std::cout << (json ? dump(object) + '\n' : lines) << std::flush;
  if (!std::cout) throw Error("cannot write to standard output");
}

void CommandLine::print_profile() const {
  if (observers_->profile) std::cerr << observers_->profile->table();
  if (observers_->traffic) std::cerr << observers_->traffic->table();
}

void require_free_output(const Path& file, bool overwrite) {
  if (file.empty()) return;
  const Path out = fs::absolute(file);
  const bool has_parts = fs::is_directory(out) && has_extension(out, kOneVideoExtensions);
  if ((fs::is_directory(out) && !has_parts) || !fs::is_directory(out.parent_path())) {
    throw InputError("the output is ", in_quotes(file), "; it must name a file in a folder that exists");
  }
  if (fs::exists(out) && !overwrite) {
    throw InputError(file, " exists. Choose another name, or replace it with --overwrite.");
  }
  static std::list<Output> outputs;  // for the rest of the command
  for (const Path& part : has_parts ? files_in(file) : std::vector{file}) outputs.emplace_back(part);
}

}  // namespace fg::cli
