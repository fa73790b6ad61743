#include "data/stores/features.h"

#include "data/faults.h"
#include "data/parse.h"
#include "data/stores/lmdb.h"
#include "data/stores/store.h"
#include "data/text/names.h"

namespace fg {
namespace {

// One or two matrices that make up a video's features: RGB, then perhaps flow.
struct Streams {
  std::string place;
  std::vector<Array> parts;
};

Array as_matrix(Array array, const std::string& place) {
  const Shape stored = array.shape();
  for (int axis = stored.rank() - 1; axis >= 0 && array.shape().rank() > 2; --axis) {
    if (stored[axis] == 1) array = array.without(axis);
  }
  if (array.shape().rank() != 2 || stored.numel() == 0) {
    throw InputError(place, " has the shape ", stored,
                     "; features must be [steps, width], with at least one step");
  }
  return array;
}

// From the arrays of one video, by their names.
void add_streams(const Store& arrays, Streams& streams) {
  std::map<std::string, Array> matrices;
  std::vector<std::string> names;
  for (const auto& [name, array] : arrays) {
    if (arrays.size() == 1 || array.shape().rank() >= 2) matrices.emplace(name_key(name), array);
    names.push_back(in_quotes(name));
  }
  const auto take = [&](const std::string& name) {
    if (matrices.contains(name)) streams.parts.push_back(as_matrix(matrices.at(name), streams.place));
    return matrices.contains(name);
  };
  if (matrices.size() == 1 ? take(matrices.begin()->first) : take("feats") || take("features")) return;
  if (!take("rgb")) {
    throw InputError(streams.place, " holds ", names.empty() ? "no arrays" : some_of(names, 10),
                     "; it needs one matrix, or \"feats\", or \"rgb\" and \"flow\"");
  }
  take("flow");
}

// Finds each video's streams, wherever they are kept.
class Library {
 public:
  Library(const Path& path, const std::vector<Video>& videos) {
    if (!std::filesystem::exists(path)) {
      throw InputError(path.string(),
                       " does not exist. Features are a folder with a file <video>.npy for each video.");
    }
    const bool is_folder = std::filesystem::is_directory(path);
    if (is_folder ? std::filesystem::exists(path / "data.mdb") : path.filename() == "data.mdb") {
      place_ = path;
      database_ = open_lmdb(is_folder ? path : std::filesystem::absolute(path).parent_path());
      return;
    }
    std::vector<Path> files = is_folder ? files_in(path, kStoreExtensions) : std::vector{path};
    for (const Path& file : files) files_[name_key(file.stem())].push_back(file);
    if (std::any_of(videos.begin(), videos.end(),
                    [&](const Video& video) { return !own_files(video.name).empty(); })) {
      return;
    }
    std::stable_partition(files.begin(), files.end(), [](const Path& file) {
      return name_key(file.stem()).find("flow") == std::string::npos;
    });
    for (const Path& file : files) {
      if (!has_extension(file, "npy csv tsv")) add_store(file);
    }
  }

  std::optional<Streams> find(const std::string& video) const {
    if (database_) {
      const auto rows = database_(video);
      return rows ? std::optional(Streams{text(place_, ": ", in_quotes(video)), {*rows}}) : std::nullopt;
    }
    if (const std::vector<Path> files = own_files(video); !files.empty()) {
      if (files.size() > 1) {
        throw InputError("both ", files[0].string(), " and ", files[1].string(), " could be ",
                         in_quotes(video), ". Keep one.");
      }
      Streams streams{files[0], {}};
      add_streams(read_store(files[0]), streams);
      return streams;
    }
    if (!stored_.contains(name_key(video))) return {};
    Streams streams;
    for (const auto& [file, arrays] : stored_.at(name_key(video))) {
      if (!streams.parts.empty() &&
          (streams.parts.size() > 1 || name_key(file.stem()).find("flow") == std::string::npos)) {
        throw InputError(streams.place, " is also in ", file.string(),
                         ". Keep one; only a file with \"flow\" in its name is joined to another.");
      }
      streams.place = text(file.string(), ": ", in_quotes(video));
      add_streams(arrays, streams);
    }
    return streams;
  }

  // That the other videos' files have.
  std::string extension() const {
    return database_ || !stored_.empty() ? ""
           : files_.empty()              ? ".npy"
                                         : files_.begin()->second[0].extension().string();
  }

 private:
  // A name's folders are ignored, so no name leads out of the folder.
  std::vector<Path> own_files(const std::string& video) const {
    const Path name = Path(video).filename();
    for (const Path& stem : {name, has_extension(name, kVideoExtensions) ? name.stem() : name}) {
      if (files_.contains(name_key(stem))) return files_.at(name_key(stem));
    }
    return {};
  }

