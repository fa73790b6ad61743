// emucc stands in for nvcc. It compiles each source with compile.h, and links the emulator in place of CUDA's
// runtime.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>

#include "engine/emu/emucc/options.h"
#include "engine/error.h"

namespace fg::emucc {
namespace {

namespace fs = std::filesystem;

// Makefiles read the release from the second line.
constexpr const char* kVersion =
    "emucc: foregrad's stand-in for nvcc, which runs CUDA on the CPU\n"
    "Cuda compilation tools, release 12.8, V12.8.0\n";
constexpr const char* kUsage = R"(Usage: emucc [nvcc's options] FILE... [-o PROGRAM]

Compiles CUDA for the CPU. The program then reports its kernels' races and bad accesses, with their lines.

  -o FILE  -c  -dc  -lib  -shared  -run  -E  -M  -MM     what to make
  -I DIR  -D NAME=VALUE  -L DIR  -l NAME  -std=c++20     as for any compiler
  -arch=sm_80  -gencode arch=compute_80,code=sm_80       set __CUDA_ARCH__
  -ccbin COMPILER  -Xcompiler FLAGS  -Xlinker FLAGS      the host's tools
  -v                                                     print each command

Options that tune a GPU's code are accepted and ignored. Run the program with EMU_PROFILE=1 to see its traffic.
)";

Words join(std::initializer_list<Words> parts) {
  Words all;
  for (const Words& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

// The folder of include/ and libemucc.a, in a build or in an installation.
fs::path home() {
  const fs::path folder = fs::canonical("/proc/self/exe").parent_path();
  for (const fs::path& place : {folder / "lib/emucc", folder.parent_path() / "lib/emucc"}) {
    if (fs::exists(place / "include/cuda_runtime.h")) return place;
  }
  throw InputError("cannot find lib/emucc in ", folder, " or above it. Make a link to emucc, not a copy.");
}

struct TemporaryFolder {
  TemporaryFolder() : path(fs::temp_directory_path() / "emucc-XXXXXX") {
    if (mkdtemp(path.data()) == nullptr) throw Error("cannot create ", path);
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  std::string path;
};

// A toolkit may be installed among the system's headers. Those that we lack would then fail obscurely, or
// only at the link. So each gets a stand-in in `folder` that says what is missing.
void hide_toolkit(const fs::path& folder) {
  const Words missing = split(
      "cublas.h cublasXt.h cuComplex.h cudnn.h cufft.h cufftXt.h curand.h curand_kernel.h cusolverDn.h "
      "cusparse.h "
      "cusparse_v2.h cuda_fp8.h cuda_gl_interop.h cuda_pipeline.h nccl.h npp.h nvml.h nvrtc.h",
      " ");
  for (const std::string& name : missing) {
    if (!fs::exists("/usr/include/" + name) && !fs::exists("/usr/local/include/" + name)) continue;
    std::ofstream(folder / name) << "#error emucc has no " << name << '\n';
  }
}

// "cu", "c++" or "c", or nothing for a file that goes to the linker.
std::string language_of(const Options& options, const fs::path& file) {
  const std::string ending = file.extension();
  if (!fs::is_regular_file(file)) throw InputError("cannot read ", file.string());
  if (ending == ".o" || ending == ".obj" || ending == ".a" || ending == ".so" ||
      file.filename().string().find(".so.") != std::string::npos) {
    return "";
  }
  if (!options.language.empty()) return options.language;
  if (ending == ".cpp" || ending == ".cc" || ending == ".cxx") return "c++";
  if (ending == ".cu" || ending == ".c") return ending.substr(1);
  throw InputError("what is ", file.string(),
                   "? Sources end in .cu, .cpp, .cc, .cxx or .c, or follow -x cu.");
}

std::string output_of(const Options& options, const fs::path& usual) {
  return fs::path(options.output_folder) / (options.output.empty() ? usual : fs::path(options.output));
}

void compile_source(const Options& options, const std::string& source, const std::string& object,
                    const std::string& scratch) {
  const std::string language = language_of(options, source);
  Compilation job = options.compilation;
  job.source = source;
  job.object = object;
  job.scratch = scratch;
  job.cuda = language == "cu";
  if (language != "c") job.flags = join({{options.standard}, job.flags});
  if (job.cuda) {
    job.flags =
        join({{"-fno-builtin-printf", "-Wno-narrowing", "-Wno-register"}, job.flags});  // nvcc only warns
  }

  if (options.goal == Goal::preprocess || options.goal == Goal::dependencies) {
    const Words cuda = {"-D__CUDACC__", "-D__EMUCC__", "-include", "cuda_runtime.h"};
    const Words output = {"-o", options.output.empty() ? "-" : options.output};
    return run(join({job.compiler,
                     job.flags,
                     job.dependencies,
                     job.cuda ? cuda : Words(),
                     {"-isystem", job.headers, "-E", "-x", language == "c" ? "c" : "c++", source},
                     output}));
  }
  if (!job.dependencies.empty()) {  // left alone, the preprocessor would name them after its temporary file
    const fs::path target =
        options.goal == Goal::objects ? object : output_of(options, fs::path(source).stem() += ".o");
    if (std::ranges::count(job.dependencies, "-MT") == 0) {
      job.dependencies = join({job.dependencies, {"-MQ", target}});
    }
    if (std::ranges::count(job.dependencies, "-MF") == 0) {
      job.dependencies = join({job.dependencies, {"-MF", fs::path(target).replace_extension(".d")}});
    }
  }
  if (language != "c") return compile(job);
  run(join({job.compiler,
            {job.optimisation},
            job.flags,
            job.dependencies,
            {"-isystem", job.headers, "-c", "-x", "c", source, "-o", object}}));
}

void build(Options options) {
  if (options.inputs.empty()) throw InputError("no input files. emucc --help shows its use.");
  if (options.goal == Goal::objects && !options.output.empty() && options.inputs.size() > 1) {
    throw InputError("with -c, -o names one object, but there are ", options.inputs.size(), " files");
  }
  const TemporaryFolder temporary;
  hide_toolkit(temporary.path);
  options.compilation.flags = join({options.compilation.flags, {"-isystem", temporary.path}});
  Words objects;
  for (const std::string& input : options.inputs) {
    std::error_code absent;
    if (fs::equivalent(input, output_of(options, ""), absent)) {
      throw InputError("-o would overwrite the input ", input);
    }
    const std::string scratch =
        text(temporary.path, '/', objects.size(), '-', fs::path(input).stem().string());
    if (language_of(options, input).empty()) {
      objects.push_back(input);
      continue;
    }
    objects.push_back(options.goal == Goal::objects ? output_of(options, fs::path(input).stem() += ".o")
                                                    : scratch + ".o");
    compile_source(options, input, objects.back(), scratch);
  }

  const Words& compiler = options.compilation.compiler;
  if (options.goal == Goal::program) {
    const Words runtime = {home() / "libemucc.a", "-lstdc++", "-lm", "-ldl", "-pthread"};
    run(join({compiler, objects, options.link_flags, runtime, {"-o", output_of(options, "a.out")}}));
  } else if (options.goal == Goal::library) {
    fs::remove(output_of(options, "a.a"));
    run(join({{"ar", "rcs", output_of(options, "a.a")}, objects}));
  } else if (options.goal == Goal::device_link) {  // the host's linker does that work, so the object is empty
    run(join({compiler, {"-c", "-x", "c++", "/dev/null", "-o", output_of(options, "a_dlink.o")}}));
  }
}

void run_program(const Options& options) {
  Words command = join({{fs::absolute(output_of(options, "a.out"))}, options.run_arguments});
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  execv(arguments[0], arguments.data());
  throw Error("cannot run ", command[0]);
}

void drive(const Words& arguments) {
  Options options = parse_options(arguments);
  if (options.goal == Goal::version || options.goal == Goal::help) {
    std::cout << (options.goal == Goal::version ? kVersion : kUsage);
    return;
  }
  if (options.compilation.compiler.empty()) options.compilation.compiler = split(EMUCC_CXX, " ");
  options.compilation.headers = home() / "include";
  build(options);
  if (options.run && options.goal == Goal::program) run_program(options);
}

}  // namespace
}  // namespace fg::emucc

int main(int argc, char** argv) {
  try {
    fg::emucc::drive({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "emucc: " << error.what() << '\n';
    return dynamic_cast<const fg::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
