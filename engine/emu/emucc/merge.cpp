#include "engine/emu/emucc/merge.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace fg::emucc {
namespace {

using Line = std::pair<std::string_view, int>;
Line line_of(const Token& token) { return {token.file, token.line}; }

// One of the two texts. A brace is the same in both if it has the same line, and the same number on that
// line.
struct Side {
  explicit Side(const Tokens& tokens) : tokens(tokens) {
    for (int i = 0; i < std::ssize(tokens); ++i) {
      last_on_line[line_of(tokens[i])] = i;
      if (tokens[i].is("{") && tokens[i].partner > 0) braces[line_of(tokens[i])].push_back(i);
      if (tokens[i].is_any({"__global__", "__device__"})) {
        const int body = body_of(tokens, i);
        if (body != 0) also_for_host[body] = has_word(tokens, i, body, "__host__");
      }
    }
  }

  // The other side's index of our brace i, or 0.
  int twin(int i, const Side& other) const {
    const auto ours = braces.find(line_of(tokens[i])), theirs = other.braces.find(line_of(tokens[i]));
    if (!tokens[i].is("{") || ours == braces.end() || theirs == other.braces.end()) return 0;
    const auto number = std::find(ours->second.begin(), ours->second.end(), i) - ours->second.begin();
    return number < std::ssize(theirs->second) ? theirs->second[number] : 0;
  }

  const Tokens& tokens;
  std::map<Line, int> last_on_line;
  std::map<Line, std::vector<int>> braces;
  std::map<int, bool> also_for_host;  // by the body of each device function
};

struct Merger {
  Side device, host;
  Tokens out;

  void copy_body(const Side& side, int open) {
    out.insert(out.end(), &side.tokens[open], &side.tokens[side.tokens[open].partner] + 1);
  }

  void add(std::string_view code) {
    const Tokens tokens = tokenize(code);
    for (size_t i = 1; i + 1 < tokens.size(); ++i) {
      out.push_back(out.back());
      out.back().text = tokens[i].text;
      out.back().space = tokens[i].space;
    }
  }

  void copy_device_function(int on_device, int on_host) {
    const Token *ours = &device.tokens[on_device], *theirs = &host.tokens[on_host];
    const bool same = std::equal(ours, &device.tokens[ours->partner], theirs, &host.tokens[theirs->partner],
                                 [](const Token& a, const Token& b) { return a.text == b.text; });
    if (same || !device.also_for_host.at(on_device)) return copy_body(device, on_device);
    add("{ if (!__builtin_is_constant_evaluated() && ::__emu::in_kernel())");
    copy_body(device, on_device);
    add(" else");
    copy_body(host, on_host);
    add("}");
  }

  // It may hold device lambdas.
  void copy_host_function(int open) {
    for (int i = open; i <= host.tokens[open].partner; ++i) {
      if (const int twin = host.twin(i, device); device.also_for_host.contains(twin)) {
        copy_device_function(twin, i);
        i = host.tokens[i].partner;
      } else {
        out.push_back(host.tokens[i]);
      }
    }
  }

  // What only the host has between the device's tokens i and i + 1: an #ifndef with no #else.
  void copy_host_declarations(int i) {
    const Token &before = device.tokens[i], &after = device.tokens[i + 1];
    const auto last = host.last_on_line.find(line_of(before));
    if (last == host.last_on_line.end() || device.last_on_line.at(line_of(before)) != i) return;
    const Token *begin = &host.tokens[last->second] + 1, *end = begin;
    while (!device.last_on_line.contains(line_of(*end))) ++end;
    if (line_of(*end) == line_of(after)) out.insert(out.end(), begin, end);
  }

  void run() {
    out.push_back(device.tokens.front());
    for (int i = 1; i + 1 < std::ssize(device.tokens); ++i) {
      const int twin = device.twin(i, host);
      if (twin != 0 && device.also_for_host.contains(i)) {
        copy_device_function(i, twin);
        i = device.tokens[i].partner;
      } else if (twin != 0 && device.tokens[i - 1].is_any({")", "const", "noexcept", "override"})) {
        copy_host_function(twin);
        i = device.tokens[i].partner;
      } else {
        out.push_back(device.tokens[i]);
      }
      if (!device.tokens[i].system || !device.tokens[i + 1].system) copy_host_declarations(i);
    }
    out.push_back(device.tokens.back());
    match_brackets(out);
  }
};

}  // namespace

Tokens merge_sides(const Tokens& device, const Tokens& host) {
  Merger merger{Side(device), Side(host), {}};
  merger.run();
  return std::move(merger.out);
}

}  // namespace fg::emucc
