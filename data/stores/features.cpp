#include "data/stores/features.h"

#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/feature_index.h"

namespace fg {
namespace {

// The commonest total of the streams' sizes on this axis, and how many videos have it.
std::pair<int64_t, size_t> commonest_size(const std::vector<Streams>& all, int axis) {
  std::map<int64_t, size_t> counts;
  for (const Streams& streams : all) {
    int64_t total = 0;
    for (const Array& part : streams.parts) total += part.shape()[axis];
    ++counts[total];
  }
  return commonest(counts);
}

// How far this axis is from growing in step with the durations: the mean of |log(rate / median rate)|.
double misfit_to_durations(const std::vector<Streams>& all, const std::vector<Video>& videos, int axis) {
  std::vector<double> log_rates;
  for (size_t i = 0; i < all.size(); ++i) {
    log_rates.push_back(
        std::log(static_cast<double>(all[i].parts[0].shape()[axis]) / videos[i].duration.value()));
  }
  const double usual = median(log_rates);
  double total = 0;
  for (const double log_rate : log_rates) total += std::abs(log_rate - usual);
  return total / static_cast<double>(log_rates.size());
}

// If only the second axis differs between files, it may be time, or a few files may be of another width.
// Files that all have one shape could lie either way, and are taken as [steps, width].
bool width_comes_first(const std::vector<Streams>& all, const std::vector<Video>& videos,
                       int64_t expected_width) {
  const auto [rows, with_those_rows] = commonest_size(all, 0);
  const auto [cols, with_those_cols] = commonest_size(all, 1);
  if (all[0].parts[0].may_lack_rows()) return false;
  if (rows == expected_width || cols == expected_width) return cols != expected_width;
  if (with_those_rows <= with_those_cols) return false;

  const bool has_durations =
      std::ranges::all_of(videos, [](const Video& video) { return video.duration > 0; });
  if (has_durations && misfit_to_durations(all, videos, 1) < misfit_to_durations(all, videos, 0)) return true;
  std::set<int64_t> sizes;
  for (const Streams& streams : all) sizes.insert(streams.parts[0].cols());
  const bool mostly_differ = 2 * with_those_cols <= all.size();
  return mostly_differ && (sizes.size() > 2 || (all.size() == 2 && !has_durations));
}

// Flow is made from pairs of frames, so it may be a step shorter.
Array joined(const Streams& streams, std::vector<std::string>& trimmed) {
  if (streams.parts.size() == 1) return streams.parts[0];
  const Array &rgb = streams.parts[0], &flow = streams.parts[1];
  if (std::abs(rgb.rows() - flow.rows()) > 1) {
    throw InputError(streams.place, " has ", rgb.rows(), " steps of rgb and ", flow.rows(),
                     " of flow. Extract this video again.");
  }
  if (rgb.rows() != flow.rows()) trimmed.push_back(streams.place);
  return {std::min(rgb.rows(), flow.rows()), rgb.cols() + flow.cols(), [rgb, flow](int64_t row, float* to) {
            rgb.read_row(row, to);
            flow.read_row(row, to + rgb.cols());
          }};
}

// A model that is as wide as the files was trained with their counters, and keeps them.
void leave_out_counters(std::vector<Array>& arrays, const Path& path, int64_t expected_width) {
  constexpr int64_t kLeastRises = 24;  // fewer may be chance
  const int64_t width = arrays[0].cols();
  if (width == expected_width || arrays[0].may_lack_rows()) return;
  int64_t rises = 0;
  for (const Array& array : arrays) rises += array.rows() - 1;
  const std::vector<int64_t> counters = counting_columns(arrays);
  const int64_t rest = width - std::ssize(counters);
  if (counters.empty() || rest == 0 || rises == 0) return;
  if (expected_width > 0 ? rest != expected_width : rises < kLeastRises) return;

  const auto numbers = transformed(counters, text<int64_t>);
  warn(path, ": leaving out column ", some_of(numbers),
       " (counted from 0), which rises evenly, as frame numbers and times do");
  for (Array& array : arrays) array = without_columns(array, counters);
}

// `videos` are those of `all`. Throws all `faults`.
std::vector<Array> checked_matrices(std::vector<Streams> all, const std::vector<Video>& videos,
                                    const Path& path, int64_t expected_width, Faults& faults) {
  if (all.empty()) {
    faults.throw_if_any();
    return {};
  }
  const bool transposed = width_comes_first(all, videos, expected_width);
  if (transposed) {
    warn(path, ": reading the features as [width, steps], since their first axis is the width");
  }
  const int64_t width = commonest_size(all, transposed ? 0 : 1).first;
  std::vector<Array> arrays;
  std::vector<std::string> places, trimmed;
  for (size_t i = 0; i < all.size(); ++i) {
    Streams& streams = all[i];
    places.push_back(streams.place);
    for (Array& part : streams.parts) part = transposed ? part.transposed() : part;
    faults.attempt([&] {
      const Array& array = arrays.emplace_back(joined(streams, trimmed));
      if (array.cols() != width) {
        const bool may_be_transposed = all[0].parts[0].rows() == array.rows() && !transposed;
        faults.add(streams.place, " has the shape ", array.shape(), ", where the other features are ", width,
                   " wide. Extract it as they were.",
                   may_be_transposed ? text(" If all are [width, steps], ", kWidthAdvice) : "");
      }
      require_finite(array, streams.place);
      require_change(array, videos[i], streams.place);
    });
  }
  faults.throw_if_any();
  if (!trimmed.empty()) {
    warn("rgb and flow differ by a step in ", counted(std::ssize(trimmed), "video"),
         ", so that step is left out: ", some_of(trimmed));
  }
  leave_out_counters(arrays, path, expected_width);
  require_same_units(arrays, places);
  return arrays;
}

// Those that belong to no wanted video show best how the two ways of naming differ.
std::string what_it_has(const FeatureIndex& index, const std::vector<Video>& videos) {
  const Spellings wanted(names_of(videos), video_key);
  std::vector<std::string> names = index.names();
  std::stable_partition(names.begin(), names.end(),
                        [&](const std::string& name) { return !wanted.knows(name); });
  return names.empty() ? "It holds nothing." : text("It has ", some_quoted(names), '.');
}

}  // namespace

std::vector<Array> open_features(const Path& path, const std::vector<Video>& videos, int64_t expected_width,
                                 const std::string& crop_axis) {
  const FeatureIndex index(path, videos);
  Faults faults;
  std::vector<std::string> missing;
  std::vector<Streams> all;
  std::vector<Video> present;
  std::vector<Path> files;
  for (const Video& video : videos) {
    faults.attempt([&] {
      const std::optional<VideoArrays> arrays = index.find(video.name);
      if (!arrays) return missing.push_back(in_quotes(video.name + index.extension()));
      all.push_back(choose_streams(*arrays, expected_width, crop_axis));
      present.push_back(video);
      files.push_back(arrays->arrays[0].file);
    });
  }
  if (!missing.empty()) {
    faults.add(path, " has no features for ", missing.size(), " of ", counted(std::ssize(videos), "video"),
               ": ", some_of(missing, 100), ". ", what_it_has(index, videos),
               " Add or rename them, or leave the videos out with --set exclude_videos=A,B.");
  }
  faults.attempt([&] { require_same_column_order(files); });
  return checked_matrices(all, present, path, expected_width, faults);
}

std::vector<std::string> stored_videos(const Path& path, const std::vector<Video>& known) {
  const std::set<std::string> keys = FeatureIndex(path, known).videos(known);
  return {keys.begin(), keys.end()};
}

Array open_feature_file(const Path& file, int64_t width, const std::string& crop_axis) {
  Faults faults;
  const Streams streams = choose_streams(arrays_in_file(file), width, crop_axis);
  return checked_matrices({streams}, {Video()}, file, width, faults)[0];
}

}  // namespace fg
