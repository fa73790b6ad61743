// The order of a folder's frames, from the numbers in their names.
#include <algorithm>
#include <cmath>

#include "data/faults.h"
#include "data/parse.h"
#include "data/video/recording.h"

namespace fg {
namespace {

constexpr const char* kDigits = "0123456789";

// One way to read a time from a name without its extension. It gives -1 if the name has none.
using TimeInName = std::function<double(const std::string& stem)>;

std::vector<std::string> runs_of(std::string_view letters, std::string stem) {
  std::ranges::replace_if(
      stem, [&](char letter) { return letters.find(letter) == std::string::npos; }, ' ');
  return split_words(stem);
}

// From 0 at the front, or from -1 at the back.
double number_of_rank(const std::vector<std::string>& runs, int64_t rank) {
  if (rank < 0) rank += std::ssize(runs);
  return rank >= 0 && rank < std::ssize(runs) ? parse_number(runs[rank]).value_or(-1) : -1;
}

// The last digits of the name are hhmmss, and then `places` of a fraction.
double time_of_day(const std::string& stem, size_t places) {
  std::string digits;
  for (const std::string& run : runs_of(kDigits, stem)) digits += run;
  if (digits.size() < 6 + places) return -1;
  const std::string time = digits.substr(digits.size() - 6 - places);
  const double hours = std::stod(time.substr(0, 2)), minutes = std::stod(time.substr(2, 2));
  const double seconds = std::stod(time.substr(4)) / std::pow(10, places);
  return hours < 24 && minutes < 60 && seconds < 60 ? 3600 * hours + 60 * minutes + seconds : -1;
}

// The likeliest first.
std::vector<TimeInName> ways_to_read(const std::string& example) {
  std::vector<TimeInName> ways;
  ways.emplace_back([](const std::string& stem) {
    const std::vector<std::string> decimals = runs_of("0123456789.", stem);
    return decimals.size() == 1 ? number_of_rank(decimals, 0) : -1;
  });
  for (int64_t rank = 0; rank < std::ssize(runs_of(kDigits, example)); ++rank) {
    ways.emplace_back([=](const std::string& stem) { return number_of_rank(runs_of(kDigits, stem), rank); });
  }
  ways.emplace_back([](const std::string& stem) { return number_of_rank(runs_of(kDigits, stem), -1); });
  for (const size_t places : {0, 3, 6}) {
    ways.emplace_back([=](const std::string& stem) { return time_of_day(stem, places); });
  }
  return ways;
}

using TimedNames = std::vector<std::pair<double, std::string>>;

// The frames that do not follow the one before at the usual distance. Rounded or measured times differ a
// little, and a missing frame doubles the distance.
std::vector<size_t> uneven_places(const TimedNames& frames) {
  constexpr double kLeeway = 1.75;
  std::vector<double> gaps;
  for (size_t i = 1; i < frames.size(); ++i) gaps.push_back(frames[i].first - frames[i - 1].first);
  std::vector<double> sorted = gaps;
  std::ranges::sort(sorted);
  const double usual = sorted[(sorted.size() - 1) / 2];
  std::vector<size_t> places;
  for (size_t i = 0; i < gaps.size(); ++i) {
    const bool is_even = frames[i].first >= 0 && gaps[i] < kLeeway * usual && gaps[i] > usual / kLeeway;
    if (!is_even) places.push_back(i + 1);
  }
  return places;
}

}  // namespace

std::vector<std::string> in_order_of_time(const std::vector<std::string>& names, const std::string& folder) {
  const auto has_digits = [](const std::string& name) {
    return name.find_first_of(kDigits) != std::string::npos;
  };
  if (names.size() < 2 || std::ranges::none_of(names, has_digits)) return names;

  size_t fewest_faults = SIZE_MAX;
  std::string fault;  // the first, in the reading that has the fewest
  for (const TimeInName& time_in : ways_to_read(names[names.size() / 2])) {
    TimedNames frames;
    for (const std::string& name : names) frames.emplace_back(time_in(Path(name).stem()), name);
    std::ranges::sort(frames);
    const std::vector<size_t> uneven = uneven_places(frames);
    if (uneven.empty()) return transformed(frames, &TimedNames::value_type::second);
    if (uneven.size() >= fewest_faults) continue;
    fewest_faults = uneven.size();
    fault = text(in_quotes(frames[uneven[0]].second), " follows ", in_quotes(frames[uneven[0] - 1].second));
  }
  throw InputError(folder, ": ", fault,
                   ". Frames must be numbered evenly, with none missing and none twice. ",
                   "Restore what is missing, move other images out, or number the frames anew.");
}

}  // namespace fg
