#include "engine/emu/emucc/options.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <set>
#include <utility>

#include "engine/error.h"

namespace fg::emucc {
namespace {

// These tune the code for a GPU, or nvcc's own messages.
constexpr const char* kIgnoredSwitches =
    "-g --debug -G --device-debug -lineinfo --generate-line-info -use_fast_math --use_fast_math -m64 -pg "
    "--profile "
    "-extended-lambda --extended-lambda -expt-extended-lambda --expt-extended-lambda -expt-relaxed-constexpr "
    "--expt-relaxed-constexpr -Wno-deprecated-gpu-targets --Wno-deprecated-gpu-targets -res-usage "
    "--resource-usage "
    "-keep --keep -save-temps --save-temps -restrict --restrict -src-in-ptx --source-in-ptx -dlto -link "
    "--link "
    "-allow-unsupported-compiler --allow-unsupported-compiler -forward-unknown-to-host-compiler "
    "--forward-unknown-to-host-compiler -extra-device-vectorization --extra-device-vectorization";
constexpr const char* kIgnoredSettings =
    "-code --gpu-code -Xptxas --ptxas-options -Xcudafe -Xnvlink --nvlink-options -Xfatbin -maxrregcount "
    "--maxrregcount -ftz --ftz -prec-div --prec-div -prec-sqrt --prec-sqrt -fmad --fmad -cudart --cudart -t "
    "--threads -default-stream --default-stream -Werror --Werror -diag-suppress --diag-suppress -keep-dir "
    "--keep-dir -m --machine -dopt --dopt -split-compile --split-compile";
constexpr const char* kRefused =
    "-ptx --ptx -cubin --cubin -fatbin --fatbin -cuda --cuda -optix-ir --optix-ir";

// What emucc has of these is in its own library, and the rest fails to compile.
constexpr const char* kToolkitLibraries =
    "cuda cudart cudart_static cudadevrt cublas cublas_static cublasLt cublasLt_static culibos cudnn curand "
    "cufft "
    "cusparse cusolver nvToolsExt nvrtc nvidia-ml nccl";

bool is_one_of(const std::string& word, const char* names) {
  return std::ranges::count(split(names, " "), word) > 0;
}

void append(Words& words, const Words& more) { words.insert(words.end(), more.begin(), more.end()); }

class Parser {
 public:
  explicit Parser(Words arguments) : words_(std::move(arguments)) {}

  Options parse() {
    for (; at_ < words_.size(); ++at_) {
      if (!words_[at_].starts_with('-')) {
        if (!words_[at_].empty()) options_.inputs.push_back(words_[at_]);
      } else if (!read_goal() && !read_setting() && !read_host_flag()) {
        throw InputError("unknown option ", words_[at_],
                         ". -Xcompiler passes an option to the host compiler.");
      }
    }
    // Of several architectures, the device runs the newest that is not newer than itself.
    const auto newer = architectures_.upper_bound(800);
    if (!architectures_.empty()) {
      options_.compilation.arch = newer == architectures_.begin() ? *newer : *std::prev(newer);
    }
    return options_;
  }

 private:
  bool is(const char* names) const { return is_one_of(words_[at_], names); }

  // Whether this word is one of `names` with a value, as in "-arch sm_80", "-arch=sm_80" or, for capitals and
  // -l, "-Idir".
  bool has_value(const char* names) {
    const std::string word = words_[at_];
    for (const std::string& name : split(names, " ")) {
      const bool joins = is_one_of(name, "-I -D -U -L -O -l");
      if (word == name) {
        if (++at_ == words_.size()) throw InputError(name, " needs a value");
        value_ = words_[at_];
        return true;
      }
      if (word.starts_with(name + '=') || (joins && word.starts_with(name))) {
        value_ = word.substr(name.size() + (word[name.size()] == '=' ? 1 : 0));
        return true;
      }
    }
    return false;
  }

  bool read_goal() {
    if (is(kRefused)) throw InputError(words_[at_], " asks for a GPU's code, and emucc makes only the CPU's");
    static const std::pair<const char*, Goal> kGoals[] = {
        {"-c --compile -dc --device-c -dw --device-w", Goal::objects},
        {"-lib --lib", Goal::library},
        {"-dlink --device-link", Goal::device_link},
        {"-E --preprocess", Goal::preprocess},
        {"-M -MM --generate-dependencies --generate-nonsystem-dependencies", Goal::dependencies},
        {"-V --version", Goal::version},
        {"-h --help", Goal::help}};
    for (const auto& [names, goal] : kGoals) {
      if (!is(names)) continue;
      options_.goal = goal;
      if (is("-dc --device-c")) options_.compilation.relocatable = true;
      if (goal == Goal::dependencies) {
        options_.compilation.dependencies.push_back(is("-M --generate-dependencies") ? "-M" : "-MM");
      }
      return true;
    }
    return false;
  }

