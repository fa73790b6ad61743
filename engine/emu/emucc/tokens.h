// Preprocessed C++ as a list of tokens, each of which remembers its place. emucc edits their text.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

namespace fg::emucc {

struct Token {
  std::string text;
  std::string_view space;  // what stood before it on its line
  std::string_view file;   // in quotes
  int line = 0;
  bool system = false;  // from a system header, where the compiler does not warn
  int partner = 0;      // for a bracket, the index of the one that matches it

  bool is(std::string_view word) const { return text == word; }
  bool is_any(std::initializer_list<std::string_view> words) const;
  bool is_name() const;
  bool is_number() const;
  bool opens() const { return is_any({"(", "[", "{"}); }
};
using Tokens = std::vector<Token>;

// The tokens point into `source`. The first and last are semicolons without a file, which stop any search.
Tokens tokenize(std::string_view source);
void match_brackets(Tokens& tokens);
std::string print(const Tokens& tokens);

// The index after token i, or after the bracket that it opens.
inline int next(const Tokens& tokens, int i) { return tokens[i].partner > i ? tokens[i].partner + 1 : i + 1; }

// The index after the template arguments that begin at token i.
int skip_template_arguments(const Tokens& tokens, int i);

// For the declaration that has a word such as __device__ at `mark`: whether it is of a function or lambda,
// and the index of its body's brace, or 0.
bool declares_function(const Tokens& tokens, int mark);
int body_of(const Tokens& tokens, int mark);

// Whether the declaration has `word` between its start and `end`.
int start_of_declaration(const Tokens& tokens, int mark);
bool has_word(const Tokens& tokens, int mark, int end, std::string_view word);

// Whether token i is a bracket that belongs to an attribute or a type, and so says nothing about the name.
bool is_aside(const Tokens& tokens, int i);

}  // namespace fg::emucc
