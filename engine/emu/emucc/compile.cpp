// The host compiler's ThreadSanitizer puts a call before every access to memory, and its UBSan checks
// alignment and the indices of arrays. We keep the calls and answer them ourselves, in engine/emu/hooks.cpp.
#include "engine/emu/emucc/compile.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

#include "engine/emu/emucc/merge.h"
#include "engine/emu/emucc/rewrite.h"
#include "engine/error.h"

namespace fg::emucc {
namespace {

Words operator+(Words words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
  return words;
}

// Each access of the source must stay one access, at its own line. So GCC runs without the passes that move,
// split or merge them, and Clang adds the calls before it optimises.
// A function that lacks its `return` must still come back, as with nvcc. GCC's check of unreachable code, and
// Clang's -fno-strict-return, see to that.
const Words kGccFlags = {"-O1",
                         "-fno-tree-sra",
                         "-fno-tree-loop-im",
                         "-fno-tree-sink",
                         "-fno-tree-dse",
                         "-fno-tree-cselim",
                         "-fno-tree-ch",
                         "-fno-thread-jumps",
                         "-fno-ipa-reference",
                         "-fsanitize=object-size,unreachable",
                         "-Wno-tsan",
                         "--param=tsan-distinguish-volatile=1",
                         "--param=tsan-instrument-func-entry-exit=0"};
const Words kClangFlags = {"-O0",
                           "-Xclang",
                           "-disable-O0-optnone",
                           "-emit-llvm",
                           "-fno-strict-return",
                           "-Qunused-arguments",
                           "-Wno-parentheses-equality",
                           "-mllvm",
                           "-tsan-distinguish-volatile",
                           "-mllvm",
                           "-tsan-instrument-read-before-write",
                           "-mllvm",
                           "-tsan-instrument-func-entry-exit=0"};
const Words kClangOptimiser = {"-O1",    "-fPIC",
                               "-w",     "-fno-optimize-sibling-calls",
                               "-mllvm", "-simplifycfg-sink-common=false",
                               "-mllvm", "-simplifycfg-hoist-common=false",
                               "-mllvm", "-enable-tail-merge=false"};
const Words kInstrument = {"-fno-sanitize=all",
                           "-fsanitize=thread,alignment,bounds",
                           "-fsanitize-recover=all",
                           "-gdwarf-4",
                           "-g1",
                           "-fno-lto",
                           "-fno-strict-aliasing",
                           "-fno-builtin-memcmp",
                           "-fno-builtin-memcpy",
                           "-fno-builtin-memmove",
                           "-fno-builtin-memset",
                           "-Wno-unknown-pragmas"};

std::string read_file(const std::string& path) { return text(std::ifstream(path).rdbuf()); }

void write_file(const std::string& path, const std::string& content) {
  if (!(std::ofstream(path) << content << std::flush)) throw Error("cannot write ", path);
}

// Calls visit(line) for each line of assembly or of LLVM's text, but for those that hold a string.
// Returns the text with the lines that it gives back.
template <class Visit>
std::string edit_lines(std::string_view code, Visit visit) {
  std::string out;
  while (!code.empty()) {
    const std::string_view line = code.substr(0, std::min(code.find('\n'), code.size() - 1) + 1);
    code.remove_prefix(line.size());
    const bool is_string = line.starts_with("\t.string") || line.starts_with("\t.asci") ||
                           line.starts_with("\t.file") || line.find(" c\"") != std::string_view::npos;
    out += is_string ? std::string(line) : visit(line);
  }
  return out;
}

// `line` with each word replaced by rename(word).
template <class Rename>
std::string edit_words(std::string_view line, Rename rename) {
  std::string out, word;
  for (const char c : line) {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      word += c;
      continue;
    }
    if (!word.empty()) out += rename(word);
    out += c;
    word.clear();
  }
  return out + word;
}

// A program keeps one copy of each inline function. Ours have hooks and those of other files do not, so ours
// need names of their own. Other files may need the templates that this one instantiates explicitly.
std::set<std::string> inline_functions(const std::string& assembly, bool instantiates) {
  std::set<std::string> weak, names;
  edit_lines(assembly, [&](std::string_view line) {
    const auto has = [&](const char* part) { return line.find(part) != std::string_view::npos; };
    const bool is_code = has("\t.set") || (has("\t.type") && has("function"));
    const bool is_group = has("\t.section\t.text._Z") && has("comdat");
    if (!is_code && !is_group && !has("\t.weak")) return std::string();
    return edit_words(line, [&](const std::string& word) {
      const bool standard =
          word.starts_with("_ZSt") || word.starts_with("_ZNSt") || word.starts_with("_ZNKSt");
      if (!word.starts_with("_Z") || (instantiates && !standard)) return word;
      if (has("\t.weak")) weak.insert(word);
      if (is_group || (is_code && weak.contains(word))) names.insert(word);
      return word;
    });
  });
  return names;
}

bool instantiates_templates(const Tokens& tokens) {
  for (size_t i = 1; i + 1 < tokens.size(); ++i) {
    const bool begins = tokens[i].is("template") && tokens[i - 1].is_any({";", "{", "}"});
    if (begins && !tokens[i].system && !tokens[i + 1].is("<")) return true;
  }
  return false;
}

// Our own names let a program use the real sanitizers in its other files.
std::string hook_for(const std::string& word) {
  if (word == "memcpy" || word == "memmove" || word == "__tsan_memcpy" || word == "__tsan_memmove") {
    return "__emu_memmove";
  }
  for (const char* name : {"memset", "memcmp", "fread", "fwrite", "free"}) {
    if (word == name) return "__emu_" + word;
  }
  for (const char* prefix : {"__tsan_", "__ubsan_handle_"}) {
    if (word.starts_with(prefix)) return "__emu_" + word.substr(std::strlen(prefix));
  }
  return word;
}

// Clang copies a struct such as float4 with llvm.memcpy, whose alignment UBSan does not check. This adds
// that.
std::string check_copy_alignment(std::string_view line) {
  const size_t call = line.find("call void @llvm.memcpy"), place = line.find(", !dbg");
  std::string checks;
  for (size_t at = call; place != line.npos && (at = line.find(" align ", at)) != line.npos; ++at) {
    std::string align, name;
    int bytes = 0;
    std::istringstream(std::string(line.substr(at))) >> align >> bytes >> name;
    const bool is_vector = bytes >= 16 || line.find(text(", i64 ", bytes, ',')) != line.npos;
    if (!is_vector || !name.starts_with('%')) continue;
    checks += text("  call void @__emu_check_alignment(i8* ", name, " i64 ", bytes, ')', line.substr(place));
  }
  return checks + std::string(line);
}

// Clang adds the hooks to its own unoptimised text, which we edit on the way.
void compile_with_clang(const Compilation& job, const Words& instrument, const std::string& assembly) {
  const std::string plain = job.scratch + ".ll", hooked = job.scratch + ".hooked.ll";
  run(instrument + kClangFlags + Words{"-Xclang", "-disable-llvm-passes", job.scratch + ".ii", "-o", plain});
  write_file(plain, edit_lines(read_file(plain), check_copy_alignment) +
                        "declare void @__emu_check_alignment(i8*, i64)\n");
  run(job.compiler + Words{"-S", "-fsanitize=thread", "-fPIC", "-w"} + kClangFlags +
      Words{plain, "-o", hooked});
  const auto hide_copies = [](std::string_view line) {  // or the optimiser would expand a short memcpy
    return edit_words(line, [&](const std::string& word) {
      const bool is_copy = word == "memcpy" || word == "memmove" || word == "memset";
      return is_copy && line.find('@' + word + '(') != line.npos ? "__tsan_" + word : word;
    });
  };
  write_file(hooked, edit_lines(read_file(hooked), hide_copies));
  run(job.compiler + kClangOptimiser + Words{"-gdwarf-4", "-S", hooked, "-o", assembly});
}

std::string preprocess(const Compilation& job, const Words& flags) {
  const std::string path = job.scratch + ".ii";
  run(job.compiler + job.flags + flags +
      Words{"-U_FORTIFY_SOURCE", "-fno-sanitize=all", "-isystem", job.headers, "-E", "-x", "c++", job.source,
            "-o", path});
  return read_file(path);
}

// Leaves plain C++ in the scratch file. Returns whether it instantiates templates explicitly.
bool translate(const Compilation& job) {
  const Words cuda = {"-D__CUDACC__", "-D__EMUCC__", "-include", job.headers + "/cuda_runtime.h"};
  const std::string device =
      preprocess(job, cuda + job.dependencies + Words{text("-D__CUDA_ARCH__=", job.arch)});
  const std::string host = preprocess(job, cuda + Words{"-w"});
  Tokens tokens = device == host ? tokenize(device) : merge_sides(tokenize(device), tokenize(host));
  rewrite_cuda(tokens, job.relocatable);
  write_file(job.scratch + ".ii", print(tokens));
  return instantiates_templates(tokens);
}

bool is_clang(const Compilation& job) {
  const std::string path = job.scratch + ".macros";
  run(job.compiler + Words{"-E", "-dM", "-x", "c++", "/dev/null", "-o", path});
  return read_file(path).find("__clang__") != std::string::npos;
}

}  // namespace

