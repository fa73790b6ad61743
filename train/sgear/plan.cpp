#include "train/sgear/plan.h"

#include "data/epic/lists.h"
#include "train/pretrained/vit.h"
#include "train/recipes.h"
#include "train/sgear/defaults.h"

namespace fg::sgear {
namespace {

// Takes the earlier run's value of each key that nothing has set.
void inherit(const RunSettings& earlier, const std::vector<std::string>& keys, RunSettings& settings) {
  const Json values = earlier.to_json();
  for (const std::string& key : keys) {
    if (settings.source(key) == Source::preset) settings.set(key, values.at(key), Source::inherited);
  }
}

// The shape of the model, and how it reads its input. The schedule is the new run's own.
void inherit_model(const RunSettings& earlier, RunSettings& settings) {
  inherit(earlier,
          {"variant", "dim", "head_dim", "pa_k", "decoder_dim", "decoder_depth", "decoder_heads",
           "decoder_positions"},
          settings);
  if (!earlier.recognizes()) inherit(earlier, {"use_pa", "num_frames", "frame_rate", "tau_a"}, settings);
  if (earlier.config.path != settings.config.path) return;
  if (settings.source("image_size") == Source::preset) {
    inherit(earlier, {"resize_min", "resize_max", "resize_eval"}, settings);
  }
  inherit(earlier,
          {"standardize", "image_size", "patch_size", "vit_depth", "vit_heads", "vit_eps", "tca_depth",
           "pixel_mean", "pixel_std", "motion", "flip"},
          settings);
}

void follow_backbone(RunSettings& settings) {
  const PretrainedVit vit(settings.backbone);
  const Json fixed = {
      {"dim", vit.config.width}, {"patch_size", vit.config.patch_size}, {"vit_depth", vit.config.depth}};
  for (const auto& [key, value] : fixed.items()) settings.take_from(key, value, vit.path());
  const Json stated = {{"image_size", vit.config.image_size},
                       {"vit_heads", vit.config.heads},
                       {"vit_eps", vit.config.epsilon},
                       {"pixel_mean", vit.pixel_mean},
                       {"pixel_std", vit.pixel_std}};
  for (const auto& [key, value] : stated.items()) settings.derive(key, value);
}

}  // namespace

Plan::Plan(const TrainingRequest& request) {
  if (request.resume) {
    config = RunConfig::read(RunFolder(request.run));
    config.settings.assign(request.assignments);
    config.move_data(request.annotations, request.features, request.videos);
    annotations = read_action_lists(config.annotations);
    require_same_classes(annotations.table, config.annotations, config.classes, request.run);
    open_data(/*trained=*/true);
    cut();
    if (std::ssize(clips) == config.train_clips) return;
    throw InputError("the training data have changed: they gave ", config.train_clips, " clips and now give ",
                     clips.size(), ". Restore them, or start a new run with --init ", request.run.string());
  }

  read_request(request);
  open_data(/*trained=*/false);
  follow_earlier_stages();
  if (request.recipe.empty()) derive_settings(train, config.settings);
  config.settings.complete();
  config.settings.validate();
  cut();
  config.train_clips = std::ssize(clips);
}

void Plan::read_request(const TrainingRequest& request) {
  RunSettings& settings = config.settings;
  if (!request.recipe.empty()) apply_recipe(request.recipe, "sgear", settings);
  settings.assign(request.assignments);
  const bool frames = !request.videos.empty();
  if (settings.source("path") != Source::preset && settings.config.from_frames() != frames) {
    throw InputError("the setting path is ", settings.config.path, ", which needs ",
                     frames ? "--features" : "--videos");
  }
  settings.derive("path", frames ? "frames" : "features");
  if (settings.has_backbone() && std::filesystem::exists(settings.backbone))
    settings.backbone = stored_path(settings.backbone);
  config.move_data(request.annotations, request.features, request.videos);
  config.init = request.init;
  for (const Path& source : request.prototypes) {
    Path& slot = std::filesystem::is_directory(source) ? config.visual_run : config.language_file;
    if (!slot.empty()) {
      throw InputError(
          "--prototypes takes one run, for the visual prototypes, and one file, for those of language");
    }
    slot = source;
  }

  annotations = read_action_lists(config.annotations);
  config.classes = annotations.table;
  if (config.classes.size() < 2) {
    throw InputError(config.annotations.string(),
                     " has fewer than two classes, so there is nothing to predict");
  }
  settings.take_from("num_classes", config.classes.size(), config.annotations);
  if (config.classes[0].verb < 0) return;
  // In EPIC's and RULSTM's lists the test set has no labels, and the published features have a row for each
  // of 30 frames a second.
  if (settings.source("test_subset") == Source::preset) {
    const std::string& training = settings.train_subset;
    settings.derive("test_subset", "validation" + training.substr(std::min(
                                                      training.find_first_of("123456789"), training.size())));
  }
  if (!frames) settings.derive("step_seconds", 1.0 / 30);
}

// The paper's chain: a pretrained ViT, then recognition for the visual prototypes, then frames, then
// features.
void Plan::follow_earlier_stages() {
  RunSettings& settings = config.settings;
  std::optional<RunConfig> earlier;
  if (!config.init.empty()) {
    inherit_model(earlier.emplace(RunConfig::read(RunFolder(config.init))).settings, settings);
  }
  if (earlier) config.skipped = earlier->skipped;
  const bool has_vit = earlier && earlier->settings.config.from_frames();
  if (settings.config.from_frames() && has_vit) {
    settings.take_from("backbone", earlier->settings.backbone, config.init);
  } else if (settings.config.from_frames() && settings.has_backbone()) {
    follow_backbone(settings);
  } else if (settings.config.freeze_backbone) {
    throw InputError("freeze_backbone needs a trained ViT: give --videos with --backbone NAME or --init RUN");
  }
  if (!config.visual_run.empty()) {
    const int64_t width = RunConfig::read(RunFolder(config.visual_run)).settings.config.dim;
    if (settings.has_backbone() && settings.config.dim != width) {
      throw InputError(config.visual_run.string(), " has prototypes of width ", width,
                       ", and the backbone's is ", settings.config.dim);
    }
    settings.take_from("dim", width, config.visual_run);
  }

  const auto skips = [&](bool condition, const std::string& stage) {
    if (condition && std::find(config.skipped.begin(), config.skipped.end(), stage) == config.skipped.end()) {
      config.skipped.push_back(stage);
    }
  };
  if (!settings.config.from_frames()) return skips(!earlier, "a model trained on frames (--init RUN)");
  skips(!settings.has_backbone(), "a pretrained ViT (--backbone NAME)");
  skips(!has_vit && config.visual_run.empty() && !settings.recognizes(),
        "visual prototypes from a recognition run (--prototypes RUN)");
}

// Both subsets at once, so that one pass finds every fault.
void Plan::open_data(bool trained) {
  std::vector<Video> videos = annotations.subset(config.settings.train_subset);
  require_segments(videos, annotations.path);
  const size_t num_train = videos.size();
  const std::vector<Video> held_out = test_videos(annotations, config.settings.test_subset);
  if (!held_out.empty() && held_out[0].subset == videos[0].subset) {
    warn("the test subset is the training subset");
  }
  videos.insert(videos.end(), held_out.begin(), held_out.end());

  Faults faults;
  for (const Video& video : videos) {
    for (const Segment& segment : video.segments) {
      if (segment.end >= segment.start) continue;
      faults.add(annotations.path.string(), ": video ", in_quotes(video.name), ": the segment [",
                 segment.start, ", ", segment.end, "] ends before it starts. Swap or correct the times.");
    }
  }
  faults.attempt([&] { media = open_media(config.media, videos, config.settings, trained); });
  faults.throw_if_any();
  train = std::span(media.tracks).first(num_train);
  test = std::span(media.tracks).subspan(num_train);
}

void Plan::cut() {
  const ClassNumbers classes(config.classes);
  clips = cut_clips(train, classes, config.settings, config.settings.shifts);
  std::erase_if(clips, [](const Clip& clip) { return clip.label < 0; });
  if (clips.empty()) {
    throw InputError(annotations.path.string(),
                     ": no labelled segment has a frame to observe. Try a smaller tau_a.");
  }
  if (!test.empty()) test_clips = cut_clips(test, classes, config.settings);
}

}  // namespace fg::sgear
