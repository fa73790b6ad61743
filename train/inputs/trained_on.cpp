// What a run has learnt from, so that no command scores it as a test.
#include "data/parse.h"
#include "train/inputs/subsets.h"

namespace fg {
namespace {

std::string group_digest(const Video& video) { return Digest().add(name_key(video.group)).hex(); }

// The videos in the results that an older run wrote when it finished.
std::set<std::string> tested_videos(const RunFolder& run, const std::string& test_subset) {
  std::set<std::string> keys;
  if (fs::exists(run.predictions())) {
    for (const auto& [video, detections] : read_results(run.predictions())) keys.insert(video_key(video));
  }
  if (fs::exists(run.logits(test_subset))) {
    const std::string samples = read_safetensors(run.logits(test_subset)).note("samples");
    for (const Json& sample : parse_json(samples, run.logits(test_subset).string())) {
      const std::string id = sample.at(0);  // <video>_<number>
      keys.insert(video_key(id.substr(0, id.rfind('_'))));
    }
  }
  return keys;
}

}  // namespace

TrainedOn TrainedOn::of(const RunFolder& run, int generation) {
  constexpr int kMaxGenerations = 8;  // runs that were written over may lead in a circle
  const Json config = run.read_config();
  TrainedOn record;
  try {
    const Json& data = config.at("data");
    if (data.contains("trained_on")) return from_json(data.at("trained_on"));
    record.recall(run, config);
    for (const char* key : {"init", "visual_prototypes"}) {
      const RunFolder earlier(data.value(key, ""));
      if (earlier.path().empty() || !fs::exists(earlier.config())) continue;
      if (generation < kMaxGenerations) record.add(of(earlier, generation + 1));
    }
  } catch (const Json::exception& error) {
    throw InputError(run.config(), " is damaged: ", error.what());
  }
  return record;
}

void TrainedOn::recall(const RunFolder& run, const Json& config) {
  const Json& stored = config.at("settings");
  TrainingSettings settings;
  const Json standard = settings.to_json();
  for (const auto& [key, value] : stored.items()) {
    if (standard.contains(key)) settings.set(key, value, Source::inherited);
  }
  const DataPlaces places = DataPlaces::from_json(config.at("data"));
  for (const auto& [video, subset] : places.split) {
    if (subset == settings.train_subset) videos_.insert(video_key(video));
    if (subset == settings.val_subset) validation_.insert(video_key(video));
  }
  const bool drew_all = !videos_.empty();
  if (!drew_all) tested_ = tested_videos(run, settings.test_subset);
  if (stored.contains("tau_a")) untraced_until_ = stored.at("tau_a").get<double>() + 1;

  Faults unreadable;  // the annotations may be gone, or changed
  unreadable.attempt([&] {
    if (places.annotations.empty()) return;
    Annotations annotations = read_labels(places.annotations, label_options(settings));
    apply_split(places, settings.train_subset, annotations);
    std::vector<Video> train = annotations.subset(settings.train_subset);
    std::erase_if(train, [&](const Video& video) {
      return !annotations.lists_samples && tested_.contains(video_key(video.name));
    });
    add(train, annotations);
    if (settings.val_subset != "none") set_validation(annotations.subset(settings.val_subset));
    const auto in_doubt = [&](const Video& video) { return is_in_doubt(video); };
    const bool changed = std::ranges::any_of(annotations.subset(settings.test_subset), in_doubt);
    if (!changed || annotations.lists_samples) tested_.clear();
  });
}

TrainedOn TrainedOn::from_json(const Json& record) {
  TrainedOn result;
  record.at("videos").get_to(result.videos_);
  record.at("groups").get_to(result.groups_);
  record.at("samples").get_to(result.samples_);
  record.at("validation").get_to(result.validation_);
  return result;
}

Json TrainedOn::to_json() const {
  return {{"videos", videos_}, {"groups", groups_}, {"samples", samples_}, {"validation", validation_}};
}

void TrainedOn::add(const std::vector<Video>& videos, const Annotations& annotations) {
  std::map<std::string, int> entries;
  for (const Video& video : annotations.videos) ++entries[video.name];
  for (const Video& video : videos) {
    if (!video.group.empty()) groups_.insert(group_digest(video));
    if (entries[video.name] == 1) {
      videos_.insert(video_key(video.name));
      continue;
    }
    auto& samples = samples_[video_key(video.name)];
    for (const Segment& segment : video.segments) samples.emplace(segment.start, segment.end);
  }
}

void TrainedOn::add(const TrainedOn& earlier) {
  videos_.insert(earlier.videos_.begin(), earlier.videos_.end());
  groups_.insert(earlier.groups_.begin(), earlier.groups_.end());
  for (const auto& [video, samples] : earlier.samples_) {
    samples_[video].insert(samples.begin(), samples.end());
  }
}

void TrainedOn::set_validation(const std::vector<Video>& videos) {
  validation_.clear();
  for (const Video& video : videos) validation_.insert(video_key(video.name));
}

bool TrainedOn::validated_on(const Video& video) const { return validation_.contains(video_key(video.name)); }

bool TrainedOn::is_in_doubt(const Video& video) const {
  const auto is_traced = [&](const Segment& segment) { return segment.start > untraced_until_; };
  return !tested_.contains(video_key(video.name)) && std::ranges::any_of(video.segments, is_traced);
}

std::vector<Exposure> TrainedOn::exposures(const std::vector<Video>& videos,
                                           const Annotations& annotations) const {
  const auto was_trained_on = [&](const Video& video) {
    const std::string key = video_key(video.name);
    if (videos_.contains(key)) return true;
    if (!samples_.contains(key)) return false;
    const auto is_known = [&](const Segment& one) { return samples_.at(key).contains({one.start, one.end}); };
    return !annotations.lists_samples || std::ranges::any_of(video.segments, is_known);
  };
  // These annotations may name groups that those of training did not.
  std::set<std::string> groups = groups_;
  bool same_data = false;
  for (const Video& video : annotations.videos) {
    if (!video.group.empty() && was_trained_on(video)) groups.insert(group_digest(video));
    same_data = same_data || tested_.contains(video_key(video.name));
  }
  return transformed(videos, [&](const Video& video) {
    if (was_trained_on(video)) return Exposure::trained;
    if (!video.group.empty() && groups.contains(group_digest(video))) return Exposure::same_group;
    if (same_data && !annotations.lists_samples && is_in_doubt(video)) return Exposure::unknown;
    return Exposure::none;
  });
}

void require_unseen(const std::vector<Video>& videos, const Annotations& annotations, const TrainedOn& record,
                    const Path& run, bool as_test) {
  const std::vector<Exposure> exposures = record.exposures(videos, annotations);
  std::map<Exposure, std::vector<std::string>> names;
  for (size_t i = 0; i < videos.size(); ++i) {
    const bool by_group = exposures[i] == Exposure::same_group;
    names[exposures[i]].push_back(in_quotes(videos[i].name) +
                                  (by_group ? text(" (", in_quotes(videos[i].group), ")") : ""));
  }
  const auto refuse = [&](Exposure exposure, const char* what) {
    if (!names.contains(exposure)) return;
    throw InputError("the subset ", in_quotes(videos[0].subset), " of ", annotations.path, " cannot test ",
                     run, ", which ", what, ' ', some_of(names[exposure], 10),
                     ". Test on other videos, or move these to another subset. If they are other videos of "
                     "the same names, rename them.");
  };
  refuse(Exposure::trained, "was trained on");
  refuse(Exposure::same_group, "was trained on the group of");
  if (as_test) refuse(Exposure::unknown, "is too old to list its videos, and may have been trained on");
}

}  // namespace fg
