// Labelled intervals of videos, as the file gives them: unsorted, overlapping, perhaps past the end.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/files.h"
#include "data/labels/clock.h"
#include "data/lists.h"

namespace fg {

inline constexpr double kMaxSeconds = 1e9;
inline constexpr int64_t kMaxClasses = 65536;

struct Segment {
  double start, end;  // seconds
  std::string label;  // empty in a challenge's test list
  std::string id = {};
};

struct Detection : Segment {
  double score;
  std::optional<double> gentime;  // when it was reported
};

// By video, in the order of the file.
using Results = std::vector<std::pair<std::string, std::vector<Detection>>>;

struct ActionClass {
  bool operator==(const ActionClass& other) const;  // in any spelling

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
  bool is_labelled(double time) const;
  bool is_labelled(const Segment& segment) const { return is_labelled((segment.start + segment.end) / 2); }

  std::string name, subset;
  std::optional<double> duration;
  std::vector<Segment> segments;
  std::string group = {};                                   // such as the person filmed
  std::set<std::pair<double, double>> labelled_parts = {};  // if none, all of it was labelled
  Clock clock = {};                                         // of its rows, once they are open
  bool is_mirrored = false;  // a copy for training, which is read with left and right swapped
  std::string media = {};    // its file, if the labels name one
};

// Of videos or of classes.
template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& items) {
  return transformed(items, &Named::name);
}

// Numbers the groups in the order of their names. A video with no group is one of its own.
struct Groups {
  explicit Groups(const std::vector<Video>& videos);
  std::vector<int64_t> of_video;
  int64_t count;
};

struct Annotations {
  // The labels of all subsets, in byte order. A class's number is its place here.
  std::vector<std::string> classes() const;

  // Letter case is ignored, and train/training, val/valid/validation and test/testing are equal. Failing
  // that, `name` may be a part of one subset's name. Throws InputError if no video is in it.
  std::vector<Video> subset(const std::string& name) const;

  Path path;
  std::vector<Video> videos;

  bool counts_frames = false;  // so its durations must fit the features

  // For anticipation: the classes in their order, and what the benchmarks score apart.
  std::vector<ActionClass> table = {};
  std::map<std::string, std::set<std::string>> groups = {};  // ids: unseen, tail_verb, tail_noun, tail_action
  std::set<int64_t> many_shot_verbs = {}, many_shot_nouns = {};

  // As EPIC's and RULSTM's lists do: each row is a sample with an id of its own, even if it repeats another,
  // and a video may have samples in two subsets.
  bool lists_samples = false;
  std::vector<std::string> excluded = {};  // the videos that exclude_videos left out
};

// Throws InputError if the videos have a label that a trained model's `classes` lack.
void require_known_labels(const std::vector<Video>& videos, const std::vector<std::string>& classes,
                          const Path& file);

// Of segments that are empty, or outside their video. They are scored all the same.
void warn_of_odd_segments(const std::vector<Video>& videos);

// Equal for "Train" and "training".
std::string subset_key(const std::string& subset);
bool same_subset(const std::string& a, const std::string& b);

bool has_labels(const std::vector<Video>& videos);

// Throws InputError unless they have.
void require_segments(const std::vector<Video>& subset, const Path& file);

}  // namespace fg
