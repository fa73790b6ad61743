#include "data/stores/standardizer.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "data/faults.h"
#include "engine/kernels.h"

namespace fg {
namespace {

struct Bounds {
  double low = INFINITY, high = -INFINITY;
  double width() const { return high - low; }
};

// Welford's running update, which a large mean does not spoil.
struct Moments {
  void add(double x, double times = 1) {
    count += times;
    const double offset = x - mean;
    mean += offset * (times / count);
    squares += times * offset * (x - mean);
  }
  double deviation() const { return std::sqrt(squares / count); }

  double count = 0, mean = 0, squares = 0;
};

// A fair sample of the different values of a column: those whose hashes are smallest. Each counts once,
// so neither the zeros of a sparse column nor a much repeated -9999 can crowd out the others.
class DistinctValues {
 public:
  void add(float x) {
    constexpr size_t kKept = 1024;
    const Entry entry{hash_of(x), x};
    if (entries_.size() == kKept && entry.first >= entries_.back().first) return;
    const auto place = std::ranges::lower_bound(entries_, entry);
    if (place != entries_.end() && *place == entry) return;
    entries_.insert(place, entry);
    if (entries_.size() > kKept) entries_.pop_back();
  }

  // Tukey's fences, set wide: a value is wild if it lies four times the width of the middle 98% beyond that.
  Bounds fences() const {
    auto values = transformed(entries_, [](const Entry& entry) { return double{entry.second}; });
    std::ranges::sort(values);
    if (values.size() < 3) return {-INFINITY, INFINITY};
    const size_t tail = (values.size() + 99) / 100;
    const Bounds middle{values[tail], values[values.size() - 1 - tail]};
    // The middle of three values has no width, so the step to its nearer neighbour stands in.
    const double width =
        values.size() > 3 ? middle.width() : std::min(values[1] - values[0], values[2] - values[1]);
    return {middle.low - 4 * width, middle.high + 4 * width};
  }

 private:
  using Entry = std::pair<uint32_t, float>;

  static uint32_t hash_of(float x) {
    const uint64_t bits = x == 0 ? 0 : std::bit_cast<uint32_t>(x);  // -0 is 0
    const uint64_t mixed = (bits + 1) * 0x9E3779B97F4A7C15;
    return (mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 32;
  }

  std::vector<Entry> entries_;
};

class ColumnFit {
 public:
  explicit ColumnFit(Bounds fences) : fences_(fences) {}

  // False if `x` is wild.
  bool add(double x) {
    if (x < fences_.low || x > fences_.high) {
      ++(x < fences_.low ? too_low_ : too_high_);
      return false;
    }
    tame_.add(x);
    range_ = {std::min(range_.low, x), std::max(range_.high, x)};
    return true;
  }

  // A little beyond all that is not wild. Zeros pad a video's start, and stay as they are if that is safe.
  Bounds limits() const {
    const double deviation = tame_.deviation();
    const Bounds limits{range_.low - 3 * deviation, range_.high + 3 * deviation};
    if (std::abs(tame_.mean) > kFarFromZero * deviation) return limits;
    return {std::min(limits.low, 0.0), std::max(limits.high, 0.0)};
  }

  Moments after_clipping() const {
    Moments all = tame_;
    all.add(limits().low, too_low_);
    all.add(limits().high, too_high_);
    return all;
  }

  bool is_constant() const { return range_.width() < 1e-15; }

  // A column that is nearly always 0 has a tiny deviation, which would blow its few other values up.
  double deviation() const {
    return is_constant() ? 1 : std::max(after_clipping().deviation(), range_.width() / 20);
  }

