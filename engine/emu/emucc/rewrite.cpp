#include "engine/emu/emucc/rewrite.h"

#include <map>
#include <set>

#include "engine/error.h"

namespace fg::emucc {
namespace {

// It reads the tokens as they were, and keeps its edits apart until the end.
class Rewriter {
 public:
  Rewriter(const Tokens& tokens, bool relocatable) : in_(tokens), relocatable_(relocatable) {}

  std::map<int, std::string> edits() {
    for (int i = 1; i + 1 < std::ssize(in_); ++i) {
      if (in_[i].is_any({"__global__", "__device__", "__shared__", "__constant__", "__managed__"})) {
        declaration(i);
      } else if (in_[i].is("__host__")) {
        at(i) = "";
      } else if (in_[i].is("__launch_bounds__")) {
        erase(i, next(in_, i + 1));
      } else if (is_three("<", i) && !in_[i - 1].is("operator")) {
        launch(i);
      } else if (i < function_end_) {
        statement(i);
      }
    }
    return edits_;
  }

 private:
  std::string& at(int i) { return edits_.try_emplace(i, in_[i].text).first->second; }

  void erase(int begin, int end) {
    for (int i = begin; i < end; ++i) at(i) = "";
  }

  std::string spell(int begin, int end) const {
    std::string code;
    for (int i = begin; i < end; ++i) {
      if (i > begin && (!in_[i].space.empty() || in_[i].line != in_[i - 1].line)) code += ' ';
      code += in_[i].text;
    }
    return code;
  }

  bool is_three(std::string_view sign, int i) const {
    return in_[i].is(sign) && in_[i + 1].is(sign) && in_[i + 2].is(sign);
  }

  // The first `sign` from `begin` on that is in no inner bracket, or else `end`.
  int find(std::string_view sign, int begin, int end) const {
    while (begin < end && !in_[begin].is(sign)) begin = next(in_, begin);
    return begin;
  }

  void declaration(int mark) {
    at(mark) = "";
    if (mark < declaration_end_) return;  // a second mark, as in __device__ __constant__
    if (declares_function(in_, mark)) return function(mark);
    const int end = declaration_end_ = find(";", mark, static_cast<int>(in_.size()) - 1);
    if (has_word(in_, mark, end, "__shared__")) return shared_variables(mark, end);
    device_variables(mark, end);
  }

  // ---- Functions

  void function(int mark) {
    const int body = body_of(in_, mark);
    if (body == 0 || mark < function_end_) return;
    function_begin_ = body;
    function_end_ = in_[body].partner;
    is_kernel_ = in_[mark].is("__global__");
    device_only_ = !has_word(in_, mark, body, "__host__");
    if (!is_kernel_) return;
    at(mark) = "__attribute__((flatten))";  // GCC does not check a struct that a call takes or returns
    const int bounds = find("__launch_bounds__", start_of_declaration(in_, mark), body);
    const std::string limits = bounds < body ? ", " + spell(bounds + 2, in_[bounds + 1].partner) : "";
    at(body) += "::__emu::enter_kernel(__func__" + limits + ");";
  }

  void statement(int i) {
    const int close = in_[i + 1].partner;
    if (in_[i].is_any({"if", "while"}) && in_[i + 1].is("(")) {
      count_branch(i + 2, close);
    } else if (in_[i].is("for") && in_[i + 1].is("(")) {
      const int begin = find(";", i + 2, close) + 1;
      count_branch(begin, find(";", begin, close));
    } else if (in_[i].is("return") && in_[i + 1].is(";") && is_kernel_) {
      at(i) = "return ::__emu::return_early()";
    } else if (device_only_ && is_shift_of_a_number(i)) {
      at(i + 2) += text("::__emu::Shift()", in_[i + 1].text, in_[i + 2].text);
    } else if (device_only_ && in_[i].is("static") && !declares_function(in_, i)) {
      static_variables(i);
    } else if (device_only_ && in_[i].is_any({"asm", "__asm__", "__asm"})) {
      const int open = find("(", i, function_end_);
      if (in_[open + 1].is("\"\"")) return;
      erase(i, next(in_, open));
      at(i) = "::__emu::inline_ptx()";
    } else if (device_only_ && in_[i].is("malloc") && in_[i + 1].is("(") &&
               !in_[i - 1].is_any({".", "->", "::"})) {
      at(i) = "::__emu::device_malloc";
    } else if (device_only_ && in_[i].is("new") && in_[i + 1].is_name()) {
      at(i) = "new (::__emu::DeviceHeap{})";
    }
  }