  bool read_setting() {
    if (is(kIgnoredSwitches) || has_value(kIgnoredSettings)) return true;
    if (is("-run --run")) {
      options_.run = true;
    } else if (is("-v --verbose")) {
      verbose = true;
    } else if (has_value("-run-args --run-args")) {
      append(options_.run_arguments, split(value_, ", "));
    } else if (has_value("-o --output-file")) {
      options_.output = value_;
    } else if (has_value("-O --optimize")) {
      options_.compilation.optimisation = "-O" + value_;
    } else if (has_value("-odir --output-directory")) {
      options_.output_folder = value_;
    } else if (has_value("-x --x")) {
      if (!is_one_of(value_, "c c++ cu")) throw InputError("-x takes c, c++ or cu, not ", value_);
      options_.language = value_;
    } else if (has_value("-std --std")) {
      if (!is_one_of(value_, "c++98 c++03 c++0x c++11 c++14")) {
        options_.standard = "-std=" + value_;  // our headers need 17
      }
    } else if (has_value("-rdc --relocatable-device-code")) {
      options_.compilation.relocatable = value_ == "true";
    } else if (has_value("-arch --gpu-architecture -gencode --generate-code")) {
      read_architecture();
    } else if (has_value("-ccbin --compiler-bindir")) {
      options_.compilation.compiler = {std::filesystem::is_directory(value_) ? value_ + "/g++" : value_};
    } else if (has_value("-optf --options-file")) {
      read_options_file();
    } else {
      return false;
    }
    return true;
  }

  // sm_80, compute_35, sm_90a, or arch=compute_80,code=sm_80
  void read_architecture() {
    if (is_one_of(value_, "native all all-major")) return;
    const size_t mark =
        value_.find('_', value_.find("arch=") == std::string::npos ? 0 : value_.find("arch="));
    const int number = mark == std::string::npos ? 0 : std::atoi(&value_[mark + 1]);
    if (number < 10 || number > 999) throw InputError("an architecture is written like sm_80, not ", value_);
    architectures_.insert(10 * number);
  }

  void read_options_file() {
    std::ifstream file(value_);
    if (!file) throw InputError("cannot read the options file ", value_);
    if (++files_read_ > 100) throw InputError("more than 100 options files: does ", value_, " name itself?");
    const Words more = split(text(file.rdbuf()), " \t\r\n");
    words_.insert(words_.begin() + at_ + 1, more.begin(), more.end());
  }

  bool read_host_flag() {
    Words &flags = options_.compilation.flags, &link = options_.link_flags,
          &dependencies = options_.compilation.dependencies;
    const std::string word = words_[at_];
    if (is("-MD -MMD -MP")) {
      dependencies.push_back(word);
    } else if (has_value("-MF -MT")) {
      append(dependencies, {word.substr(0, 3), value_});
    } else if (has_value("-I --include-path -isystem --system-include")) {
      for (const std::string& folder : split(value_, ",")) {
        if (std::filesystem::exists(folder + "/crt/host_config.h")) {
          continue;  // a toolkit's headers would hide ours
        }
        append(flags, {word.starts_with("-I") || word.starts_with("--i") ? "-I" : "-isystem", folder});
      }
    } else if (has_value("-D --define-macro")) {
      flags.push_back("-D" + value_);
    } else if (has_value("-U --undefine-macro")) {
      flags.push_back("-U" + value_);
    } else if (has_value("-include --pre-include")) {
      append(flags, {"-include", value_});
    } else if (has_value("-Xcompiler --compiler-options")) {
      for (const std::string& list :
           split(value_, ", ")) {  // a Makefile's quotes may have outlived the shell
        for (const std::string& flag : split(list, " ")) add_host_flag(flag);
      }
    } else if (has_value("-Xlinker --linker-options")) {
      for (const std::string& flag : split(value_, ", ")) append(link, {"-Xlinker", flag});
    } else if (has_value("-L --library-path")) {
      for (const std::string& folder : split(value_, ",")) link.push_back("-L" + folder);
    } else if (has_value("-l --library")) {
      for (const std::string& name : split(value_, ",")) add_host_flag("-l" + name);
    } else if (is("-w --disable-warnings")) {
      flags.push_back("-w");
    } else if (is("-shared --shared")) {
      link.push_back("-shared");
    } else if (word == "-pthread" || word.starts_with("-W") || word.starts_with("-f") ||
               word.starts_with("-m")) {
      add_host_flag(word);
    } else {
      return false;
    }
    return true;
  }

  // Some, such as -fopenmp, matter to both steps.
  void add_host_flag(const std::string& flag) {
    if (flag.starts_with("-l") && is_one_of(flag.substr(2), kToolkitLibraries)) return;
    const bool links = flag.starts_with("-l") || flag.starts_with("-L") || flag.starts_with("-Wl,") ||
                       is_one_of(flag, "-shared -rdynamic -static");
    if (links || flag.starts_with("-f") || flag == "-pthread") options_.link_flags.push_back(flag);
    if (!links && !is_one_of(flag, "-std=c++11 -std=c++14")) options_.compilation.flags.push_back(flag);
  }

  Words words_;
  size_t at_ = 0;
  std::string value_;
  std::set<int> architectures_;
  int files_read_ = 0;
  Options options_;
};

}  // namespace

Options parse_options(Words arguments) { return Parser(std::move(arguments)).parse(); }

Words split(const std::string& list, std::string_view separators) {
  Words parts(1);
  bool quoted = false;
  for (size_t i = 0; i < list.size(); ++i) {
    if (list[i] == '\\' && i + 1 < list.size()) {
      parts.back() += list[++i];
    } else if (list[i] == '"') {
      quoted = !quoted;
    } else if (quoted || separators.find(list[i]) == std::string_view::npos) {
      parts.back() += list[i];
    } else {
      parts.emplace_back();
    }
  }
  std::erase(parts, "");
  return parts;
}

}  // namespace fg::emucc
