// Times as spreadsheets write them. "1,200" is 1.2 in one file and 1200 in another, so all of a file's times
// are seen before any is read.
#pragma once

#include <map>
#include <optional>
#include <string>

namespace fg {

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
};

}  // namespace fg