  // As in the mask (1 << lanes) - 1. Elsewhere, the two signs may close templates or be a class's operator.
  bool is_shift_of_a_number(int i) const {
    return in_[i].is_number() && in_[i - 1].is_any({"(", "=", "~", "return"}) &&
           in_[i + 1].is_any({"<", ">"}) && in_[i + 2].is(in_[i + 1].text) && !in_[i + 3].is_number();
  }

  // For the profile. A condition that declares a variable stays as it is.
  void count_branch(int begin, int end) {
    if (begin >= end || (end == begin + 1 && in_[begin].is_any({"true", "false", "0", "1"}))) return;
    if (find(";", begin, end) < end || find("=", begin, end) < end || find("{", begin, end) < end) return;
    at(begin - 1) += "::__emu::branch(static_cast<bool>(";
    at(end).insert(0, "))");
  }

  // ---- Variables. Each becomes a reference to memory that the emulator hands out, and so can watch.

  // The indices of the names that a declaration introduces.
  std::vector<int> names_in(int mark, int end) const {
    std::vector<int> names;
    int name = 0;
    for (int i = mark + 1; i <= end;) {
      if (in_[i].is("<")) {
        i = skip_template_arguments(in_, i);
      } else if (in_[i].is("(") && in_[i + 1].is("*")) {  // a pointer to a function or an array
        ++i;
      } else if (is_aside(in_, i) || !in_[i].is_any({"[", "(", ")", "{", "=", ",", ";"})) {
        if (in_[i].is_name() && !is_aside(in_, i + 1)) name = i;
        i = next(in_, i);
      } else {
        if (name > 0 && (names.empty() || names.back() != name)) names.push_back(name);
        while (i < end && !in_[i].is(",")) {
          i = in_[i].is("<") ? skip_template_arguments(in_, i) : next(in_, i);
        }
        ++i;
      }
    }
    return names;
  }

  // __shared__ float a[8];  becomes  typedef float A[8]; A& a = *(A*)shared_memory(...);
  void shared_variables(int mark, int end) {
    for (int i = start_of_declaration(in_, mark); i < end; i = next(in_, i)) {
      if (in_[i].is_any({"static", "extern"})) at(i) = "";
      if (in_[i].is_any({"alignas", "__attribute__"})) erase(i, next(in_, i + 1));  // all are well aligned
    }
    at(mark) = "typedef";
    // A local reference is fastest, but a lambda would copy the array, and a jump could not pass it.
    bool local = mark < function_end_;
    for (int i = function_begin_; local && i < function_end_; ++i) {
      const bool lambda = in_[i].is("[") && in_[i - 1].is_any({"=", "(", ",", "return"});
      local = !(lambda && !in_[i + 1].is("&")) && !in_[i].is_any({"goto", "case"});
    }
    for (const int i : names_in(mark, end)) {
      const std::string &name = in_[i].text, type = text("__emu_type", i), key = text("__emu_key", i);
      at(i) = type;
      std::string memory = "::__emu::dynamic_shared_memory()";
      if (!has_word(in_, mark, end, "extern")) {
        at(end) += text("static char ", key, ';');
        memory = text("::__emu::shared_memory(&", key, ", sizeof(", type, "), \"", name, "\")");
      }
      at(end) += text(local ? "" : "static thread_local ", type, "& ", name,
                      " __attribute__((unused)) = *static_cast<", type, "*>(", memory, ");");
    }
  }

