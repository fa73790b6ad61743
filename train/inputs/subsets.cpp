#include "train/inputs/subsets.h"

#include <iostream>

#include "data/parse.h"

namespace fg {
namespace {

struct EarlierRun {
  Path path;
  TrainedOn record;
};

// The names of the videos that any of `runs` may have learnt from, or for a test, chosen an epoch on.
std::set<std::string> seen_by(const std::vector<EarlierRun>& runs, const Annotations& annotations,
                              bool for_test) {
  std::set<std::string> seen;
  for (const EarlierRun& run : runs) {
    const std::vector<Exposure> exposures = run.record.exposures(annotations.videos, annotations);
    for (size_t i = 0; i < exposures.size(); ++i) {
      const Video& video = annotations.videos[i];
      if (exposures[i] != Exposure::none || (for_test && run.record.validated_on(video))) {
        seen.insert(video.name);
      }
    }
  }
  return seen;
}

void take_drawn(const Split& drawn, const TrainingSettings& settings, Annotations& annotations,
                DataPlaces& places) {
  std::cerr << text("Drew ", counted(std::ssize(drawn), "video"), " for the subset ",
                    in_quotes(drawn.begin()->second), ", by ",
                    annotations.videos[0].group.empty() ? "video" : "group",
                    ". The run's config.json lists them.\n");
  for (const auto& [video, subset] : drawn) places.split[video] = subset;
  apply_split(places, settings.train_subset, annotations);
}

Split draw_test(const Annotations& annotations, const TrainingSettings& settings,
                const std::set<std::string>& seen) {
  if (Groups(annotations.videos).count < 2) {
    throw InputError(annotations.path,
                     " has no subsets, and only one video or group, so none is left to test on. Add more, "
                     "or --set test_subset=none.");
  }
  Split drawn =
      draw_subset(annotations.videos, settings.test_share, settings.test_subset, settings.split_seed, seen);
  std::erase_if(drawn, [&](const auto& entry) { return seen.contains(entry.first); });
  if (drawn.empty()) {
    throw InputError("the run that this one starts from was trained on every video or group of ",
                     annotations.path, ", so none is left to test on. Add more, or --set test_subset=none.");
  }
  return drawn;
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

// The videos that a run without folds would train or test on.
std::vector<Video> videos_for_folds(const Annotations& annotations, const TrainingSettings& settings) {
  if (!has_subsets(annotations)) return annotations.videos;
  std::vector<Video> videos = annotations.subset(settings.train_subset);
  if (videos.size() == annotations.videos.size() && !settings.was_asked("test_subset")) return videos;
  for (const Video& video : held_out(annotations, "test_subset", settings.test_subset)) {
    if (!same_subset(video.subset, videos[0].subset)) videos.push_back(video);
  }
  return videos;
}

void warn_of_classes_in_one_fold(const std::vector<Video>& videos, const std::vector<int64_t>& folds) {
  std::map<std::string, std::set<int64_t>> folds_of_class;
  for (size_t i = 0; i < videos.size(); ++i) {
    for (const Segment& segment : videos[i].segments) folds_of_class[segment.label].insert(folds[i]);
  }
  std::erase_if(folds_of_class,
                [](const auto& entry) { return entry.first.empty() || entry.second.size() > 1; });
  if (folds_of_class.empty()) return;
  warn(
      "a class that is in only one fold cannot be learnt when that fold is tested, which lowers the scores: ",
      some_quoted(keys_of(folds_of_class), 10));
}

void draw_fold(Annotations& annotations, TrainingSettings& settings, const std::vector<EarlierRun>& runs,
               DataPlaces& places) {
  if (settings.was_asked("test_share")) {
    throw InputError("test_share has no effect with --folds. Leave it out.");
  }
  if (settings.trial) throw InputError("--folds tests on every video, and a trial does not. Leave one out.");
  if (settings.keep_epoch == "best_test") {
    throw InputError(
        "with --folds, the last model has no test subset for keep_epoch=best_test. Use "
        "keep_epoch=last, or best_val with val_share=0.2.");
  }
  const CrossValidation& cross = places.cross_validation;
  const std::vector<Video> videos = videos_for_folds(annotations, settings);
  const std::set<std::string> seen = seen_by(runs, annotations, /*for_test=*/true);
  for (const Video& video : videos) {
    if (seen.contains(video.name)) {
      throw InputError("--folds tests on every video, but the run that this one starts from has seen ",
                       in_quotes(video.name),
                       " or its group. Leave out --folds, or the videos that it knows.");
    }
    if (std::ranges::count(annotations.videos, video.name, &Video::name) > 1) {
      throw InputError("--folds needs each video in one subset, and ", annotations.path, " has ",
                       in_quotes(video.name), " in two");
    }
  }
  const std::vector<int64_t> folds = draw_folds(videos, cross.folds, settings.split_seed);
  if (cross.is_whole()) warn_of_classes_in_one_fold(videos, folds);
  if (!cross.is_whole() && settings.test_subset == "none") {
    settings.set("test_subset", kHeldOut, Source::data);
  }
  for (size_t i = 0; i < videos.size(); ++i) {
    places.split[videos[i].name] = folds[i] == cross.test_fold ? settings.test_subset : settings.train_subset;
  }
  apply_split(places, settings.train_subset, annotations);
}

void draw_split(Annotations& annotations, TrainingSettings& settings, const std::vector<EarlierRun>& runs,
                DataPlaces& places) {
  if (places.cross_validation.folds > 0) draw_fold(annotations, settings, runs, places);
  const bool draws_test = !has_subsets(annotations) && settings.test_subset != "none";
  const std::string reason =
      has_subsets(annotations) ? annotations.path.string() + " has its own subsets" : "test_subset is none";
  if (!draws_test && settings.was_asked("test_share")) {
    throw InputError("test_share has no effect, since ", reason, ". Leave it out.");
  }
  const bool draws = draws_test || settings.val_share > 0 || places.cross_validation.folds > 0;
  if (!draws && settings.was_asked("split_seed")) {
    throw InputError("split_seed has no effect, since ", reason, " and val_share is 0. Leave it out.");
  }
  if (!has_subsets(annotations)) {
    for (Video& video : annotations.videos) places.split[video.name] = video.subset = settings.train_subset;
    if (settings.test_subset != "none") {
      const std::set<std::string> seen = seen_by(runs, annotations, /*for_test=*/true);
      take_drawn(draw_test(annotations, settings, seen), settings, annotations, places);
    }
  }
  if (settings.val_share == 0) return;
  if (settings.val_subset == "none") settings.set("val_subset", "val", Source::data);
  const Split drawn =
      draw_subset(annotations.subset(settings.train_subset), settings.val_share, settings.val_subset,
                  settings.split_seed, seen_by(runs, annotations, /*for_test=*/false));
  take_drawn(drawn, settings, annotations, places);
}

// For a run that is resumed.
void restore_split(const DataPlaces& places, const std::string& train_subset, Annotations& annotations) {
  const bool drew_all = !has_subsets(annotations);
  apply_split(places, train_subset, annotations);
  for (const Video& video : annotations.videos) {
    if (!drew_all || !video.subset.empty()) continue;
    throw InputError("the data have changed: the run drew no subset for ", in_quotes(video.name), " of ",
                     annotations.path, ". Restore the file, or start a new run with --init.");
  }
}

void require_test_apart(const Subsets& subsets, const TrainingSettings& settings) {
  if (subsets.test.empty()) return;
  const std::string& test = subsets.test[0].subset;
  if (same_subset(subsets.train[0].subset, test)) {
    throw InputError("train_subset and test_subset are both ", in_quotes(test),
                     ". Choose another for testing, or --set test_subset=none. `eval --subset ",
                     settings.train_subset, "` scores the training subset.");
  }
  const bool is_new = settings.source("val_subset") != Source::inherited;
  if (is_new && !subsets.val.empty() && same_subset(subsets.val[0].subset, test)) {
    throw InputError("val_subset and test_subset are both ", in_quotes(test),
                     ". Draw a validation subset with val_share, or say keep_epoch=best_test.");
  }
}

// The videos that are in no subset in use, by their own subset.
std::string describe_unused(const Subsets& subsets) {
  std::map<std::string, int64_t> counts;
  for (const Video& video : subsets.annotations.videos) ++counts[video.subset];
  for (const Video& video : subsets.all()) counts.erase(video.subset);
  std::vector<std::string> parts;
  for (const auto& [subset, count] : counts) {
    parts.push_back(text(counted(count, "video"), " of the subset ", in_quotes(subset)));
  }
  const std::vector<std::string>& excluded = subsets.annotations.excluded;
  if (!excluded.empty()) parts.push_back(counted(std::ssize(excluded), "excluded video"));
  return parts.empty() ? "" : text("Left out: ", some_of(parts, 10), '\n');
}

}  // namespace

DataPlaces DataPlaces::from_json(const Json& data) {
  const auto path = [&](const char* key) { return data.at(key).get<std::string>(); };
  DataPlaces places{path("annotations"),           path("features"),          path("videos"),
                    data.at("split").get<Split>(), field(data, "trained_on"), field(data, "fingerprint")};
  if (const Json& cross = field(data, "cross_validation"); !cross.is_null()) {
    places.cross_validation = {cross.at("folds"), cross.at("test_fold"), cross.at("recipe"),
                               cross.at("given")};
  }
  return places;
}

Json DataPlaces::to_json() const {
  Json drawn = Json::object();
  for (const auto& [video, subset] : split) append(drawn, video) = subset;
  Json data = {{"annotations", stored_path(annotations)},
               {"features", stored_path(features)},
               {"videos", stored_path(videos)},
               {"split", drawn}};
  if (!trained_on.is_null()) data["trained_on"] = trained_on;
  if (!fingerprint.is_null()) data["fingerprint"] = fingerprint;
  if (const auto& [folds, test_fold, recipe, given] = cross_validation; folds > 0) {
    data["cross_validation"] = {
        {"folds", folds}, {"test_fold", test_fold}, {"recipe", recipe}, {"given", given}};
  }
  return data;
}

void DataPlaces::move(const DataPlaces& to) {
  if (!to.annotations.empty()) annotations = to.annotations;
  if (to.media().empty()) return;
  std::tie(features, videos) = std::tie(to.features, to.videos);
  if (fingerprint.is_object()) fingerprint.erase("first_features");  // the user may mean to score others
}

std::vector<Video> Subsets::all() const {
  std::vector<Video> videos = train;
  for (const auto* more : {&val, &test}) videos.insert(videos.end(), more->begin(), more->end());
  return videos;
}

Subsets open_subsets(DataPlaces& places, TrainingSettings& settings, const std::vector<Path>& earlier,
                     Faults& faults) {
  LabelOptions options = label_options(settings);
  std::vector<EarlierRun> runs;
  for (const Path& path : earlier) {
    runs.push_back({path, TrainedOn::of(RunFolder(path))});
    if (options.known_classes.empty()) {
      RunFolder(path).read_config().at("classes").get_to(options.known_classes);
    }
  }
  Subsets subsets{read_labels(places.annotations, options, faults)};
  Annotations& annotations = subsets.annotations;
  choose_test_subset(annotations, settings);
  check_subsets(annotations, {settings.train_subset, settings.val_subset, settings.test_subset}, faults);
  try {
    if (places.split.empty()) {
      draw_split(annotations, settings, runs, places);
    } else {
      restore_split(places, settings.train_subset, annotations);
    }
    if (settings.trial) keep_few_for_trial(annotations);
    subsets.train = annotations.subset(settings.train_subset);
    require_segments(subsets.train, annotations.path);
  } catch (const InputError& error) {
    faults.add(error.what());
    faults.throw_if_any();
  }
  faults.attempt([&] { subsets.val = held_out(annotations, "val_subset", settings.val_subset); });
  if (!places.cross_validation.is_whole()) {
    faults.attempt([&] { subsets.test = held_out(annotations, "test_subset", settings.test_subset); });
  }
  if (!subsets.val.empty()) settings.derive("keep_epoch", "best_val");
  check_order_of_times(subsets.all(), annotations.path, faults);

  TrainedOn record;
  record.add(subsets.train, annotations);
  record.set_validation(subsets.val);
  faults.attempt([&] {
    require_test_apart(subsets, settings);
    require_unseen(subsets.test, annotations, record, "this run", /*as_test=*/true);
    for (const EarlierRun& run : runs) {
      const bool has_fingerprint = !places.fingerprint.is_null();  // which tells of any change
      if (!has_fingerprint) require_unseen(subsets.test, annotations, run.record, run.path, /*as_test=*/true);
      record.add(run.record);
    }
  });
  places.trained_on = record.to_json();
  return subsets;
}

LabelOptions label_options(const TrainingSettings& settings) {
  LabelOptions options = settings.labels;
  for (const std::string& key : label_keys()) {
    if (settings.source(key) != Source::given) options.inherited.insert(key);
  }
  options.is_of_stored_run = settings.source("columns") == Source::inherited;
  return options;
}

void inherit_label_settings(TrainingSettings& settings) {
  const Json values = settings.to_json();
  for (const std::string& key : label_keys()) settings.set(key, values.at(key), Source::inherited);
  settings.set("val_subset", values.at("val_subset"), Source::inherited);
}

void choose_test_subset(const Annotations& annotations, TrainingSettings& settings) {
  const auto has_labels_in = [&](const char* subset) {
    return std::ranges::any_of(annotations.videos, [&](const Video& video) {
      return same_subset(video.subset, subset) && has_labels({video});
    });
  };
  if (!has_labels_in("test") && has_labels_in("validation") && settings.val_subset == "none") {
    settings.derive("test_subset", "validation");
  }
}

void apply_split(const DataPlaces& places, const std::string& train_subset, Annotations& annotations) {
  std::map<std::string, std::string> by_key;
  for (const auto& [video, subset] : places.split) by_key[video_key(video)] = subset;
  const std::string train = subset_spelling(annotations, train_subset);
  for (Video& video : annotations.videos) {
    const auto drawn = by_key.find(video_key(video.name));
    if (drawn == by_key.end()) continue;
    const bool held_out = same_subset(video.subset, train) && drawn->second != train_subset;
    if (video.subset.empty() || held_out || places.cross_validation.folds > 0) video.subset = drawn->second;
  }
}

// Those from the lower quartile up: they take little time, and yet have something to learn and to score.
void keep_few_for_trial(Annotations& annotations) {
  constexpr int64_t kKept = 3;
  std::map<std::string, std::vector<Video*>> subsets;
  for (Video& video : annotations.videos) subsets[subset_key(video.subset)].push_back(&video);
  for (auto& [subset, videos] : subsets) {
    std::ranges::stable_sort(videos, {}, [](const Video* video) { return video->segments.size(); });
    const int64_t count = std::ssize(videos);
    const int64_t empty =
        std::ranges::count_if(videos, [](const Video* video) { return video->segments.empty(); });
    const int64_t first = std::min(empty + (count - empty) / 4, count - kKept);
    for (int64_t i = 0; i < count; ++i) {
      if (i < first || i >= first + kKept) videos[i]->subset = "outside the trial";
    }
  }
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
  return lines + describe_unused(subsets);
}

}  // namespace fg
