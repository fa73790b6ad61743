// Times as spreadsheets write them.
#include <algorithm>

#include "data/labels/formats.h"
#include "data/parse.h"

namespace fg {
namespace {

char other_mark(char mark) { return mark == '.' ? ',' : '.'; }

// Whether each `mark` has a digit before it, and exactly three after.
bool stands_between_thousands(const std::string& number, char mark) {
  for (size_t at = number.find(mark); at != std::string::npos; at = number.find(mark, at + 1)) {
    const size_t end = std::min(number.find_first_not_of("0123456789", at + 1), number.size());
    if (at == 0 || std::isdigit(static_cast<unsigned char>(number[at - 1])) == 0 || end != at + 4) {
      return false;
    }
  }
  return true;
}

// One cell, taken apart.
struct WrittenTime {
  explicit WrittenTime(const std::string& cell) : number(name_key(cell)) {  // any space is then a plain one
    for (const std::string suffix : {"ms", "s"}) {
      if (!unit.empty() || !number.ends_with(suffix)) continue;
      number = trimmed(number.substr(0, number.size() - suffix.size()));
      unit = suffix;
    }
    if (number.find(':') != std::string::npos) unit = "s";
    for (const char mark : {' ', '\''}) {
      if (stands_between_thousands(number, mark)) std::erase(number, mark);
    }

    const size_t last = number.find_last_of(".,");
    if (last == std::string::npos) return;
    const char mark = number[last];
    const size_t first_digit = number.find_first_not_of("+-");
    if (number.find(other_mark(mark)) != std::string::npos) {
      grouping = other_mark(mark);
      decimal = mark;
    } else if (number.find(mark) != last) {
      grouping = mark;
    } else if (stands_between_thousands(number, mark) && last <= first_digit + 3 &&
               number[first_digit] != '0') {
      unclear = mark;
    } else {
      decimal = mark;
    }
  }

  std::string number, unit;
  char decimal = 0, grouping = 0, unclear = 0;  // the mark that it uses in each way, if any
};

}  // namespace

void TimeCells::observe(const std::string& cell, bool bound) {
  const WrittenTime time(cell);
  if (time.grouping != 0 && !stands_between_thousands(time.number, time.grouping)) return;
  has_short_clock_ = has_short_clock_ || std::ranges::count(time.number, ':') == 1;
  if (time.decimal != 0) decimal_.emplace(time.decimal, cell);
  if (time.grouping != 0) grouping_.emplace(time.grouping, cell);
  if (time.unclear != 0) unclear_.emplace(time.unclear, cell);
  if (bound && time.number.find_first_of(".,") == std::string::npos) {
    largest_plain_ = std::max(largest_plain_, parse_number(time.number).value_or(0));
  }
}

std::optional<TimeCells::Time> TimeCells::read(const std::string& cell, const std::string& unit) const {
  WrittenTime time(cell);
  if (time.unit.empty()) time.unit = unit;
  if (time.unclear != 0 && groups_thousands(cell, time.unclear, time.unit)) time.grouping = time.unclear;
  if (time.grouping != 0) {
    if (!stands_between_thousands(time.number, time.grouping)) return {};
    std::erase(time.number, time.grouping);
  }
  std::ranges::replace(time.number, ',', '.');
  std::optional<double> number = parse_seconds(time.number);

  // Excel takes a typed 24:10 for hours and minutes, and from 24:00 on saves it as 24:10:00.
  const bool has_zero_seconds = std::ranges::count(time.number, ':') == 2 && time.number.ends_with(":00");
  if (has_short_clock_ && has_zero_seconds && number >= 24 * 3600) *number /= 60;
  return number ? std::optional(Time{*number, time.unit}) : std::nullopt;
}

bool TimeCells::groups_thousands(const std::string& number, char mark, const std::string& unit) const {
  const char other = other_mark(mark);
  const bool is_decimal = decimal_.contains(mark), is_whole = unit == "ms" || unit.starts_with("frames");
  if (!is_decimal && grouping_.contains(mark)) return true;
  if (!is_decimal && is_whole && (mark == ',' || separator_ != ',')) return true;

  const auto refuse = [&](const std::string& reason) {
    throw InputError(in_quotes(number), " may be thousands or a decimal", reason,
                     ". Use one decimal mark, best a point, and none for thousands.");
  };
  if (grouping_.contains(mark)) refuse(", since the file also has " + in_quotes(grouping_.at(mark)));
  if (decimal_.contains(other) && !grouping_.contains(other)) {
    refuse(", since the file also has " + in_quotes(decimal_.at(other)));
  }
  if (is_decimal || (mark == '.' && separator_ != ';')) return false;

  // Three decimals are written for every number, so there are no whole ones beside them.
  if (separator_ == ';' && largest_plain_ == 0 && !unclear_.contains(other)) return false;
  if (separator_ == ';' || largest_plain_ < 100) refuse(", and no other time in the file shows which");
  return true;
}

}  // namespace fg