 private:
  Bounds fences_, range_;
  Moments tame_;
  double too_low_ = 0, too_high_ = 0;
};

// Calls visit(video, row, values) for each row that was stored, and is no stand-in.
template <class Visit>
void for_each_row(std::span<const Array> features, const Visit& visit) {
  std::vector<float> values(features[0].cols());
  for (size_t video = 0; video < features.size(); ++video) {
    for (int64_t row = 0; row < features[video].rows(); ++row) {
      if (features[video].look_back(row) != 0) continue;
      features[video].read_row(row, values.data());
      visit(video, row, values);
    }
  }
}

template <class Column, class Measure>
Tensor of_each(const std::vector<Column>& columns, const Measure& measure) {
  return from_values({std::ssize(columns)}, transformed(columns, measure));
}

}  // namespace

TensorMap Standardizer::tensors() const {
  TensorMap all = {
      {"feature_mean", mean}, {"feature_deviation", deviation}, {"feature_low", low}, {"feature_high", high}};
  std::erase_if(all, [](const auto& entry) { return !entry.second.defined(); });
  return all;
}

void Standardizer::clip(std::span<float> row) const {
  if (!low.defined()) return;
  const float *lows = low.data<float>(), *highs = high.data<float>();
#pragma omp simd
  for (size_t j = 0; j < row.size(); ++j) row[j] = std::min(std::max(row[j], lows[j]), highs[j]);
}

Tensor Standardizer::operator()(const Tensor& x) const {
  if (!defined()) return x;
  Tensor z = kernels::clone(x);
  const int64_t width = mean.numel();
  const float *means = mean.data<float>(), *deviations = deviation.data<float>();
  auto* rows = z.mutable_data<float>();
  for (float* row = rows; row < rows + z.numel(); row += width) {
    clip({row, row + width});
#pragma omp simd
    for (int64_t j = 0; j < width; ++j) row[j] = (row[j] - means[j]) / deviations[j];
  }
  return z;
}

Standardizer fit_standardizer(std::span<const Array> features, std::span<const Video> videos) {
  std::vector<DistinctValues> samples(features[0].cols());
  for_each_row(features, [&](size_t /*video*/, int64_t /*row*/, const std::vector<float>& values) {
    for (size_t j = 0; j < values.size(); ++j) samples[j].add(values[j]);
  });

  auto columns =
      transformed(samples, [](const DistinctValues& sample) { return ColumnFit(sample.fences()); });
  int64_t wild = 0;
  std::string first_wild;
  for_each_row(features, [&](size_t video, int64_t row, const std::vector<float>& values) {
    for (size_t j = 0; j < values.size(); ++j) {
      const bool is_wild = !columns[j].add(values[j]);
      if (is_wild) ++wild;
      if (!is_wild || wild > 1) continue;
      first_wild = text(values[j], " in ", in_quotes(videos[video].name), ", row ", row, ", column ", j);
    }
  });

  if (std::ranges::all_of(columns, &ColumnFit::is_constant)) {
    throw InputError(
        "the training features are constant: every row is the same, so there is nothing to learn. Check the "
        "videos, and extract them again.");
  }
  if (wild > 0) {
    warn("clipping ", counted(wild, "feature value"), " far outside the rest of a column; the first is ",
         first_wild);
  }
  return {of_each(columns, [](const ColumnFit& column) { return column.after_clipping().mean; }),
          of_each(columns, &ColumnFit::deviation),
          of_each(columns, [](const ColumnFit& column) { return column.limits().low; }),
          of_each(columns, [](const ColumnFit& column) { return column.limits().high; })};
}

double share_clipped(const Standardizer& standardizer, std::span<const Array> features) {
  if (!standardizer.low.defined()) return 0;
  const float *lows = standardizer.low.data<float>(), *highs = standardizer.high.data<float>();
  int64_t clipped = 0, all = 0;
  for_each_row(features, [&](size_t /*video*/, int64_t /*row*/, const std::vector<float>& values) {
    for (size_t j = 0; j < values.size(); ++j) clipped += values[j] < lows[j] || values[j] > highs[j] ? 1 : 0;
    all += std::ssize(values);
  });
  return static_cast<double>(clipped) / static_cast<double>(all);
}

Standardizer fit_plain_standardizer(std::span<const Array> features) {
  std::vector<Moments> columns(features[0].cols());
  for_each_row(features, [&](size_t /*video*/, int64_t /*row*/, const std::vector<float>& values) {
    for (size_t j = 0; j < values.size(); ++j) columns[j].add(values[j]);
  });
  std::vector<double> deviations = transformed(columns, &Moments::deviation);
  std::erase(deviations, 0);
  const double least = deviations.empty() ? 1 : median(deviations) / 10;
  const auto deviation = [&](const Moments& column) { return std::max(column.deviation(), least); };
  return {of_each(columns, &Moments::mean), of_each(columns, deviation)};
}

}  // namespace fg
