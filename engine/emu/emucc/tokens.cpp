#include "engine/emu/emucc/tokens.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace fg::emucc {
namespace {

bool is_letter(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || (c & 0x80) != 0;
}
bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Of the token that `rest` begins with. Operators are split into characters, but for those that emucc looks
// for.
size_t token_length(std::string_view rest) {
  size_t end = 1;
  if (rest[0] == '"' || rest[0] == '\'') {
    while (end < rest.size() && rest[end] != rest[0] && rest[end] != '\n') end += rest[end] == '\\' ? 2 : 1;
    return end + 1;
  }
  if (is_letter(rest[0])) {
    while (end < rest.size() && (is_letter(rest[end]) || (is_digit(rest[0]) && rest[end] == '\''))) ++end;
    if (end > 3 || !rest.substr(end - 1).starts_with("R\"")) return end;
    const std::string closing = ')' + std::string(rest.substr(end + 1, rest.find('(') - end - 1)) + '"';
    return std::min(rest.find(closing), rest.size()) + closing.size();  // a raw string
  }
  for (const std::string_view pair : {"::", "->", "==", "!=", "<=", ">="}) {
    if (rest.starts_with(pair)) return 2;
  }
  return 1;
}

}  // namespace

bool Token::is_any(std::initializer_list<std::string_view> words) const {
  return std::find(words.begin(), words.end(), text) != words.end();
}

bool Token::is_name() const { return !text.empty() && is_letter(text[0]) && !is_digit(text[0]); }
bool Token::is_number() const { return is_digit(text[0]); }

Tokens tokenize(std::string_view source) {
  Token token;
  token.text = ";";
  Tokens tokens{token};
  for (size_t start = 0; (start = source.find_first_not_of(" \t\r\f")) != std::string_view::npos;) {
    token.space = source.substr(0, start);
    source.remove_prefix(start);
    const std::string_view text =
        source.substr(0, source[0] == '#' ? source.find('\n') : token_length(source));
    source.remove_prefix(text.size());
    if (text.starts_with("# ")) {  // # LINE "FILE" FLAGS
      const size_t open = text.find('"'), close = text.rfind('"');
      token.line = static_cast<int>(std::strtol(&text[2], nullptr, 10)) - 1;
      token.file = text.substr(open, close + 1 - open);
      token.system = text.find('3', close) != std::string_view::npos;
    } else if (text != "\n" && !text.starts_with("#pragma unroll") && !text.starts_with("#pragma nv_")) {
      token.text = text;
      tokens.push_back(token);
    }
    token.line += static_cast<int>(std::count(text.begin(), text.end(), '\n'));
  }
  tokens.push_back(tokens.front());
  match_brackets(tokens);
  return tokens;
}

void match_brackets(Tokens& tokens) {
  std::vector<int> open;
  for (int i = 0; i < std::ssize(tokens); ++i) {
    tokens[i].partner = 0;
    if (tokens[i].opens()) {
      open.push_back(i);
    } else if (tokens[i].is_any({")", "]", "}"}) && !open.empty()) {
      tokens[i].partner = open.back();
      tokens[open.back()].partner = i;
      open.pop_back();
    }
  }
}

std::string print(const Tokens& tokens) {
  std::string out;
  const Token* last = &tokens.front();
  for (const Token& token : tokens) {
    if (token.file.empty()) continue;
    const int lines = token.line - last->line;
    const bool pragma = token.text.starts_with('#') || last->text.starts_with('#');
    if (token.file != last->file || token.system != last->system || lines < 0 || lines > 8 || pragma ||
        last->text.find('\n') != std::string::npos) {
      out += (out.empty() ? "# " : "\n# ") + std::to_string(token.line) + ' ' + std::string(token.file);
      out += token.system ? " 3\n" : "\n";
    } else {
      out.append(lines, '\n');
    }
    out.append(token.space).append(token.text);
    last = &token;
  }
  return out + '\n';
}

int skip_template_arguments(const Tokens& tokens, int i) {
  int depth = 0;
  do {
    depth += int{tokens[i].is("<")} - int{tokens[i].is(">")};
    i = next(tokens, i);
  } while (depth > 0 && !tokens[i].is(";"));
  return i;
}

bool is_aside(const Tokens& tokens, int i) {
  const Token& before = tokens[i - 1];
  if (tokens[i].is("[")) return tokens[i + 1].is("[");
  if (tokens[i].is("{")) {
    return before.is_any({"struct", "union", "enum"}) || tokens[i - 2].is_any({"struct", "union", "enum"});
  }
  return tokens[i].is("(") && before.is_any({"__attribute__", "alignas", "decltype", "__launch_bounds__"});
}

bool declares_function(const Tokens& tokens, int mark) {
  if (tokens[mark - 1].is("]") && !tokens[mark - 2].is("]")) return true;  // a lambda
  for (int i = mark + 1;; i = tokens[i].is("<") ? skip_template_arguments(tokens, i) : next(tokens, i)) {
    if (is_aside(tokens, i)) continue;
    if (tokens[i].is("operator")) return true;
    if (tokens[i].is("(")) return !tokens[i + 1].is("*") && !tokens[i + 1].is_number();
    if (tokens[i].is_any({"=", "[", "{", ",", ";"})) return false;
  }
}

int body_of(const Tokens& tokens, int mark) {
  if (!declares_function(tokens, mark)) return 0;
  bool initializers = false;  // a constructor's, which may have braces too
  for (int i = mark; !tokens[i].is(";"); i = next(tokens, i)) {
    initializers = initializers || tokens[i].is(":");
    if (tokens[i].is("{") && (!initializers || tokens[i - 1].is_any({")", "}", "."}))) {
      return tokens[i].partner > 0 ? i : 0;
    }
  }
  return 0;
}

int start_of_declaration(const Tokens& tokens, int mark) {
  while (!tokens[mark - 1].is_any({";", "{", "}"})) --mark;
  return mark;
}

bool has_word(const Tokens& tokens, int mark, int end, std::string_view word) {
  return std::any_of(&tokens[start_of_declaration(tokens, mark)], &tokens[end],
                     [&](const Token& token) { return token.is(word); });
}

}  // namespace fg::emucc
