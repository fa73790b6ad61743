#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <thread>

#include "data/parse.h"
#include "data/stores/store.h"
#include "engine/backend.h"
#include "engine/cpu/isa.h"
#include "train/cli/command_line.h"
#include "train/cli/commit.h"
#include "train/run/record.h"

namespace fg::cli {
namespace {

constexpr const char* kVersion = "0.3.0";

struct Command {
  const char* name;
  Status (*run)(CommandLine&);
  const char* about;
  bool uses_ranks = false;  // under mpirun
};

constexpr Command kCommands[] = {
    {"demo", demo, "Train a model for each task on made-up data, and show what they find"},
    {"check", check, "Find every fault in the data, and estimate what training needs"},
    {"convert", convert, "Write labels as a spreadsheet, as subtitles, or for ELAN or BORIS"},
    {"extract", extract, "Turn videos into features. It goes on where it was stopped", true},
    {"import", import, "Make a run from a PyTorch checkpoint of a paper's authors"},
    {"train", train, "Train a model, or finish a run", true},
    {"reproduce", reproduce, "Run a paper's table, and print our figures beside the published ones", true},
    {"embed-labels", embed_labels, "Make language prototypes from the names of the classes"},
    {"recipes", recipes, "List the papers' settings"},
    {"predict", predict, "Run a model on files that have no annotations"},
    {"stream", stream, "Run a model live, and print each event as soon as it is known"},
    {"report", report, "Write one HTML page about a run"},
    {"eval", eval, "Score a run", true},
    {"compare", compare, "Put the scores of runs in one table, and say which differences are shown"},
    {"score", score, "Score any tool's detections"},
    {"fuse", fuse, "Score an ensemble of runs that anticipate, or write its challenge submission"},
    {"neighbours", neighbours,
     "List each class's nearest classes, by a run's visual and language prototypes"},
    {"verify", verify, "Compare outputs and gradients with PyTorch's, from a golden file"},
    {"selftest", selftest, "Check every op's gradient, and every device against the plain reference"},
    {"bench", bench, "Time the engine"},
};

const Command& command_named(const std::string& word) {
  std::vector<std::string> names;
  for (const Command& command : kCommands) {
    if (command.name == word) return command;
    names.emplace_back(command.name);
  }
  throw InputError("unknown command ", in_quotes(word), ". The nearest is ", nearest(word, names),
                   "; --help lists all.");
}

std::string version() {
  const std::vector<std::string> isas = transformed(cpu::supported_isas(), cpu::name_of);
  return text("foregrad ", kVersion, "\ncommit: ", commit_of_build(), "\ndevices: cpu, reference, emu",
              kBuiltWithCuda ? ", cuda" : " (make CUDA=1 adds cuda)",
              "\ninstruction sets on this CPU: ", some_of(isas, isas.size()), "\nthreads: ", num_threads(),
              "\nLMDB: ", has_lmdb() ? "yes" : "no", "\nHDF5: ", has_hdf5() ? "yes" : "no (install libhdf5)");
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

// The engine knows nothing of flags and settings, so the way out of its errors is added here.
std::string with_advice(const std::string& message) {
  constexpr std::pair<const char*, const char*> kAdvice[] = {
      {"out of memory", "In training, --set micro_batch=N or --set recompute=true takes less."},
      {"no cuda device", "Build with `make CUDA=1`, or use --device emu."},
      {"libcublas", "--gemm own needs neither cuBLAS nor cuDNN."},
      {"libcudnn", "--gemm own needs neither cuBLAS nor cuDNN."},
      {"cuDNN status", "--gemm own needs neither cuBLAS nor cuDNN."},
      {"cuBLAS takes sizes", "--gemm own has no such limit."}};
  for (const auto& [cause, advice] : kAdvice) {
    if (message.find(cause) != std::string::npos) return text(message, '\n', advice);
  }
  return message;
}

int run(int argc, char** argv) {
  std::string about = "A deep learning engine from scratch, with models for video.";
  for (const ModelKind& kind : models()) about += text("\n  ", kind.title, ' ', kind.about, '.');
  CLI::App app(about, "foregrad");
  app.set_version_flag("--version", version);
  app.require_subcommand(0, 1);
  for (const Command& command : kCommands) app.add_subcommand(command.name, command.about);
  try {
    if (argc == 1 || argv[1][0] == '-') {
      app.parse(argc, argv);
      std::cerr << app.help();
      return kBadInput;
    }
    const Command& command = command_named(argv[1]);
    this_invocation = {kVersion, commit_of_build(), {argv + 1, argv + argc}};
    if (command.uses_ranks) join_ranks();
    CommandLine line(*app.get_subcommand(command.name), [&] { app.parse(argc, argv); });
    const Status status = command.run(line);
    line.print_profile();
    return status;
  } catch (const CLI::ParseError& error) {
    if (ranks::joined() && error.get_exit_code() != 0) throw InputError(error.what());
    return app.exit(error) == 0 ? kSuccess : kBadInput;
  }
}

}  // namespace
}  // namespace fg::cli

int main(int argc, char** argv) {
  const auto fail = [](const std::exception& error, fg::cli::Status status) {
    const std::string message = fg::cli::with_advice(error.what());
    if (fg::ranks::joined()) fg::ranks::fail(fg::safe_to_print(message), status);
    std::cerr << "error: " << message << '\n';
    return status;
  };
  fg::guard_standard_streams();
  fg::clear_leftovers_on_signals();
  fg::name_files_that_are_cut();
  std::signal(SIGXFSZ, SIG_IGN);  // a file past its size limit is then an error, as on a full disk
  try {
    const int status = fg::cli::run(argc, argv);
    fg::ranks::leave();
    return fg::ranks::leads() ? status : 0;
  } catch (const fg::InputError& error) {
    return fail(error, fg::cli::kBadInput);
  } catch (const std::filesystem::filesystem_error& error) {
    return fail(fg::Error(error.path1(), ": ", error.code().message()), fg::cli::kBadInput);
  } catch (const std::bad_alloc&) {
    return fail(fg::Error("out of memory"), fg::cli::kFailure);
  } catch (const std::exception& error) {
    return fail(error, fg::cli::kFailure);
  }
}