  void add_store(const Path& file) {
    for (const auto& [name, array] : read_store(file)) {
      const size_t slash = name.find('/');
      auto& holders = stored_[name_key(name.substr(0, slash))];
      if (holders.empty() || holders.back().first != file) holders.emplace_back(file, Store());
      holders.back().second.emplace(slash == std::string::npos ? "" : name.substr(slash + 1), array);
    }
  }

  std::string place_;
  std::function<std::optional<Array>(const std::string&)> database_;
  std::map<std::string, std::vector<Path>> files_;
  std::map<std::string, std::vector<std::pair<Path, Store>>> stored_;
};

// The commonest total of the streams' sizes on this axis, and how many videos have it.
std::pair<int64_t, size_t> commonest_size(const std::vector<Streams>& all, int axis) {
  std::map<int64_t, size_t> counts;
  for (const Streams& streams : all) {
    ++counts[streams.parts[0].shape()[axis] +
             (streams.parts.size() > 1 ? streams.parts[1].shape()[axis] : 0)];
  }
  return *std::max_element(counts.begin(), counts.end(), [](auto a, auto b) { return a.second < b.second; });
}

// Files that all have one shape could lie either way, and are taken as [steps, width].
bool width_comes_first(const std::vector<Streams>& all, int64_t expected_width) {
  const auto [rows, with_those_rows] = commonest_size(all, 0);
  const auto [cols, with_those_cols] = commonest_size(all, 1);
  if (all[0].parts[0].may_lack_rows()) return false;
  if (rows == expected_width || cols == expected_width) return cols != expected_width;
  return with_those_rows > with_those_cols && with_those_rows == all.size();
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

void require_finite(const Array& features, const std::string& place) {
  std::vector<float> values(features.cols());
  for (int64_t row = 0; row < features.rows() && !features.may_lack_rows();
       ++row) {  // a database checks rows as they are read
    features.read_row(row, values.data());
    const auto bad = std::find_if_not(values.begin(), values.end(), is_feature);
    if (bad == values.end()) continue;
    throw InputError(place, ": row ", row, ", column ", bad - values.begin(), " is ",
                     std::isnan(*bad) ? "NaN" : text(*bad), "; features must be finite and below ",
                     kMaxFeature, ". Extract this video again.");
  }
}

std::vector<Array> checked_matrices(std::vector<Streams> all, const Path& path, int64_t expected_width,
                                    Faults& faults) {
  if (all.empty()) return {};
  const bool transposed = width_comes_first(all, expected_width);
  if (transposed) {
    warn(
        text(path.string(), ": reading the features as [width, steps], since their first axis is the width"));
  }
  const int64_t width = commonest_size(all, transposed ? 0 : 1).first;
  std::vector<Array> arrays;
  std::vector<std::string> trimmed;
  for (Streams& streams : all) {
    for (Array& part : streams.parts) part = transposed ? part.transposed() : part;
    faults.attempt([&] {
      const Array& array = arrays.emplace_back(joined(streams, trimmed));
      if (array.cols() != width) {
        faults.add(streams.place, " has the shape ", array.shape(), ", where the other features are ", width,
                   " wide");
      }
      require_finite(array, streams.place);
    });
  }
  if (!trimmed.empty()) {
    warn(text("rgb and flow differ by a step in ", counted(std::ssize(trimmed), "video"),
              ", so that step is left out: ", some_of(trimmed)));
  }
  return arrays;
}

}  // namespace

std::vector<Array> open_features(const Path& path, const std::vector<Video>& videos, int64_t expected_width) {
  const Library library(path, videos);
  Faults faults;
  std::vector<std::string> missing;
  std::vector<Streams> all;
  for (const Video& video : videos) {
    faults.attempt([&] {
      const auto streams = library.find(video.name);
      streams ? all.push_back(*streams) : missing.push_back(in_quotes(video.name + library.extension()));
    });
  }
  if (!missing.empty()) {
    faults.add(path.string(), " has no features for ", missing.size(), " of ",
               counted(std::ssize(videos), "video"),
               ". Add them, or leave the videos out with --set exclude_videos=A,B: ", some_of(missing, 100));
  }
  std::vector<Array> arrays = checked_matrices(all, path, expected_width, faults);
  faults.throw_if_any();
  return arrays;
}

Array open_feature_file(const Path& file, int64_t width) {
  Streams streams{file, {}};
  add_streams(read_store(file), streams);
  Faults faults;
  const std::vector<Array> arrays = checked_matrices({streams}, file, width, faults);
  faults.throw_if_any();
  return arrays[0];
}

}  // namespace fg
