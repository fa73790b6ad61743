// Which of a video's arrays are its features.
#include <algorithm>
#include <bit>

#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/feature_index.h"
#include "data/stores/features.h"

namespace fg {
namespace {

// "mask" for "flow_mask" and for "Flow/Mask".
std::string last_word(const std::string& role) { return folded(role.substr(role.find_last_of("/_-. ") + 1)); }

bool is_flow(const NamedArray& named) { return folded(named.role).find("flow") != std::string::npos; }

bool is_main(const NamedArray& named) {
  const std::string word = last_word(named.role);
  return !is_flow(named) && (word.empty() || is_one_of(word, "feats features rgb"));
}

// A mask, a vector, a few numbers about the video, or a table that is named for something else.
bool is_beside_features(const NamedArray& named) {
  constexpr const char* kWords =
      "mask masks valid label labels target targets segments time times timestamp timestamps ms index "
      "indices idx id ids";
  const Shape& shape = named.array.shape();
  if (shape.rank() < 2 || named.array.is_boolean()) return true;
  if (is_main(named)) return false;
  const int64_t longest = *std::ranges::max_element(shape);
  const bool is_slight = shape.numel() <= longest || longest <= 4;
  return is_one_of(last_word(named.role), kWords) || (is_slight && !is_flow(named));
}

// Those that may hold features.
std::vector<NamedArray> candidates_among(const std::vector<NamedArray>& arrays) {
  std::vector<NamedArray> candidates = arrays;
  std::erase_if(candidates, is_beside_features);
  if (!candidates.empty()) return candidates;

  // Then all that is left is a matrix with an odd name, or features of the wrong shape.
  const auto named_main = std::ranges::find_if(arrays, is_main);
  if (named_main != arrays.end()) return {*named_main};
  for (const NamedArray& named : arrays) {
    if (arrays.size() == 1 || (named.array.shape().rank() >= 2 && !named.array.is_boolean())) {
      candidates.push_back(named);
    }
  }
  return candidates;
}

std::string place_of(const NamedArray& named) {
  return named.file.string() + (named.name.empty() ? "" : ": " + in_quotes(named.name));
}

Array without_single_axes(Array array, int rank_to_keep) {
  for (int axis = array.shape().rank() - 1; axis >= 0 && array.shape().rank() > rank_to_keep; --axis) {
    if (array.shape()[axis] == 1) array = array.without(axis);
  }
  return array;
}

constexpr int64_t kMostCrops = 64;  // a longer axis is time or the width

std::string advice_on_crops(const Shape& shape) {
  if (shape.rank() != 3 || shape.numel() == 0) return "";
  const auto ten = std::ranges::find(shape, 10);
  const auto crops = ten != shape.end() ? ten : std::ranges::min_element(shape);
  if (*crops > kMostCrops) return "";
  const int64_t axis = crops - shape.begin();
  return text(". If it has ", *crops, " crops, average them with --set crop_axis=", axis);
}

// Training reads each row many times, so the mean is written once into the cache.
Array mean_of_crops(const NamedArray& named, int axis) {
  const Array array = without_single_axes(named.array, 3);
  if (array.shape().rank() != 3 || array.shape().numel() == 0) return named.array;
  with_place(place_of(named), [&] { array.require_readable(); });
  const int64_t crops = array.shape()[axis];
  if (crops > kMostCrops) {
    throw InputError(place_of(named), " has the shape ", array.shape(), ", so crop_axis=", axis,
                     " would average ", crops, " crops. There may be at most ", kMostCrops,
                     ". The axes are counted from 0.");
  }
  const bool is_usual = crops == 2 || crops == 3 || crops == 5 || crops == 10;
  if (!is_usual && std::ranges::count(array.shape(), 10) > 0) {
    throw InputError(place_of(named), " has the shape ", array.shape(), ", so crop_axis=", axis,
                     " would average ", crops, " crops", advice_on_crops(array.shape()));
  }
  const Array first = array.without(axis);
  const auto mean_row = [&](int64_t row) {
    std::vector<double> sums(first.cols());
    for (int64_t crop = 0; crop < crops; ++crop) {
      std::ranges::transform(sums, array.without(axis, crop).row(row), sums.begin(), std::plus());
    }
    return transformed(sums,
                       [&](double sum) { return static_cast<float>(sum / static_cast<double>(crops)); });
  };
  const auto write = [&](const Path& target) {
    NpyWriter out(target);
    for (int64_t row = 0; row < first.rows(); ++row) out.add(mean_row(row));
    out.finish();
  };
  // The last row tells of a change in another file that an HDF5 file refers to.
  std::string purpose = text("the mean over axis ", axis, " of ", named.name, array.shape());
  for (const float value : mean_row(first.rows() - 1)) purpose += text(' ', std::bit_cast<uint32_t>(value));
  return read_npy(cached_file(named.file, purpose, write));
}

Array as_matrix(const NamedArray& named) {
  with_place(place_of(named), [&] { named.array.require_readable(); });
  const Shape stored = named.array.shape();
  Array array = without_single_axes(named.array, 2);
  if (array.shape().rank() != 2 || stored.numel() == 0) {
    throw InputError(place_of(named), " has the shape ", stored,
                     "; features must be [steps, width], with at least one step",
                     advice_on_crops(array.shape()));
  }
  return array;
}

// Whether the matrices, joined, have this width on either axis.
bool have_width(const std::vector<NamedArray>& streams, int64_t width) {
  int64_t rows = 0, cols = 0;
  for (const NamedArray& named : streams) {
    const Array matrix = as_matrix(named);
    rows += matrix.rows();
    cols += matrix.cols();
  }
  return rows == width || cols == width;
}

std::string listed(const std::vector<NamedArray>& arrays) {
  if (arrays.empty()) return "no arrays";
  const bool in_one_file =
      std::ranges::count(arrays, arrays[0].file, &NamedArray::file) == std::ssize(arrays);
  return in_one_file ? some_quoted(transformed(arrays, &NamedArray::name), 10)
                     : some_of(transformed(arrays, place_of), 10);
}

}  // namespace

VideoArrays arrays_in_file(const Path& file) {
  VideoArrays video{file, {}};
  for (const auto& [name, array] : read_store(file)) video.arrays.push_back({file, name, name, array});
  return video;
}

Streams choose_streams(const VideoArrays& video, int64_t expected_width, const std::string& crop_axis) {
  std::vector<NamedArray> found = candidates_among(video.arrays);
  if (found.empty()) {
    throw InputError(video.place, " holds ", listed(video.arrays), ", and no matrix of features");
  }
  if (crop_axis != kNoCrops) {
    for (NamedArray& named : found) named.array = mean_of_crops(named, std::stoi(crop_axis));
  }
  if (found.size() == 1) return {video.place, {as_matrix(found[0])}};

  std::stable_partition(found.begin(), found.end(), [](const NamedArray& named) { return !is_flow(named); });
  std::stable_partition(found.begin(), found.end(), is_main);
  const bool is_pair = found.size() == 2 && !is_flow(found[0]) && is_flow(found[1]);
  const bool has_main = is_main(found[0]) && !is_main(found[1]);

  // Half of a plain "rgb" and "flow" is never meant: a model of that width may as well have seen the other.
  const bool pair_is_meant =
      is_pair && (have_width(found, expected_width) ||
                  (folded(found[1].role) == "flow" && !last_word(found[0].role).starts_with("feat")));
  if (has_main && !pair_is_meant && have_width({found[0]}, expected_width)) {
    return {video.place, {as_matrix(found[0])}};
  }
  if (is_pair) return {video.place, {as_matrix(found[0]), as_matrix(found[1])}};

  for (const NamedArray& named : found) {
    if (named.array.shape().rank() == 2) as_matrix(named);  // why one cannot be read may be the real fault
  }
  throw InputError(video.place, " holds ", listed(found),
                   ", and each may be features. Keep one, or join them into one; only a second with \"flow\" "
                   "in its name is joined for you.",
                   has_main ? text(" To take ", listed({found[0]}), " alone, ", kWidthAdvice) : "");
}

}  // namespace fg
