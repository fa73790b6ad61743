// The parts of read_labels: a reader for each format, and the rules that hold for all.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "data/labels/labels.h"

namespace fg {

// The lists of EPIC-Kitchens and of RULSTM, which also has EGTEA's: a folder of CSV files as published.
// `path` is such a folder, or any list in it.
bool is_epic_list(const Path& path);
Annotations read_epic_lists(const Path& path, const LabelOptions& options, Faults& faults);

// A label for each frame, as Breakfast, 50Salads and GTEA are published for MS-TCN:
//   groundTruth/<video>.txt    a label on each line
//   mapping.txt                lines of "<id> <label>"
//   splits/{train,test}.split<fold>.bundle, or splits/{train,test}.txt
// `path` is the data set's folder, or its groundTruth.
bool has_frame_labels(const Path& path);
Annotations read_frame_labels(const Path& path, const LabelOptions& options, Faults& faults);

// Which column of a spreadsheet is which.
struct Heading {
  size_t column;
  std::string text, unit;  // the unit that it names, such as "ms", or nothing
};

// In lower case, without spaces or punctuation.
std::string letters_of(const std::string& heading);

// Whether one of `parts`, which have a space between each two, stands anywhere in `name`.
bool mentions(const std::string& name, const std::string& parts);

// By role: video, start, end, label, and the others that headings.cpp lists.
using Roles = std::map<std::string, Heading>;
Roles find_roles(const std::vector<std::string>& cells, const LabelOptions& options);
size_t column_of(const Roles& roles, const std::string& role);  // past every row's end, if it has none
bool has_role(const Roles& roles, size_t column);

// Whether a heading would be taken for one of these roles, which have a space between each two.
bool may_be(const std::string& heading, const std::string& roles);

bool is_time(const std::string& role);

// Gives a time whose heading names no unit that of the start or the end, or else `options.time_unit`. A
// video's duration takes neither. Throws InputError if the setting contradicts a heading, or frames have no
// rate.
void settle_units(Roles& roles, const LabelOptions& options);

// Throws InputError if `options.columns` names an unknown role.
void require_known_roles(const LabelOptions& options);

// Times as spreadsheets write them. "1,200" is 1.2 in one file and 1200 in another, so all of a file's times
// are seen before any is read.
class TimeCells {
 public:
  explicit TimeCells(char separator) : separator_(separator) {}  // that between the file's cells

  // A `bound` is a segment's start or end.
  void observe(const std::string& cell, bool bound);

  struct Time {
    double number;
    std::string unit;
  };

  // The unit is the cell's own, as in "90 ms" or "1:23.5", or else its column's. Returns nothing if the cell
  // is no time, and throws InputError if the file does not show what its comma or point means.
  std::optional<Time> read(const std::string& cell, const std::string& unit) const;

 private:
  bool groups_thousands(const std::string& number, char mark, const std::string& unit) const;

  char separator_;
  std::map<char, std::string> decimal_, grouping_, unclear_;  // an example of each use of a mark
  double largest_plain_ = 0;                                  // of the bounds without a mark
  bool has_short_clock_ = false;                              // a time such as 23:55
};

// Gives each video one entry under its plain name, each class one spelling and each segment an id.
// Then leaves out repeated segments, and what `options` excludes.
void resolve(Annotations& annotations, const LabelOptions& options, Faults& faults);

// Gives each video one entry under its plain name. Throws InputError if two paths have one name.
Results resolved(const Results& results, const Path& file);

// Keeps the first of the detections of a video that have the same times, label and score.
Results without_repeats(Results results, const Path& file);

void warn_of_repeats(const std::vector<std::string>& repeats, const Path& file);

}  // namespace fg
