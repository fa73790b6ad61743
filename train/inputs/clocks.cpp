// One clock for all videos of a run, so that a row has the same time in train, eval, predict and stream.
#include <iomanip>

#include "train/inputs/rows.h"

namespace fg {
namespace {

constexpr double kDatabaseStep = 1.0 / 30;  // RULSTM's
constexpr size_t kVideosNamed = 100;

// The videos that state a duration.
class Durations {
 public:
  Durations(const RowRequest& request, const std::vector<Array>& features, const std::vector<Video>& videos)
      : request_(request), features_(features), is_database_(features[0].may_lack_rows()) {
    for (size_t i = 0; i < videos.size(); ++i) {
      if (!videos[i].duration) continue;
      places_.push_back(i);
      lengths_.push_back({static_cast<double>(features[i].rows()), *videos[i].duration});
    }
  }

  void settle(TrainingSettings& settings) const {
    if (lengths_.empty()) return settle_unaided(settings);
    const Clock found = implied(settings);
    if (settings.step_seconds == 0) settings.set("step_seconds", found.step, Source::data);
    if (!agrees(settings, found)) {
      if (request_.trained()) {
        throw InputError(request_.places.media(), ": the model was trained at ", settings.step_seconds,
                         " s a step, and these files imply ", found.step,
                         " s. Use data at its rate, or go on regardless with --set step_seconds=",
                         std::setprecision(9), found.step, ".");
      }
      settings.take_from("step_seconds", found.step, request_.places.media());
    }
    if (const Clock clock = fit_clock(lengths_, known(settings)); clock.delay != 0) {
      settings.derive("window_seconds", clock.window());
    }
  }

  // The places of the videos whose rows do not end with them.
  std::vector<size_t> misfits(const Clock& clock) const {
    const std::vector<bool> fits = fitting(lengths_, clock);
    std::vector<size_t> places;
    for (size_t i = 0; i < lengths_.size(); ++i) {
      const double gap = lengths_[i].seconds - clock.seconds_at(lengths_[i].rows);
      // The frames that were labelled and those that were extracted are often a few apart.
      if (fits[i] || (request_.counts_frames && std::abs(gap) <= 0.02 * lengths_[i].seconds)) continue;
      if (gap > 0 && request_.ahead > 0 && lacks_last_frames(i, gap)) continue;
      places.push_back(places_[i]);
    }
    return places;
  }

 private:
  void settle_unaided(TrainingSettings& settings) const {
    if (is_database_) settings.derive("step_seconds", kDatabaseStep);
    if (settings.step_seconds > 0) return;
    throw InputError(request_.places.media(),
                     ": the annotations give no durations. Say how long a row of features lasts, with --set "
                     "step_seconds=SECONDS.");
  }

  KnownClock known(const TrainingSettings& settings) const {
    KnownClock clock;
    if (settings.step_seconds > 0) clock.step = settings.step_seconds;
    const bool is_open = settings.source("window_seconds") == Source::preset && !request_.trained();
    if (!is_open || settings.stretch_rows || is_database_) clock.window = settings.window_seconds;
    return clock;
  }

  // What the durations say, whatever step_seconds is.
  Clock implied(const TrainingSettings& settings) const {
    if (settings.stretch_rows && !is_database_) return Clock::every(median_step(lengths_));
    const Clock found = fit_clock(lengths_, {{}, known(settings).window});
    if (!is_database_ || found.step < kDatabaseStep || is_whole_database(found.step)) return found;
    return Clock::every(settings.step_seconds > 0 ? settings.step_seconds : kDatabaseStep);
  }

  bool has_holes(size_t i) const { return first_missing_row(features_[places_[i]]).has_value(); }

  // Fewer frames than at 30 a second may be all of slower videos, or a selection.
  bool is_whole_database(double step) const {
    if (step < 1.01 * kDatabaseStep) return std::abs(step / kDatabaseStep - 1.001) < 1e-9;  // 29.97 a second
    size_t whole = 0;
    for (size_t i = 0; i < lengths_.size(); ++i) {
      whole += has_usual_frame_rate(lengths_[i]) && !has_holes(i) ? 1 : 0;
    }
    return 2 * whole > lengths_.size();
  }

