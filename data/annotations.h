// Labelled intervals of videos, as the file gives them: unsorted, overlapping, perhaps past the end.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/files.h"

namespace fg {

struct Segment {
  double start, end;  // seconds
  std::string label;  // empty in a challenge's test list
  std::string id = {};
};

struct ActionClass {
  bool operator==(const ActionClass& other) const {
    return name == other.name && verb == other.verb && noun == other.noun;
  }

  std::string name;
  std::string words;  // what a language model reads
  int64_t verb = -1, noun = -1;
};

// The place of a label in a table of classes, or -1 for the empty label.
class ClassNumbers {
 public:
  explicit ClassNumbers(const std::vector<ActionClass>& table);
  int64_t operator[](const std::string& label) const { return label.empty() ? -1 : numbers_.at(label); }

 private:
  std::map<std::string, int64_t> numbers_;
};

struct Video {
  std::string name, subset;
  std::optional<double> duration;
  std::vector<Segment> segments;
};

struct Annotations {
  // The labels of all subsets, in byte order. A class's number is its place here.
  std::vector<std::string> classes() const;

  // Letter case is ignored, and train/training, val/valid/validation and test/testing are equal. Failing
  // that, `name` may be a part of one subset's name. Throws InputError if no video is in it.
  std::vector<Video> subset(const std::string& name) const;

  Path path;
  std::vector<Video> videos;

  // For anticipation: the classes in their order, and what the benchmarks score apart.
  std::vector<ActionClass> table = {};
  std::map<std::string, std::set<std::string>> groups = {};  // ids: unseen, tail_verb, tail_noun, tail_action
  std::set<int64_t> many_shot_verbs = {}, many_shot_nouns = {};
};

// Throws InputError if the videos have a label that a trained model's `classes` lack.
void require_known_labels(const std::vector<Video>& videos, const std::vector<std::string>& classes,
                          const Path& file);

bool has_labels(const std::vector<Video>& videos);

// Throws InputError unless they have.
void require_segments(const std::vector<Video>& subset, const Path& file);

}  // namespace fg
