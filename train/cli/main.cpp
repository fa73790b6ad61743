#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include "autograd/inspect.h"
#include "data/faults.h"
#include "data/leftovers.h"
#include "data/mapping.h"
#include "data/parse.h"
#include "data/stores/hdf5.h"
#include "data/stores/lmdb.h"
#include "data/terminal.h"
#include "engine/backend.h"
#include "engine/cpu/isa.h"
#include "engine/emu/traffic.h"
#include "engine/profile.h"
#include "engine/ranks.h"
#include "train/cli/commands.h"
#include "train/distributed/sharing.h"

namespace fg::cli {
namespace {

std::string version() {
  std::vector<std::string> isas;
  for (const cpu::Isa isa : cpu::supported_isas()) isas.push_back(cpu::name_of(isa));
  return text("foregrad 0.2.0\ndevices: cpu, reference, emu",
              kBuiltWithCuda ? ", cuda" : " (make CUDA=1 adds cuda)",
              "\ninstruction sets on this CPU: ", some_of(isas, isas.size()), "\nthreads: ", num_threads(),
              "\nLMDB: ", has_lmdb() ? "yes" : "no", "\nHDF5: ", has_hdf5() ? "yes" : "no (install libhdf5)");
}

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

// Only rank 0 prints. Ranks on one machine share its cores.
void join_ranks() {
  ranks::join();
  if (!ranks::leads()) {
    for (std::ostream* out : {&std::cout, &std::cerr}) {
      static auto* const nowhere = new std::ofstream("/dev/null");
      out->rdbuf(nowhere->rdbuf());
    }
  }
  const int cores = static_cast<int>(std::thread::hardware_concurrency()) / ranks::place().local_count;
  if (ranks::joined()) set_num_threads(std::clamp(cores, 1, num_threads()));
}

std::string not_empty(const std::string& word) { return word.empty() ? "it is empty" : ""; }

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", version);
    app_.require_subcommand(0, 1);
    add("demo", "Train both models on made-up data and show what they find", demo);
    option("--out", arguments_.out, "DIR", "Keep the data and the runs here");
    add_preparing();
    add_training();
    add_running();
    add_scoring();
    add_checks();
    for (const auto& [command, run] : commands_) add_common_options(command);
  }

