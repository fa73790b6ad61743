#include "data/labels/clock.h"

#include <set>

#include "data/lists.h"

namespace fg {
namespace {

constexpr double kFewRows = 4;
constexpr double kExact = 0.01;       // of a row: durations are written to a few decimals
constexpr double kLongestWindow = 8;  // seconds

// The simplest first.
constexpr double kFrameRates[] = {1,  2,  3,  4,  5,  6,  8,  10,           12,           15,
                                  20, 25, 30, 24, 48, 50, 60, 30e3 / 1001., 24e3 / 1001., 60e3 / 1001.};

// The rows that each video lacks, to reach its duration.
std::vector<double> gaps_of(const std::vector<Length>& videos, const Clock& clock) {
  return transformed(videos, [&](const Length& video) { return clock.steps_at(video.seconds) - video.rows; });
}

bool is_exact_for_most(const std::vector<Length>& videos, const Clock& clock) {
  const auto is_exact = [](double gap) { return std::abs(gap) < kExact; };
  return 2 * std::ranges::count_if(gaps_of(videos, clock), is_exact) > std::ssize(videos);
}

// An extractor may drop or pad a few rows, and a file's sound may outlast its picture a little.
double allowed_seconds(const Length& video, double step) {
  return std::max(kFewRows * step, std::min(0.5, 0.02 * video.seconds));
}

int64_t count_lengths(const std::vector<Length>& videos) {
  std::set<double> lengths;
  for (const Length& video : videos) lengths.insert(video.rows);
  return std::ssize(lengths);
}

// A real step is a whole number of frames. One that is within `error` of the estimate is the better guess,
// and keeps its time in videos longer than those at hand.
std::optional<double> in_whole_frames(double step, double error) {
  for (const double rate : kFrameRates) {
    const double whole = std::round(step * rate) / rate;
    if (whole > 0 && std::abs(whole - step) <= error) return whole;
  }
  return {};
}

// seconds = step rows + intercept, by least squares. Returns the step if the intercept is surely more than
// the half row that rounding leaves on average.
std::optional<double> step_beside_window(const std::vector<Length>& videos) {
  const int64_t lengths = count_lengths(videos);
  if (lengths < 2 || videos.size() < 3) return {};
  const auto count = static_cast<double>(videos.size());
  Length mean{0, 0};
  for (const Length& video : videos) {
    mean.rows += video.rows / count;
    mean.seconds += video.seconds / count;
  }
  double squares = 0, products = 0;
  for (const Length& video : videos) {
    squares += std::pow(video.rows - mean.rows, 2);
    products += (video.rows - mean.rows) * (video.seconds - mean.seconds);
  }
  const double step = products / squares;
  const double intercept = mean.seconds - step * mean.rows;

  double variance = 0;
  for (const Length& video : videos) {
    variance += std::pow(video.seconds - step * video.rows - intercept, 2) / (count - 2);
  }
  const double step_error = std::sqrt(variance / squares);
  const double intercept_error = std::sqrt(variance / count + std::pow(mean.rows * step_error, 2));
  const double t = 2.5 + 12 / std::pow(count - 2, 2);  // about Student's t at 98%
  if (step <= 0 || intercept - t * intercept_error < 0.5 * step) return {};
  const std::optional<double> whole = in_whole_frames(step, 3 * step_error + 1e-9 * step);
  return lengths > 2 ? whole.value_or(step) : whole;  // two rates, too, lie on one line
}

// seconds = step rows, where `window` is known.
double step_alone(std::vector<Length> videos, double window) {
  for (Length& video : videos) {
    if (window > 0 && video.rows > 1 && video.seconds > window) {
      video = {video.rows - 1, video.seconds - window};
    }
  }
  const double longest = std::ranges::max(videos, {}, &Length::rows).rows;
  const double usual = median_step(videos);
  if (is_exact_for_most(videos, Clock::every(usual))) {
    return in_whole_frames(usual, kExact * usual / longest).value_or(usual);
  }
  double squares = 0, products = 0;
  for (const Length& video : videos) {
    squares += video.rows * video.rows;
    products += video.rows * video.seconds;
  }
  const double step = products / squares;
  return in_whole_frames(step, step / longest).value_or(step);
}

// Rounding leaves less than a row. If all videos lack more, and about as much, the rows cover longer clips.
// Returns 0 if they do not.
double window_at(const std::vector<Length>& videos, double step) {
  const std::vector<double> gaps = gaps_of(videos, Clock::every(step));
  const double low = percentile(gaps, 10), high = percentile(gaps, 90);
  if (median(gaps) < 1 - kExact || low < 0.5 || high - low > 2 * low) return 0;

  // A wrong step leaves gaps too. Then another step leaves none.
  const double other = median_step(videos);
  const auto is_whole = [](double x) { return std::abs(x - std::round(x)) < 1e-4 * x; };
  const bool is_telling = 2 * count_lengths(videos) > std::ssize(videos) + 2;
  if (is_exact_for_most(videos, Clock::every(other)) &&
      (is_telling || is_whole(other) || is_whole(1 / other))) {
    return 0;
  }

  const bool has_whole_rows = high - low > kExact && std::abs(low - std::round(low)) < 0.3;
  const double window = step * (1 + (has_whole_rows ? std::round(low) : low));
  return window <= kLongestWindow ? window : 0;
}

Clock clock_of_all(const std::vector<Length>& videos, const KnownClock& known) {
  if (known.window) {
    return Clock::every(known.step ? *known.step : step_alone(videos, *known.window), *known.window);
  }
  if (known.step) return Clock::every(*known.step, window_at(videos, *known.step));
  const std::optional<double> step = step_beside_window(videos);
  const double window = step ? window_at(videos, *step) : 0;
  return window > 0 ? Clock::every(*step, window) : Clock::every(step_alone(videos, 0));
}

}  // namespace

// The oddest videos are left out, a few at a time, until one clock fits the rest.
Clock fit_clock(std::vector<Length> videos, const KnownClock& known) {
  const double usual = median_step(videos);
  std::ranges::stable_sort(videos, {},
                           [&](const Length& video) { return std::abs(video.seconds / video.rows - usual); });
  for (const size_t half = (videos.size() + 1) / 2;; videos.resize(videos.size() * 9 / 10)) {
    const Clock clock = clock_of_all(videos, known);
    if (videos.size() <= half || std::ranges::count(fitting(videos, clock), false) == 0) return clock;
  }
}

std::vector<bool> fitting(const std::vector<Length>& videos, const Clock& clock) {
  const auto is_whole = [](double x) { return x == std::floor(x); };
  const bool rounded =
      std::ranges::all_of(videos, is_whole, &Length::seconds) && !is_exact_for_most(videos, clock);
  std::vector<bool> fits;
  for (const Length& video : videos) {
    const double gap = std::abs(video.seconds - clock.seconds_at(video.rows));
    const double allowed = std::max(allowed_seconds(video, clock.step), rounded ? 1 + clock.step : 0);
    fits.push_back(gap <= allowed + kExact * clock.step);
  }
  return fits;
}

double median_step(const std::vector<Length>& videos) {
  return median(transformed(videos, [](const Length& video) { return video.seconds / video.rows; }));
}

bool has_usual_frame_rate(const Length& video) {
  return std::ranges::any_of(kFrameRates, [&](double rate) {
    return std::abs(video.seconds - video.rows / rate) <= std::min(allowed_seconds(video, 1 / rate), 0.5);
  });
}

}  // namespace fg
