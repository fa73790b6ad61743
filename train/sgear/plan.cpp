#include "train/sgear/plan.h"

#include "train/inputs/fingerprint.h"
#include "train/pretrained/vit.h"
#include "train/run/recipes.h"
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

// The semantic loss needs language prototypes, from a file or from the run that this one starts from.
void settle_semantic_loss(RunConfig& config) {
  if (config.settings.config.w_sem == 0 || !config.language_file.empty()) return;
  if (!config.init.empty()) {
    const RunFolder run(config.init);
    const RunConfig earlier = RunConfig::read(run);
    if (earlier.classes == config.classes && read_inputs(run, earlier).language.defined()) return;
  }
  const char* advice = "`foregrad embed-labels` makes them, and --prototypes FILE takes them.";
  if (config.settings.was_asked("w_sem")) throw InputError("w_sem needs language prototypes. ", advice);
  warn(text("there are no language prototypes, so training goes without the semantic loss. ", advice));
  config.settings.set("w_sem", 0, Source::data);
  config.skipped.emplace_back("language prototypes and the semantic loss (--prototypes FILE)");
}

// The weights of PA and TCA mean different things in the two variants.
void require_same_variant(const Config& earlier, const Path& run, const Config& config) {
  const auto has_tca = [](const Config& one) { return one.from_frames() && one.tca_depth > 0; };
  const bool shares_weights = (earlier.use_pa && config.use_pa) || (has_tca(earlier) && has_tca(config));
  if (earlier.variant == config.variant || !shares_weights) return;
  throw InputError(run.string(), " has variant=", earlier.variant,
                   ", and this run has variant=", config.variant,
                   ". Weights belong to one variant, so train every stage with the same.");
}

}  // namespace

Plan::Plan(const TrainingRequest& request) {
  if (request.resume) {
    config = RunConfig::read(RunFolder(request.run));
    config.settings.assign(request.assignments);
    config.move_data(request.data);
    open_data(request);
    cut();
    if (std::ssize(clips) == config.train_clips) return;  // all that a run with no fingerprint can tell
    throw InputError("the training data have changed: they gave ", config.train_clips, " clips and now give ",
                     clips.size(), ". Restore them, or start a new run with --init ", request.run.string());
  }

  read_request(request);
  open_data(request);
  follow_earlier_stages();
  if (request.recipe.empty()) derive_settings(train, config.settings);
  config.settings.complete();
  settle_semantic_loss(config);
  config.settings.validate();
  config.settings.require_applied();
  cut();
  config.train_clips = std::ssize(clips);
}

void Plan::read_request(const TrainingRequest& request) {
  RunSettings& settings = config.settings;
  if (!request.recipe.empty()) apply_recipe(request.recipe, "sgear", settings);
  settings.assign(request.assignments);
  const bool has_videos = !request.data.videos.empty();
  if (settings.source("path") != Source::preset && settings.config.from_frames() && !has_videos) {
    throw InputError("the setting path is frames, which needs --videos");
  }
  settings.derive("path", has_videos && settings.extractor == "none" ? "frames" : "features");
  if (settings.has_backbone() && std::filesystem::exists(settings.backbone)) {
    settings.backbone = stored_path(settings.backbone);
  }
  config.data = request.data;
  config.init = request.init;
  for (const Path& source : request.prototypes) {
    Path& slot = std::filesystem::is_directory(source) ? config.visual_run : config.language_file;
    if (!slot.empty()) {
      throw InputError(
          "--prototypes takes one run, for the visual prototypes, and one file, for those of language");
    }
    slot = source;
  }
}

// The paper's chain: a pretrained ViT, then recognition for the visual prototypes,
// then frames, then features.
void Plan::follow_earlier_stages() {
  RunSettings& settings = config.settings;
  std::optional<RunConfig> earlier;
  if (!config.init.empty()) {
    inherit_model(earlier.emplace(RunConfig::read(RunFolder(config.init))).settings, settings);
  }
  if (earlier) {
    require_same_variant(earlier->settings.config, config.init, settings.config);
    config.skipped = earlier->skipped;
  }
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

// Labels and media at once, so that one pass finds every fault.
void Plan::open_data(const TrainingRequest& request) {
  RunSettings& settings = config.settings;
  Faults faults;
  subsets = open_subsets(config.data, settings, earlier_runs(request), faults);
  if (request.resume && config.data.fingerprint.is_null()) {
    // Such a run began with a clip for each row, repeated or not, and must go on with the same.
    RunConfig as_begun = config;
    as_begun.settings.labels.keeps_repeats = true;
    Faults found_above;
    subsets.train = open_subsets(as_begun.data, as_begun.settings, {request.run}, found_above).train;
  }
  const Annotations& annotations = subsets.annotations;
  faults.attempt([&] {
    if (request.resume) {
      require_same_classes(annotations.table, annotations.path, config.classes, request.run);
    }
    config.classes = annotations.table;
    if (config.classes.size() < 2) {
      throw InputError(annotations.path.string(),
                       " has fewer than two classes, so there is nothing to predict");
    }
    settings.take_from("num_classes", config.classes.size(), annotations.path);
  });
  // RULSTM's features have a row for each of 30 frames a second, and its lists no durations.
  if (annotations.table[0].verb >= 0 && config.data.videos.empty() && !subsets.train[0].duration) {
    settings.derive("step_seconds", 1.0 / 30);
  }
  faults.attempt([&] {
    DataPlaces places = config.data;
    places.fingerprint = {};  // the whole of it is compared below
    media = open_media({places, request.device, 0, request.resume, annotations.counts_frames}, subsets.all(),
                       settings);
  });
  faults.throw_if_any();
  keep_fingerprint(fingerprint_of(subsets, config.data, media.features), config.data, request.run);
  train = std::span(media.tracks).first(subsets.train.size());
  val = std::span(media.tracks).subspan(train.size(), subsets.val.size());
  test = std::span(media.tracks).last(subsets.test.size());
}

void Plan::cut() {
  const ClassNumbers classes(config.classes);
  clips = cut_clips(train, classes, config.settings, config.settings.shifts);
  std::erase_if(clips, [](const Clip& clip) { return clip.label < 0; });
  if (clips.empty()) {
    throw InputError(config.data.annotations.string(),
                     ": no labelled segment has a frame to observe. Try a smaller tau_a.");
  }
  if (!test.empty()) test_clips = cut_clips(test, classes, config.settings);
  if (!val.empty()) report_missing_rows(media, cut_clips(val, classes, config.settings));
  report_missing_rows(media, clips);
  report_missing_rows(media, test_clips);
}

}  // namespace fg::sgear