  int run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-') require_command(argv[1]);
    if (argc > 1 && std::set<std::string>{"train", "eval", "extract", "reproduce"}.contains(argv[1])) {
      join_ranks();
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::ParseError& error) {
      if (ranks::joined() && error.get_exit_code() != 0) throw InputError(error.what());
      return app_.exit(error) == 0 ? kSuccess : kBadInput;
    }
    if (app_.get_subcommands().empty()) {
      std::cerr << app_.help();
      return kBadInput;
    }
    set_up_engine();
    require_same_flags(app_.get_subcommands()[0]->get_name());
    const Command command = commands_.at(app_.get_subcommands()[0]);
    std::optional<FindNan> find_nan;
    std::optional<Profile> profile;
    std::optional<emu::CountTraffic> traffic;
    if (find_nan_) find_nan.emplace();
    if (profile_) profile.emplace();
    if (profile_ && arguments_.device == Device::emu) traffic.emplace();
    const Status status = command(arguments_);
    std::cerr << (profile ? profile->table() : "") << (traffic ? traffic->table() : "");
    return status;
  }

 private:
  using Command = Status (*)(const Arguments&);

  void add_preparing() {
    add("check", "Find every fault in the data, and estimate what training needs", check);
    option("model", arguments_.subject, "hat|sgear", "The model to check for [hat]");
    data_options()->required();
    settings_options();

    add("extract", "Turn videos into features. It goes on where it was stopped", extract);
    option("--videos", arguments_.videos, "DIR", "Video files, or folders of frames")->required();
    option("--out", arguments_.out, "DIR", "The folder for the features")->required();
    option("--backbone", arguments_.backbone, "NAME|DIR",
           "A pretrained ViT, or light, which needs no download [google/vit-base-patch16-224]");
    command_->add_option("--rate", arguments_.rate, "Rows a second [5]")
        ->type_name("R")
        ->check(number_from(1e-3, 1000));
    set_option("motion_cues=false, or folder_rate=FPS");

    add("import", "Make a run from a PyTorch checkpoint of HAT's or S-GEAR's authors", import_checkpoint);
    option("checkpoint", arguments_.subject, "FILE", "Such as ckp_best.pth.tar")->required();
    option("--out", arguments_.out, "RUN", "The run folder to write")->required();
    option("--suppression", arguments_.suppression, "FILE",
           "HAT's second checkpoint. Without it, detection is offline");
    data_options();
    option("--recipe", arguments_.recipe, "NAME|FILE", "The settings that it was trained with");
    set_option("Change a setting");
    command_->add_flag("--overwrite", arguments_.overwrite, "Replace the run in --out");
  }

  void add_running() {
    const char* confident = "HAT: report only from the threshold that training chose";
    add("predict", "Run a model on files that have no annotations", predict);
    option("run", arguments_.subject, "RUN", "The run folder")->required();
    command_->add_option("inputs", arguments_.inputs, "Videos, files of features, or folders of either")
        ->type_name("INPUT")
        ->required();
    out_option("A .json or .csv file")->required();
    command_->add_flag("--confident", arguments_.confident, confident);
    set_option("Change a setting that needs no training");

    add("stream", "Run a model live, and print each event as soon as it is known", stream);
    option("run", arguments_.subject, "RUN", "The run folder")->required();
    repeated("source", arguments_.inputs, "FILE|URL|CAMERA|-",
             "A file, a URL, /dev/video0, or - for a row of features on each line")
        ->required()
        ->expected(1);
    command_->add_flag("--video", arguments_.video, "Standard input is a video");
    command_
        ->add_option("--max-lag", arguments_.max_lag,
                     "Skip steps while more than this behind [2 for a URL or camera; else never]")
        ->type_name("SECONDS")
        ->check(number_from(0, 1e9));
    command_->add_flag("--confident", arguments_.confident, confident);
    set_option("Change a setting that needs no training");

    add("report", "Write one HTML page about a run", report);
    option("run", arguments_.subject, "RUN", "The run folder")->required();
    data_options(/*videos_with_features=*/true);
    option("--subset", arguments_.subset, "NAME", "The subset to show [the run's test_subset]");
    out_option("The page [RUN/report.html]");
  }

  void add_training() {
    add("train", "Train a model, or finish a run", train);
    option("model", arguments_.subject, "hat|sgear", "HAT detects actions, and S-GEAR predicts the next");
    data_options();
    CLI::Option* out = option("--out", arguments_.out, "RUN", "The run folder to write");
    CLI::Option* recipe = settings_options();
    number("--max-steps", arguments_.max_steps, 1, 1e15, "Stop after this many optimiser steps");
    option("--draw-tape", arguments_.tape, "FILE", "Write the first step's tape, for Graphviz");
    CLI::Option* init = option("--init", arguments_.init, "RUN", "Start from this run's weights and model");
    CLI::Option* prototypes =
        repeated("--prototypes", arguments_.prototypes, "RUN|FILE",
                 "S-GEAR: visual prototypes from a run, or language prototypes from a file");
    CLI::Option* overwrite =
        command_->add_flag("--overwrite", arguments_.overwrite, "Replace the run in --out");
    option("--resume", arguments_.resume, "RUN", "Go on with an unfinished run")
        ->excludes(out, recipe, init, prototypes, overwrite);

    add("reproduce", "Run a paper's table, and print our figures beside the published ones", reproduce);
    option("table", arguments_.subject, "TABLE", "Without one, it lists them");
    data_options();
    option("--out", arguments_.out, "DIR", "The folder for the runs. Finished ones are skipped");
    option("--rows", arguments_.rows, "A,B", "Only these rows");
    number("--seeds", arguments_.seeds, 1, 100, "Runs of each row and fold [1]");
    option("--keep", arguments_.keep, "", "The epoch to score: each takes a run of its own [both]")
        ->check(CLI::IsMember({"last", "best", "both"}));
    number("--max-steps", arguments_.max_steps, 1, 1e15, "Stop after this many optimiser steps of a run");
    option("--init", arguments_.init, "RUN", "As for train");
    option("--backbone", arguments_.backbone, "NAME|DIR", "As for train");
    repeated("--prototypes", arguments_.prototypes, "RUN|FILE", "As for train");
    set_option("Change a setting in every run");

    add("embed-labels", "Make S-GEAR's language prototypes from the names of the classes", embed_labels);
    annotations_option()->required();
    out_option("Write them here: .safetensors, .npy or .json")->required();
    set_option("How to read the annotations, such as columns=label:Behavior");
    option("--encoder", arguments_.encoder, "NAME|DIR",
           "A pretrained MPNet [sentence-transformers/all-mpnet-base-v2]");

    add("recipes", "List the papers' settings", recipes);
    option("name", arguments_.subject, "NAME", "Print this one in full");
  }

  void add_scoring() {
    add("eval", "Score a run", eval);
    option("run", arguments_.subject, "RUN", "The run folder")->required();
    data_options();
    option("--subset", arguments_.subset, "NAME", "The subset to score [the run's test_subset]");
    set_option("Change a setting that needs no training, such as postprocess=nms or tau_a=2");
    CLI::Option* out = out_option("Write HAT's detections, or S-GEAR's logits, to this file");
    command_->add_flag("--sweep", arguments_.sweep, "S-GEAR: also score eight values of tau_a");
    command_->add_flag("--rollout", arguments_.rollout,
                       "S-GEAR: reach a larger tau_a by rolling the decoder out");
    command_->add_flag("--dense", arguments_.dense, "S-GEAR: also score every coming frame, as on 50Salads");
    command_
        ->add_flag("--save-logits", arguments_.save_logits, "S-GEAR: keep the logits in the run, for fuse")
        ->excludes(out);

    add("score", "Score any tool's detections", score);
    annotations_option()->required();
    option("--predictions", arguments_.predictions, "FILE",
           "Detections, in ActivityNet's results layout or as CSV")
        ->required();
    option("--subset", arguments_.subset, "NAME", "The subset to score [test]");
    set_option("Other overlaps, such as tious=0.3,0.5,0.7");

    add("fuse", "Score an ensemble of S-GEAR runs, or write its challenge submission", fuse);
    command_->add_option("runs", arguments_.inputs, "Each run with its weight")
        ->type_name("RUN:WEIGHT")
        ->required();
    annotations_option();
    option("--subset", arguments_.subset, "NAME",
           "The subset [the first run's test_subset; test for a submission]");
    out_option("Write an EPIC-Kitchens submission to this ZIP file");
    option("--sls", arguments_.sls, "PT,TL,TD",
           "The supervision levels that an EPIC-100 submission declares");

    add("neighbours", "List each class's nearest classes, by S-GEAR's visual and language prototypes",
        neighbours);
    option("run", arguments_.subject, "RUN", "The run folder")->required();
    option("--class", arguments_.label, "NAME", "Only this class");
    number("--top", arguments_.top, 1, 1000, "Neighbours of a class [5]");
    repeated("--prototypes", arguments_.prototypes, "FILE", "Language prototypes [the run's]")->expected(1);
  }

  void add_checks() {
    add("verify", "Compare outputs and gradients with PyTorch's, from a golden file", verify);
    option("golden", arguments_.subject, "FILE", "Such as tests/golden/hat-model-released.safetensors")
        ->required();

    add("selftest", "Check every op's gradient, and every device against the plain reference", selftest);

    add("bench", "Time the engine", bench);
    option(
        "what", arguments_.subject, "WHAT",
        "gemm, hat-train, hat-infer, hat-stream, sgear-train, sgear-infer, sgear-frames-train or vit-infer")
        ->required();
    number("--batch", arguments_.batch, 1, 1 << 20, "Samples in a batch [the paper's]");
    number("--image-size", arguments_.image_size, 1, 4096, "Pixels on a side [384]");
    number("--iters", arguments_.iters, 1, 1 << 20, "Timed repeats [10]");
    number("--warmup", arguments_.warmup, 0, 1 << 20, "Repeats before timing starts [3]");
    set_option("Change a setting of the model");
  }

  void add(const char* name, const char* about, Command run) {
    commands_[command_ = app_.add_subcommand(name, about)] = run;
  }

  CLI::Option* option(const char* name, std::string& value, const char* kind, const char* about) {
    return command_->add_option(name, value, about)->type_name(kind)->check(not_empty);
  }
  void number(const char* name, int64_t& value, int64_t low, int64_t high, const char* about) {
    command_->add_option(name, value, about)->type_name("N")->transform(whole_number(low, high));
  }
  CLI::Option* repeated(const char* name, std::vector<std::string>& values, const char* kind,
                        const char* about) {
    return command_->add_option(name, values, about)
        ->type_name(kind)
        ->allow_extra_args(false)
        ->check(not_empty);
  }
  void set_option(const char* about) { repeated("--set", arguments_.assignments, "KEY=VALUE", about); }
  CLI::Option* out_option(const char* about) {
    CLI::Option* out = option("--out", arguments_.out, "FILE", about);
    command_->add_flag("--overwrite", arguments_.overwrite, "Replace the file in --out");
    return out;
  }
  CLI::Option* annotations_option() {
    return option("--annotations", arguments_.annotations, "FILE|DIR",
                  "A spreadsheet, ActivityNet's JSON, or a data set's folder of labels");
  }
  CLI::Option* data_options(bool videos_with_features = false) {
    CLI::Option* annotations = annotations_option();
    CLI::Option* features = option("--features", arguments_.features, "DIR|FILE",
                                   "Such as a folder with <video>.npy for each video");
    CLI::Option* videos = option("--videos", arguments_.videos, "DIR", "Video files, or folders of frames");
    if (!videos_with_features) videos->excludes(features);
    return annotations;
  }
  CLI::Option* settings_options() {
    option("--backbone", arguments_.backbone, "NAME|DIR",
           "A pretrained ViT for the videos, such as google/vit-base-patch16-224");
    set_option("Change a setting; `foregrad recipes NAME` lists them");
    return option("--recipe", arguments_.recipe, "NAME|FILE",
                  "A paper's settings, or a JSON file of settings");
  }

  void add_common_options(CLI::App* command) {
    command_ = command;
    command->option_defaults()->group("For every command");
    option("--device", device_, "NAME",
           "cpu, cuda, emu (the CUDA kernels, run on the CPU) or reference [cpu]");
    number("--threads", threads_, 1, 1024, "CPU threads [all]");
    option("--precision", precision_, "NAME", "Of matrix products: fp32, bf16, or tf32 on a GPU [fp32]");
    number("--seed", seed_, 0, 1e15, "The seed of all random numbers");
    option("--isa", isa_, "NAME", "avx512, avx2, neon or portable [the best]");
    option("--gemm", gemm_, "cublas|own", "Who multiplies matrices on cuda and emu [cublas]");
    command->add_flag("--profile", profile_, "At the end, print the time, GFLOP/s and GB/s of each kernel");
    command->add_flag("--find-nan", find_nan_, "Stop at the first op that gives a NaN, and name it");
    command->add_flag("--json", arguments_.json, "Print the result as one JSON object");
  }

  void require_command(const std::string& word) const {
    std::vector<std::string> names;
    for (const auto& [command, run] : commands_) names.push_back(command->get_name());
    std::sort(names.begin(), names.end());
    if (std::binary_search(names.begin(), names.end(), word)) return;
    throw InputError("unknown command ", in_quotes(word), ". The nearest is ", nearest(word, names),
                     "; --help lists all.");
  }

  // Those that no config.json records. Paths, and the number of threads, may differ between machines.
  void require_same_flags(const std::string& command) const {
    const Arguments& a = arguments_;
    Json flags = {{"the command", command}, {"--device", text(a.device)}, {"--precision", folded(precision_)},
                  {"--subset", a.subset},   {"--sweep", a.sweep},         {"--rollout", a.rollout},
                  {"--dense", a.dense},     {"--rate", a.rate},           {"--rows", a.rows},
                  {"--seeds", a.seeds},     {"--keep", a.keep},           {"--resume", !a.resume.empty()}};
    if (command == "eval" || command == "extract") flags["--set"] = a.assignments;
    require_same_on_all_ranks(flags);
  }

  void set_up_engine() {
    if (gemm_ != "cublas" && gemm_ != "own") {
      throw InputError("--gemm is ", in_quotes(gemm_), "; it must be cublas or own");
    }
    set_gpu_gemm(gemm_ == "own" ? GpuGemm::own : GpuGemm::cublas);
    if (threads_ > 0) set_num_threads(static_cast<int>(threads_));
    if (!isa_.empty()) cpu::force_isa(folded(isa_));
    if (seed_ >= 0) arguments_.seed = seed_;
    arguments_.device_given = !device_.empty();
    if (arguments_.device_given) arguments_.device = open_device(folded(device_));
    set_precision(chosen_precision());
  }

  Precision chosen_precision() const {
    const std::string name = folded(precision_);
    if (name == "fp32") return Precision::fp32;
    if (name == "bf16") {
      if (arguments_.device == Device::cpu && !cpu::has_bfloat16()) {
        warn("this CPU has no AVX-512 BF16, so bf16 is emulated, and slower than fp32");
      }
      return Precision::bf16;
    }
    if (name != "tf32") {
      throw InputError("--precision is ", in_quotes(precision_), "; it must be fp32, tf32 or bf16");
    }
    if (on_host(arguments_.device) || gpu_gemm() == GpuGemm::own) {
      throw InputError("tf32 needs --device cuda or emu, with cuBLAS. Use fp32 or bf16.");
    }
    return Precision::tf32;
  }

  CLI::App app_{
      "A deep learning engine from scratch, with two video models.\nHAT reports actions while a video plays, "
      "and S-GEAR predicts the next.",
      "foregrad"};
  CLI::App* command_ = nullptr;  // the one being declared
  std::map<CLI::App*, Command> commands_;
  Arguments arguments_;
  std::string device_, isa_, precision_ = "fp32", gemm_ = "cublas";
  int64_t threads_ = 0, seed_ = -1;
  bool profile_ = false, find_nan_ = false;
};

}  // namespace
}  // namespace fg::cli

int main(int argc, char** argv) {
  const auto fail = [](const std::exception& error, fg::cli::Status status) {
    if (fg::ranks::joined()) fg::ranks::fail(fg::safe_to_print(error.what()), status);
    std::cerr << "error: " << error.what() << '\n';
    return status;
  };
  fg::guard_standard_streams();
  fg::clear_leftovers_on_signals();
  fg::name_files_that_are_cut();
  std::signal(SIGXFSZ, SIG_IGN);  // a file past its size limit is then an error, as on a full disk
  try {
    const int status = fg::cli::CommandLine().run(argc, argv);
    fg::ranks::leave();
    return fg::ranks::leads() ? status : 0;
  } catch (const fg::InputError& error) {
    return fail(error, fg::cli::kBadInput);
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(fg::Error(error.path1().string(), ": ", error.code().message()), fg::cli::kBadInput);
  } catch (const std::bad_alloc&) {
    return fail(fg::Error("out of memory"), fg::cli::kFailure);
  } catch (const std::exception& error) {
    return fail(error, fg::cli::kFailure);
  }
}
