// A model that standardises its features knows the limits of each column. Features in other units would be
// clipped to those limits, or shrink to nothing between them, and the model would still give an answer.
#include <algorithm>
#include <cmath>

#include "data/faults.h"
#include "data/stores/standardizer.h"

namespace fg {
namespace {

constexpr const char* kUnitsAdvice =
    " Give features in the units of the training videos, made and scaled in the same way.";

void require_reach(double reach, double least, const std::string& place) {
  if (reach == 0 || reach >= least) return;
  throw InputError(place, ": the features are in other units than the model is trained on. All are at least ",
                   std::floor(1 / reach), " times smaller than its limits.", kUnitsAdvice);
}

}  // namespace

UnitCheck::UnitCheck(const Standardizer& trained) {
  if (!trained.low.defined()) return;
  const std::vector<double> lows = trained.low.values(), highs = trained.high.values();
  for (size_t j = 0; j < lows.size(); ++j) columns_.push_back({lows[j], highs[j]});
}

// 0 if x is as in training, and otherwise how many times too large or too small it is, at least 1.
double UnitCheck::Column::excess_of(double x) const {
  if (low == high || (x >= low && x <= high)) return 0;
  const double limit = std::max(std::abs(low), std::abs(high));
  if (low <= 0 && high >= 0) return std::max(std::abs(x) / limit, 1.0);

  // A column far from 0, such as a Unix time or a temperature, may drift without changing its unit.
  const double nearest = std::min(std::abs(low), std::abs(high));
  const double excess = std::max(std::abs(x) / limit, nearest / std::abs(x));
  return excess > 2 ? excess : 0;
}

// Zeros and repeats do not count, so neither sparse features nor a tracker's long run of -9999 decide.
void UnitCheck::add(std::span<const float> row) {
  constexpr double kFarExcess = 10;
  for (size_t j = 0; j < columns_.size(); ++j) {
    Column& column = columns_[j];
    const double x = row[j];
    if (x == 0 || x == column.last) continue;
    column.last = x;
    column.largest = std::max(column.largest, std::abs(x));
    ++column.changes;
    const double excess = column.excess_of(x);
    if (excess == 0) continue;
    ++column.outside;
    if (excess > kFarExcess) ++column.far_outside;
    column.example = x;
  }
}

void UnitCheck::add(const Array& rows) {
  constexpr int64_t kDatabaseRows = 1024;  // a database is too large to read whole
  if (columns_.empty()) return;
  const int64_t stride = rows.may_lack_rows() ? 1 + rows.rows() / kDatabaseRows : 1;
  for (int64_t row = 0; row < rows.rows(); row += stride) add(rows.row(row));
}

// A few columns may leave their limits in any new video, so it takes many, or some that are far out.
void UnitCheck::require_within_limits(const std::string& place) const {
  constexpr int64_t kLeastChanges = 8;
  std::vector<size_t> outside;
  size_t varying = 0, far_outside = 0;
  for (size_t j = 0; j < columns_.size(); ++j) {
    const Column& column = columns_[j];
    if (column.low < column.high) ++varying;
    if (column.changes < kLeastChanges) continue;
    if (2 * column.outside > column.changes) outside.push_back(j);
    if (2 * column.far_outside > column.changes) ++far_outside;
  }
  if (outside.empty()) return;
  const bool are_many = outside.size() == varying || (outside.size() > 1 && 3 * outside.size() >= varying);
  if (!are_many && 16 * far_outside < varying) return;

  const Column& first = columns_[outside[0]];
  throw InputError(place, ": the features are in other units than the model is trained on. In ",
                   outside.size(), " of ", counted(std::ssize(columns_), "column"),
                   ", most values would be clipped: column ", outside[0], " has ", first.example,
                   ", and its limits are ", first.low, " and ", first.high, '.', kUnitsAdvice);
}

double UnitCheck::reach() const {
  double reach = 0;
  for (const Column& column : columns_) {
    if (column.low == column.high || column.low > 0 || column.high < 0) continue;
    reach = std::max(reach, column.largest / std::max(-column.low, column.high));
  }
  return reach;
}

void UnitCheck::require_same_units(const std::string& place) const {
  constexpr double kLeastReach = 1.0 / 100;
  require_within_limits(place);
  require_reach(reach(), kLeastReach, place);
}

// One video may be quiet, but a whole subset has actions like those of the training videos.
void require_trained_units(const Standardizer& trained, std::span<const Array> features,
                           std::span<const Video> videos) {
  constexpr double kLeastReach = 1.0 / 20;
  Faults faults;
  double reach = 0;
  for (size_t i = 0; i < features.size(); ++i) {
    UnitCheck check(trained);
    check.add(features[i]);
    faults.attempt([&] { check.require_same_units(in_quotes(videos[i].name)); });
    reach = std::max(reach, check.reach());
  }
  faults.throw_if_any();
  if (!videos.empty()) require_reach(reach, kLeastReach, "the subset " + in_quotes(videos[0].subset));
}

}  // namespace fg