  // __device__ int a = 1;  becomes  int initial = 1; int& a = device_variable(initial, ...);
  void device_variables(int mark, int end) {
    const auto has = [&](std::string_view word) { return has_word(in_, mark, find("=", mark, end), word); };
    if (has("constexpr") || has("template") || (has("const") && !has("*"))) return;  // read where it lies
    const char* space = has("__constant__") ? "constant" : has("__managed__") ? "managed" : "device";
    for (const int i : names_in(mark, end)) {
      const std::string &name = in_[i].text, initial = "__emu_initial_" + name;
      at(i) = initial;
      if (has("extern")) {
        external_.insert(name);
        at(end) += text("extern decltype(", initial, ")& ", name, ';');
        continue;
      }
      const bool exported = !has("static") && (relocatable_ || external_.contains(name));
      if (!exported && !has("static")) at(mark) = "static";
      at(end) += text(exported ? "" : "static ", "decltype(", initial, ")& ", name,
                      " __attribute__((unused, section(\"emu_references\"))) = ::__emu::device_variable(",
                      initial, ", \"", name, "\", ::__emu::Space::", space, ");");
    }
  }

  // Those of a kernel lie in device memory, with or without __device__.
  void static_variables(int mark) {
    const int end = find(";", mark, function_end_);
    for (const char* word : {"__shared__", "__device__", "__constant__", "__managed__"}) {
      if (has_word(in_, mark, end, word)) return;
    }
    device_variables(mark, end);
  }

  // ---- Launches

  // Where the expression that ends before `end` begins: a name, with any scope, template arguments or index.
  int start_of_kernel(int end) const {
    int i = end - 1;
    if (in_[i].is("]")) return start_of_kernel(in_[i].partner);
    if (in_[i].is(")")) return in_[i].partner;
    for (int depth = 0; (depth > 0 || in_[i].is(">")) && !in_[i].is(";"); --i) {
      depth += int{in_[i].is(">")} - int{in_[i].is("<")};
      if (in_[i].is(")")) i = in_[i].partner;
    }
    if (in_[i - 1].is("template")) --i;
    if (!in_[i - 1].is_any({"::", ".", "->"})) return i;
    const Token& owner = in_[i - 2];
    const bool has_owner =
        owner.is_any({">", "]"}) || (owner.is_name() && !owner.is_any({"else", "return", "do"}));
    return has_owner ? start_of_kernel(i - 1) : i - 1;
  }

  // kernel<<<grid, block>>>(arguments)  becomes  launcher(kernel in two forms, Launch(grid,
  // block))(arguments)
  void launch(int open) {
    int close = open + 3;
    while (!in_[close].is(";") && !(is_three(">", close) && in_[close + 3].is("("))) close = next(in_, close);
    if (in_[close].is(";")) {
      const std::string_view file = in_[open].file.substr(1, in_[open].file.size() - 2);
      throw Error(file, ':', in_[open].line, ": a launch is written kernel<<<grid, block>>>(arguments)");
    }
    const int begin = start_of_kernel(open);
    const std::string kernel = spell(begin, open);
    erase(begin, open + 3);
    erase(close, close + 3);
    at(begin) = text(open < function_end_ ? "::__emu::launch_from_kernel(), " : "",
                     "::__emu::launcher([&](auto __f) -> decltype(__f(", kernel, ")) { return __f(", kernel,
                     "); }, ", "[&](const auto&... __a) -> decltype(", kernel, "(__a...)) { ", kernel,
                     "(__a...); }, ", "::__emu::Launch(R\"emu(", kernel, ")emu\", ");
    at(close) = "))";
    for (int i = close + 4; i < in_[close + 3].partner; i = next(in_, i)) {
      if (in_[i].is("__null")) at(i) = "nullptr";  // NULL would be deduced as a number
    }
  }

  const Tokens& in_;
  bool relocatable_;
  std::map<int, std::string> edits_;
  std::set<std::string> external_;
  int declaration_end_ = 0;
  int function_begin_ = 0, function_end_ = 0;  // the braces of the latest device function
  bool is_kernel_ = false, device_only_ = false;
};

}  // namespace

void rewrite_cuda(Tokens& tokens, bool relocatable) {
  for (const auto& [index, code] : Rewriter(tokens, relocatable).edits()) tokens[index].text = code;
}

}  // namespace fg::emucc