void run(const Words& command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) {
    if (verbose) std::cerr << word << (&word == &command.back() ? '\n' : ' ');
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, arguments[0], nullptr, nullptr, arguments.data(), environ);
      error != 0) {
    throw Error("cannot run ", command[0], ": ", std::strerror(error));
  }
  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) throw Error(command[0], " failed");
}

void compile(const Compilation& job) {
  const std::string plain = job.cuda ? "" : preprocess(job, job.dependencies);
  if (!job.cuda &&
      plain.find(" cudaMalloc(") == std::string::npos) {  // it has no CUDA header, so it runs at full speed
    const Words returns = is_clang(job) ? Words{"-fno-strict-return"} : Words{};
    return run(job.compiler + Words{job.optimisation} + returns + job.flags +
               Words{"-isystem", job.headers, "-c", "-x", "c++", job.source, "-o", job.object});
  }
  const bool instantiates = job.cuda ? translate(job) : instantiates_templates(tokenize(plain));
  const std::string assembly = job.scratch + ".s";
  const Words instrument = job.compiler + job.flags + kInstrument + Words{"-S"};
  if (is_clang(job)) {
    compile_with_clang(job, instrument, assembly);
  } else {
    run(instrument + kGccFlags + Words{job.scratch + ".ii", "-o", assembly});
  }

  const std::string code = read_file(assembly);
  const std::set<std::string> ours = inline_functions(code, instantiates);
  const bool replaces_delete = code.find("\n_ZdaPv:") != std::string::npos;
  const auto rename = [&](const std::string& word) {
    if (word == "_ZdaPv" && !replaces_delete) return std::string("__emu_delete_array");
    return ours.contains(word) ? word + ".emu" : hook_for(word);
  };
  write_file(assembly, edit_lines(code, [&](std::string_view line) { return edit_words(line, rename); }));
  run(job.compiler + Words{"-c", assembly, "-o", job.object});
}

}  // namespace fg::emucc
