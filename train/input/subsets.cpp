#include "train/input/subsets.h"

#include <iomanip>
#include <iostream>

#include "train/progress.h"

namespace fg {
namespace {

void apply(const Split& split, const std::string& train_subset, Annotations& annotations) {
  for (Video& video : annotations.videos) {
    const bool open = video.subset.empty() || same_subset(video.subset, train_subset);
    if (open && split.contains(video.name)) video.subset = split.at(video.name);
  }
}

void draw_split(Annotations& annotations, TrainingSettings& settings, Split& split) {
  const auto draw = [&](const std::vector<Video>& from, double share, const std::string& subset) {
    const Split drawn = draw_subset(from, share, subset, settings.split_seed);
    std::cerr << "Drew " << counted(std::ssize(drawn), "video") << " for the subset " << in_quotes(subset)
              << ", by " << (from[0].group.empty() ? "video" : "group")
              << ". The run's config.json lists them.\n";
    for (const auto& [video, name] : drawn) split[video] = name;
    apply(split, settings.train_subset, annotations);
  };
  if (std::all_of(annotations.videos.begin(), annotations.videos.end(),
                  [](const Video& video) { return video.subset.empty(); })) {
    for (Video& video : annotations.videos) split[video.name] = video.subset = settings.train_subset;
    if (settings.test_subset != "none" && Groups(annotations.videos).count < 2) {
      throw InputError(annotations.path.string(),
                       " has no subsets, and only one video or group, so none is left to test on. Add more, "
                       "or --set test_subset=none.");
    }
    if (settings.test_subset != "none") draw(annotations.videos, settings.test_share, settings.test_subset);
  }
  if (settings.val_share == 0) return;
  if (settings.val_subset == "none") settings.set("val_subset", "val", Source::data);
  if (same_subset(settings.val_subset, settings.test_subset)) {
    throw InputError("val_subset and test_subset are both ", in_quotes(settings.test_subset));
  }
  draw(annotations.subset(settings.train_subset), settings.val_share, settings.val_subset);
}

std::vector<Video> held_out(const Annotations& annotations, const std::string& key,
                            const std::string& subset) {
  if (subset == "none") return {};
  try {
    std::vector<Video> videos = annotations.subset(subset);
    require_segments(videos, annotations.path);
    return videos;
  } catch (const InputError& error) {
    throw InputError(error.what(), ". Choose the subset to score with --set ", key, "=NAME, or ", key,
                     "=none.");
  }
}

void warn_of_leaks(const Subsets& subsets) {
  std::set<std::string> trained;
  std::vector<std::string> shared, unassigned;
  for (const Video& video : subsets.train) trained.insert(video.name);
  for (const Video& video : subsets.test) {
    if (trained.contains(video.name)) shared.push_back(in_quotes(video.name));
  }
  for (const Video& video : subsets.annotations.videos) {
    if (video.subset.empty()) unassigned.push_back(in_quotes(video.name));
  }
  if (!shared.empty()) {
    warn(text("the training and test subsets share ", counted(std::ssize(shared), "video"), ": ",
              some_of(shared)));
  }
  if (!unassigned.empty()) {
    warn(text("leaving out ", counted(std::ssize(unassigned), "video"),
              " with no subset: ", some_of(unassigned)));
  }
}

}  // namespace

DataPlaces DataPlaces::from_json(const Json& data) {
  const auto path = [&](const char* key) { return data.at(key).get<std::string>(); };
  return {path("annotations"), path("features"), path("videos"), data.at("split").get<Split>()};
}

Json DataPlaces::to_json() const {
  Json drawn = Json::object();
  for (const auto& [video, subset] : split) append(drawn, video) = subset;
  return {{"annotations", stored_path(annotations)},
          {"features", stored_path(features)},
          {"videos", stored_path(videos)},
          {"split", drawn}};
}

void DataPlaces::move(const DataPlaces& to) {
  if (!to.annotations.empty()) annotations = to.annotations;
  if (!to.media().empty()) std::tie(features, videos) = std::tie(to.features, to.videos);
}

std::vector<Video> Subsets::all() const {
  std::vector<Video> videos = train;
  for (const auto* more : {&val, &test}) videos.insert(videos.end(), more->begin(), more->end());
  return videos;
}

Subsets open_subsets(DataPlaces& places, TrainingSettings& settings, Faults& faults) {
  Subsets subsets{read_labels(places.annotations, settings.labels, faults)};
  Annotations& annotations = subsets.annotations;
  const auto has_subset = [&](const char* name) {
    return std::any_of(annotations.videos.begin(), annotations.videos.end(), [&](const Video& video) {
      return same_subset(video.subset, name) && !video.segments.empty() && !video.segments[0].label.empty();
    });
  };
  if (!has_subset("test") && has_subset("validation") && settings.val_subset == "none") {
    settings.derive("test_subset", "validation");  // a challenge keeps its test labels
  }
  try {
    places.split.empty() ? draw_split(annotations, settings, places.split)
                         : apply(places.split, settings.train_subset, annotations);
    subsets.train = annotations.subset(settings.train_subset);
    require_segments(subsets.train, annotations.path);
  } catch (const InputError& error) {
    faults.add(error.what());
    faults.throw_if_any();
  }
  faults.attempt([&] { subsets.val = held_out(annotations, "val_subset", settings.val_subset); });
  faults.attempt([&] { subsets.test = held_out(annotations, "test_subset", settings.test_subset); });
  if (!subsets.val.empty()) settings.derive("keep_epoch", "best_val");
  for (const Video& video : subsets.train) {
    for (size_t i = 0; i < video.segments.size(); ++i) {
      const Segment& segment = video.segments[i];
      if (segment.end >= segment.start) continue;
      faults.add(annotations.path.string(), ": video ", in_quotes(video.name), ", annotations[", i,
                 "]: the segment [", segment.start, ", ", segment.end,
                 "] ends before it starts. Swap or correct the times.");
    }
  }
  warn_of_leaks(subsets);
  return subsets;
}

Annotations labels_for_model(const DataPlaces& places, const TrainingSettings& settings,
                             const std::vector<std::string>& classes) {
  if (!std::filesystem::exists(places.annotations)) {
    throw InputError(in_quotes(places.annotations),
                     " does not exist. Say where the annotations are with --annotations.");
  }
  Annotations annotations = read_labels(places.annotations, settings.labels);
  apply(places.split, settings.train_subset, annotations);
  for (Video& video : annotations.videos) {
    if (video.subset.empty()) video.subset = settings.test_subset == "none" ? "test" : settings.test_subset;
  }
  adopt_spellings(classes, annotations.videos);
  require_known_labels(annotations.videos, classes, places.annotations);
  return annotations;
}

std::string subset_to_score(const std::string& asked, const std::string& test_subset) {
  if (asked.empty() && test_subset == "none") {
    throw InputError("the run has no test subset. Name one with --subset.");
  }
  return asked.empty() ? test_subset : asked;
}

std::string describe(const Subsets& subsets) {
  std::string lines;
  for (const auto& [name, videos] :
       {std::pair("Train: ", &subsets.train), {"Val:   ", &subsets.val}, {"Test:  ", &subsets.test}}) {
    int64_t segments = 0;
    for (const Video& video : *videos) segments += std::ssize(video.segments);
    if (videos->empty()) continue;
    lines += text(name, counted(std::ssize(*videos), "video"), ", ", counted(segments, "segment"), ", ",
                  counted(std::ssize(Annotations{{}, *videos}.classes()), "class"), '\n');
  }
  return lines;
}

}  // namespace fg
