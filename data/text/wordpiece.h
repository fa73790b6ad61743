// BERT's tokenizer: words and punctuation marks, each cut into the longest pieces that the vocabulary has.
#pragma once

#include <unordered_map>
#include <vector>

#include "data/files.h"

namespace fg {

class WordPiece {
 public:
  // `vocabulary` is a vocab.txt, with a piece on each line, or a tokenizer.json.
  // An uncased model sees its text in lower case and without accents.
  WordPiece(const Path& vocabulary, bool uncased);

  std::vector<int64_t> operator()(const std::string& sentence) const;  // between <s> and </s>
  int64_t size() const { return size_; }

 private:
  void read_tokenizer_json(const Path& file);
  void add_pieces(const std::string& word, std::vector<int64_t>& tokens) const;

  std::unordered_map<std::string, int64_t> numbers_;
  int64_t size_ = 0;
  bool uncased_;
};

}  // namespace fg
