#include "data/text/wordpiece.h"

#include <utf8proc.h>

#include <algorithm>

#include "data/faults.h"
#include "data/json.h"
#include "data/parse.h"

namespace fg {
namespace {

constexpr int64_t kLongestWord = 100;  // in characters; a longer one is unknown

// Decomposed, a character is at most four code points, and each accent is one of its own.
std::vector<int32_t> code_points(const std::string& sentence, bool decomposed) {
  std::vector<int32_t> points(4 * sentence.size());
  const auto count = utf8proc_decompose(reinterpret_cast<const uint8_t*>(sentence.data()),
                                        std::ssize(sentence), points.data(), std::ssize(points),
                                        decomposed ? UTF8PROC_DECOMPOSE : utf8proc_option_t{});
  if (count < 0) throw InputError(in_quotes(sentence), " is not UTF-8 text");
  points.resize(count);
  return points;
}

// Punctuation, ASCII's symbols and Chinese characters are words of their own.
bool stands_alone(int32_t point) {
  constexpr std::pair<int32_t, int32_t> kIdeographs[] = {{0x3400, 0x4DBF},   {0x4E00, 0x9FFF},
                                                         {0xF900, 0xFAFF},   {0x20000, 0x2A6DF},
                                                         {0x2A700, 0x2CEAF}, {0x2F800, 0x2FA1F}};
  const utf8proc_category_t kind = utf8proc_category(point);
  return (point < 128 && std::ispunct(point) != 0) ||
         (kind >= UTF8PROC_CATEGORY_PC && kind <= UTF8PROC_CATEGORY_PO) ||
         std::any_of(std::begin(kIdeographs), std::end(kIdeographs),
                     [&](auto range) { return range.first <= point && point <= range.second; });
}

// Control characters are dropped, and so are accents if the model is uncased.
std::vector<std::string> words_of(const std::string& sentence, bool uncased) {
  std::string spaced;
  for (const int32_t point : code_points(sentence, uncased)) {
    const utf8proc_category_t kind = utf8proc_category(point);
    const bool is_separator = kind >= UTF8PROC_CATEGORY_ZS && kind <= UTF8PROC_CATEGORY_ZP;
    if (is_separator || point == '\t' || point == '\n' || point == '\r') spaced += ' ';
    if (kind >= UTF8PROC_CATEGORY_ZS || point == 0xFFFD || (uncased && kind == UTF8PROC_CATEGORY_MN)) {
      continue;
    }
    uint8_t bytes[4];
    const std::string letter(bytes,
                             bytes + utf8proc_encode_char(uncased ? utf8proc_tolower(point) : point, bytes));
    spaced += stands_alone(point) ? ' ' + letter + ' ' : letter;
  }
  return split_words(spaced);
}

}  // namespace

WordPiece::WordPiece(const Path& vocabulary, bool uncased) : uncased_(uncased) {
  if (has_extension(vocabulary, "json")) {
    read_tokenizer_json(vocabulary);
  } else {
    for (const std::string& line : split_at(trimmed(std::string(map_file(vocabulary).view)), '\n')) {
      numbers_[trimmed(line)] = size_++;
    }
  }
  for (const char* special : {"<s>", "</s>", "[UNK]"}) {
    if (!numbers_.contains(special)) {
      throw InputError(vocabulary, " has no token ", special, ", so it is not MPNet's");
    }
  }
}

void WordPiece::read_tokenizer_json(const Path& file) {
  const Json tokenizer = read_json(file);
  const Json &model = field(tokenizer, "model"), &pieces = field(model, "vocab");
  if (!pieces.is_object() || field(model, "continuing_subword_prefix") != "##") {
    throw InputError(file, " holds no WordPiece vocabulary, so it is not MPNet's");
  }
  for (const auto& [piece, number] : pieces.items()) {
    if (!number.is_number_unsigned() || number > INT32_MAX) {
      throw InputError(file, ": the token ", in_quotes(piece), " has the number ", excerpt(number));
    }
    numbers_[piece] = number;
    size_ = std::max(size_, numbers_[piece] + 1);
  }
  if (field(field(tokenizer, "normalizer"), "lowercase") == false) uncased_ = false;
}

std::vector<int64_t> WordPiece::operator()(const std::string& sentence) const {
  std::vector<int64_t> tokens = {numbers_.at("<s>")};
  for (const std::string& word : words_of(sentence, uncased_)) add_pieces(word, tokens);
  tokens.push_back(numbers_.at("</s>"));
  return tokens;
}

// Every piece but the first is marked with ##. If any part has no piece, the whole word is unknown.
void WordPiece::add_pieces(const std::string& word, std::vector<int64_t>& tokens) const {
  const size_t before = tokens.size();
  const bool too_long = std::ssize(code_points(word, false)) > kLongestWord;
  for (size_t begin = 0, end = 0; begin < word.size(); begin = end) {
    const auto piece = [&] { return (begin > 0 ? "##" : "") + word.substr(begin, end - begin); };
    end = too_long ? begin : word.size();
    while (end > begin && !numbers_.contains(piece())) --end;
    if (end == begin) {
      tokens.resize(before);
      tokens.push_back(numbers_.at("[UNK]"));
      return;
    }
    tokens.push_back(numbers_.at(piece()));
  }
}

}  // namespace fg