  // If no other clock does better, the videos that do not fit are at fault.
  bool agrees(const TrainingSettings& settings, const Clock& found) const {
    if (found.step == settings.step_seconds) return true;
    if (settings.stretch_rows) return std::abs(found.step / settings.step_seconds - 1) <= 0.25;
    const size_t count = misfits(fit_clock(lengths_, known(settings))).size();
    const bool is_one_video = request_.trained() && lengths_.size() == 1;
    return 2 * count <= lengths_.size() || is_one_video || !misfits(found).empty();
  }

  // A database may hold only the frames that some samples need. Those that are read are checked one by one.
  bool lacks_last_frames(size_t i, double gap) const {
    if (!is_database_) return false;
    return gap < 0.01 * lengths_[i].seconds || !has_usual_frame_rate(lengths_[i]) || has_holes(i);
  }

  const RowRequest& request_;
  const std::vector<Array>& features_;
  bool is_database_;
  std::vector<size_t> places_;
  std::vector<Length> lengths_;
};

void report_misfits(const RowRequest& request, const std::vector<std::string>& misfits,
                    const TrainingSettings& settings) {
  if (misfits.empty()) return;
  const std::string fault =
      text(request.places.media(), ": at ", settings.step_seconds, " s a row, the rows of ",
           counted(std::ssize(misfits), "video"), " do not fit the duration: ");
  if (settings.stretch_rows) {
    return warn(fault, some_of(misfits), ". Each is read at its own rate (stretch_rows).");
  }
  throw InputError(
      fault, some_of(misfits, kVideosNamed), ".\n",
      request.counts_frames ? "Check label_rate, and that labels and features are of one video. " : "",
      "If features were cut short or made at another rate, extract them again. Or correct the durations, or "
      "leave those videos out with --set exclude_videos=A,B. If each video has a rate of its own, --set "
      "stretch_rows=true. If a row covers a clip longer than a step, --set window_seconds=SECONDS.");
}

// What a unit that is too large does, to a whole subset or to the rows of one video.
void require_labels_inside(const std::vector<const Video*>& subset, double ahead, const std::string& advice) {
  int64_t segments = 0, videos = 0, overrun_videos = 0;
  std::vector<std::string> outside, astray;
  double overrun = 0;
  for (const Video* video : subset) {
    const double duration = *video->duration;
    const size_t before = outside.size();
    double reach = 0;
    for (const Segment& segment : video->segments) {
      const double time =
          ahead > 0 ? segment.start - ahead - 2 * video->clock.step : (segment.start + segment.end) / 2;
      reach = std::max(reach, segment.end / duration);
      if (time <= duration && segment.end >= 0) continue;
      outside.push_back(
          text(in_quotes(video->name), " from ", segment.start, " to ", segment.end, " s of ", duration));
    }
    segments += std::ssize(video->segments);
    videos += 1;
    overrun = std::max(overrun, reach);
    const size_t here = outside.size() - before, all = video->segments.size();
    overrun_videos += here >= 2 ? 1 : 0;
    // THUMOS'14 has a video with 22 of 29 segments outside, which reach 4 times as far, and it must load.
    if ((here == all && all > 2) || (2 * here > all && reach > 10)) astray.push_back(outside.back());
  }
  // A rate that is a little off puts only the last segments outside, but does so in every video.
  const bool is_systematic = 2 * overrun_videos > videos && videos > 2 && 10 * std::ssize(outside) > segments;
  if (2 * std::ssize(outside) <= segments && !is_systematic) {
    if (astray.empty()) return;
    throw InputError("in subset ", in_quotes(subset[0]->subset), ", the labels of ",
                     counted(std::ssize(astray), "video"), " lie outside it, as in ", some_of(astray),
                     ". Check the unit of those times, and that they "
                     "count from the start of that video. Or leave it out with --set exclude_videos=A,B.");
  }
  throw InputError("in subset ", in_quotes(subset[0]->subset), ", ", outside.size(), " of ", segments,
                   " segments lie outside their videos, or start after their video ends: ", some_of(outside),
                   ". The labels reach ", std::setprecision(3), overrun, " times as far as the videos. ",
                   advice);
}

// What a unit that is too small does. Labels that only stop early have segments that outlast a row.
void require_labels_spread(const std::vector<const Video*>& subset, const TrainingSettings& settings,
                           const std::string& advice) {
  double reach = 0, longest = 0;
  for (const Video* video : subset) {
    if (!video->labelled_parts.empty() && video->labelled_parts.rbegin()->second > *video->duration / 10) {
      return;
    }
    for (const Segment& segment : video->segments) {
      reach = std::max(reach, segment.end / *video->duration);
      longest = std::max(longest, video->clock.rate * (segment.end - segment.start));
    }
  }
  // A unit that was meant for another file is wrong if the labels would also fit as seconds.
  const LabelOptions labels = label_options(settings);
  const double per_second = labels.time_unit == "ms"                 ? 1000
                            : labels.time_unit.starts_with("frames") ? labels.label_rate
                                                                     : 1;
  const bool fits_as_seconds =
      labels.inherited.contains("time_unit") && per_second > 3 && reach * per_second < 1.1;
  const bool is_squeezed = fits_as_seconds || (reach < 0.02 && longest > 0 && longest < 1);
  if (!is_squeezed) return;
  throw InputError("in subset ", in_quotes(subset[0]->subset), ", all labels lie in the first ",
                   std::setprecision(2), 100 * reach, "% of their videos. ", advice);
}

}  // namespace

std::optional<int64_t> first_missing_row(const Array& features) {
  for (int64_t row = 0; row < features.rows() && features.may_lack_rows(); ++row) {
    if (features.look_back(row) < 0) return row;
  }
  return {};
}

void set_clocks(const RowRequest& request, const std::vector<Array>& features, std::vector<Video>& videos,
                TrainingSettings& settings) {
  const Durations durations(request, features, videos);
  durations.settle(settings);
  const Clock clock = settings.clock();
  const auto end_of = [&](size_t i) { return clock.seconds_at(static_cast<double>(features[i].rows())); };

  const std::vector<size_t> misfits = durations.misfits(clock);
  std::vector<std::string> names;
  for (const size_t i : misfits) {
    names.push_back(text(in_quotes(videos[i].name), " (", features[i].rows(), " rows last ", end_of(i),
                         " s, not ", *videos[i].duration, ")"));
  }
  report_misfits(request, names, settings);

  for (size_t i = 0; i < videos.size(); ++i) {
    Video& video = videos[i];
    const bool fits = !std::ranges::binary_search(misfits, i);
    if (!video.duration || (request.counts_frames && fits)) video.duration = end_of(i);
    const bool stretches = settings.stretch_rows && !(features[i].may_lack_rows() && fits);
    video.clock =
        stretches ? Clock::stretched(features[i].rows(), *video.duration, settings.window_seconds) : clock;
  }
}

void require_labels_in_time(const std::vector<Video>& videos, const TrainingSettings& settings,
                            double ahead) {
  const LabelOptions labels = label_options(settings);
  const std::string advice =
      text("Check the unit of their times, which is read as time_unit=", labels.time_unit,
           labels.inherited.contains("time_unit") && labels.time_unit != "auto" ? ", as in training" : "",
           ". --set time_unit=s, ms or min, or frames_from_0 with label_rate=FPS. Durations and step_seconds "
           "are seconds.");
  std::map<std::string, std::vector<const Video*>> subsets;
  for (const Video& video : videos) {
    if (video.duration && !video.segments.empty()) subsets[video.subset].push_back(&video);
  }
  Faults faults;
  for (const auto& subset : subsets) {
    faults.attempt([&] { require_labels_inside(subset.second, ahead, advice); });
    faults.attempt([&] { require_labels_spread(subset.second, settings, advice); });
  }
  faults.throw_if_any();
}

}  // namespace fg
