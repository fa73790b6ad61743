#include "train/inputs/subsets.h"

#include "data/parse.h"
#include "data/stores/features.h"
#include "data/video/recording.h"

namespace fg {

ScoredSubset::ScoredSubset(const RunFolder& run, const DataPlaces& places, const TrainingSettings& settings,
                           const std::vector<std::string>& classes, const std::string& asked)
    : name(asked.empty() ? settings.test_subset : asked) {
  if (asked.empty() && name == "none" && !places.cross_validation.is_whole()) {
    throw InputError("the run has no test subset. Name one with --subset.");
  }
  if (!fs::exists(places.annotations)) {
    throw InputError(in_quotes(places.annotations),
                     " does not exist. Say where the annotations are with --annotations.");
  }
  LabelOptions options = label_options(settings);
  options.known_classes = classes;
  Faults faults;
  annotations = read_labels(places.annotations, options, faults);
  check_subsets(annotations, {settings.train_subset, settings.val_subset, name}, faults);
  faults.throw_if_any();

  const bool is_undivided = !has_subsets(annotations);
  apply_split(places, settings.train_subset, annotations);
  if (is_undivided) place_videos(TrainedOn::of(run), settings);
  is_trial = settings.trial;
  if (is_trial) keep_few_for_trial(annotations);
  needs_folds = places.cross_validation.is_whole() && take_held_out(places.split, asked);
  try {
    videos = annotations.subset(name);
  } catch (const InputError& error) {
    throw InputError(error.what(), ". Choose another with --subset, or give videos that ", run.path(),
                     " was not trained on.");
  }
  check_order_of_times(videos, annotations.path, faults);
  faults.throw_if_any();
  is_training = is(settings.train_subset);
  if (!needs_folds) require_unseen_by(run, settings);
}

ScoredSubset::ScoredSubset(const Path& annotations_file, TrainingSettings settings,
                           const std::string& asked) {
  Faults faults;
  annotations = read_labels(annotations_file, label_options(settings), faults);
  choose_test_subset(annotations, settings);
  name = asked.empty() ? settings.test_subset : asked;
  check_subsets(annotations, {name}, faults);
  faults.throw_if_any();
  if (!has_subsets(annotations)) {
    if (asked.empty()) name = "all";
    for (Video& video : annotations.videos) video.subset = "all";
  }
  videos = annotations.subset(name);
  check_order_of_times(videos, annotations.path, faults);
  faults.throw_if_any();
}

bool ScoredSubset::is(const std::string& subset) const {
  return same_subset(videos[0].subset, subset_spelling(annotations, subset));
}

void ScoredSubset::require_unseen_by(const RunFolder& run, const TrainingSettings& settings) const {
  if (is_training) return;
  const TrainedOn record = TrainedOn::of(run);
  require_unseen(videos, annotations, record, run.path(), /*as_test=*/is(settings.test_subset));
  if (is(settings.val_subset) || annotations.lists_samples) return;
  for (const Video& video : videos) {
    if (!record.validated_on(video)) continue;
    throw InputError("the subset ", in_quotes(name), " of ", annotations.path, " cannot test ", run.path(),
                     ", which chose its epoch on ", in_quotes(video.name), ". Move that video to the subset ",
                     in_quotes(settings.val_subset), ".");
  }
}

bool ScoredSubset::take_held_out(const Split& split, const std::string& asked) {
  const auto is_for_testing = [&, test = subset_spelling(annotations, name)](const Video& video) {
    return same_subset(video.subset, test);
  };
  if (asked.empty() ? std::ranges::any_of(annotations.videos, is_for_testing) : asked != kHeldOut) {
    return false;
  }
  name = kHeldOut;
  const Spellings known(keys_of(split), video_key);
  for (Video& video : annotations.videos) {
    if (known.knows(video.name)) video.subset = kHeldOut;
  }
  return true;
}

// In annotations with no subsets, each video is where the run had it, and a new one is for testing.
void ScoredSubset::place_videos(const TrainedOn& record, const TrainingSettings& settings) {
  const std::vector<Exposure> exposures = record.exposures(annotations.videos, annotations);
  for (size_t i = 0; i < exposures.size(); ++i) {
    Video& video = annotations.videos[i];
    if (!video.subset.empty()) continue;
    if (record.validated_on(video)) {
      video.subset = settings.val_subset;
    } else if (exposures[i] == Exposure::trained) {
      video.subset = settings.train_subset;
    } else if (exposures[i] == Exposure::none) {
      video.subset = settings.test_subset == "none" ? "test" : settings.test_subset;
    } else {
      video.subset = "unused";
      annotations.excluded.push_back(video.name);
      warn("leaving out ", in_quotes(video.name), ", since the run ",
           exposures[i] == Exposure::same_group ? "was trained on its group"
                                                : "is too old to list its videos, and may know it");
    }
  }
}

void ScoredSubset::find_unlabelled(const DataPlaces& places) {
  std::vector<std::string> present;
  Faults unreadable;  // what is scored has been read
  unreadable.attempt([&] {
    present = places.videos.empty() ? stored_videos(places.features, videos)
                                    : transformed(find_recordings(places.videos), recording_name);
  });
  present = Spellings(names_of(annotations.videos), video_key).unknown_among(present);
  unlabelled = transformed(Spellings(annotations.excluded, video_key).unknown_among(present), video_name);
}

std::vector<std::string> ScoredSubset::without_segments() const {
  std::vector<std::string> names;
  for (const Video& video : videos) {
    if (video.segments.empty()) names.push_back(video.name);
  }
  return names;
}

Json ScoredSubset::to_json() const {
  return {{"is_training_subset", is_training},
          {"trial", is_trial},
          {"num_excluded_videos", annotations.excluded.size()},
          {"num_unlabelled_videos", unlabelled.size()},
          {"num_empty_videos", without_segments().size()}};
}

std::string ScoredSubset::note() const {
  std::string lines = is_training ? "This is the run's training subset, so these are no test scores.\n" : "";
  if (is_trial) lines += kTrialNote;
  if (needs_folds) {
    lines += "Cross-validated: each video was scored by the fold that had not learnt from it.\n";
  }
  const auto count = [&](const char* heading, const std::vector<std::string>& names) {
    if (!names.empty()) {
      lines += text(heading, counted(std::ssize(names), "video"), " (", some_quoted(names), ").\n");
    }
  };
  count("Not scored, as excluded: ", annotations.excluded);
  count("Not scored, as the annotations have no labels for them: ", unlabelled);
  count("Listed with no labels, and so taken to have no actions: ", without_segments());
  return lines;
}

}  // namespace fg
