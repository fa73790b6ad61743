// The paper's chain: a pretrained ViT, then recognition for the visual prototypes, then frames, then
// features.
#include "train/inputs/extractor.h"
#include "train/sgear/sgear.h"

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
  inherit(earlier, {"pace_seconds"}, settings);
  if (settings.config.remembers() && earlier.config.remembers()) {
    inherit(earlier, {"linear_share", "order_weight"}, settings);
  }
  if (settings.source("image_size") == Source::preset) {
    inherit(earlier, {"resize_min", "resize_max", "resize_eval"}, settings);
  }
  inherit(earlier,
          {"standardize", "image_size", "patch_size", "vit_depth", "vit_heads", "vit_eps", "vit_layer_scale",
           "tca_depth", "pixel_mean", "pixel_std", "motion"},
          settings);
  if (settings.reads_frames()) inherit(earlier, {"flip"}, settings);  // features are open by now
}

void follow_backbone(RunSettings& settings) {
  const Backbone backbone(settings.backbone);
  const VitConfig vit = backbone.vit_config(backbone.image_size);
  const Json fixed = {{"dim", vit.width},
                      {"patch_size", vit.patch_size},
                      {"vit_depth", vit.depth},
                      {"vit_layer_scale", vit.layer_scale}};
  for (const auto& [key, value] : fixed.items()) settings.take_from(key, value, backbone.weights.path);
  const Json stated = {{"image_size", vit.image_size},
                       {"vit_heads", vit.heads},
                       {"vit_eps", vit.epsilon},
                       {"pixel_mean", backbone.pixel_mean},
                       {"pixel_std", backbone.pixel_std}};
  for (const auto& [key, value] : stated.items()) settings.derive(key, value);
}

// The weights of PA and TCA mean different things in the two variants.
void require_same_variant(const Config& earlier, const Path& run, const Config& config) {
  const auto has_tca = [](const Config& one) { return one.from_frames() && one.tca_depth > 0; };
  const bool shares_weights = (earlier.use_pa && config.use_pa) || (has_tca(earlier) && has_tca(config));
  if (earlier.variant == config.variant || !shares_weights) return;
  throw InputError(run, " has variant=", earlier.variant, ", and this run has variant=", config.variant,
                   ". Weights belong to one variant, so train every stage with the same.");
}

}  // namespace

// On few videos the extractor's features are faster and better, so frames are read only on request.
bool Sgear::asks_for_frames(const TrainingRequest& request) const {
  if (!request.recipe.empty() || !request.prototypes.empty()) return true;
  if (!request.init.empty() && Sgear(request.init).settings_.reads_frames()) return true;
  const std::array keys = {"backbone",   "freeze_backbone", "image_size",  "patch_size",
                           "vit_depth",  "vit_heads",       "vit_eps",     "tca_depth",
                           "resize_min", "resize_max",      "resize_eval", "crops",
                           "pixel_mean", "pixel_std",       "motion",      "cache_mb"};
  return std::ranges::any_of(keys, [&](const char* key) { return settings_.was_asked(key); });
}

void Sgear::configure(const TrainingRequest& request) {
  apply_recipe(request.recipe, kind, settings_);
  settings_.assign(request.assignments);
  const bool has_videos = !request.data.videos.empty();
  if (settings_.source("path") != Source::preset && settings_.reads_frames() && !has_videos) {
    throw InputError("the setting path is frames, which needs --videos");
  }
  // The frames path needs a ViT's tokens, so a ResNet makes features for the other path.
  const bool may_extract = has_videos && settings_.was_asked("backbone") && settings_.extractor == "none" &&
                           (settings_.source("path") == Source::preset || !settings_.reads_frames());
  if (may_extract && settings_.has_backbone() && Backbone(settings_.backbone).is_resnet()) {
    settings_.assign({"extractor=" + extractor_named(settings_.backbone), "backbone=none"});
  }
  const bool frames = has_videos && settings_.extractor == "none" && asks_for_frames(request);
  settings_.derive("path", frames ? "frames" : "features");
  if (has_videos && !settings_.reads_frames() && settings_.extractor == "none" && !request.init.empty()) {
    const Sgear earlier(request.init);
    if (earlier.settings_.extractor != "none") {
      inherit(earlier.settings_,
              {"extractor", "image_size", "motion_cues", "step_seconds", "frame_size", "crop", "flip"},
              settings_);
    }
  }
  if (!settings_.reads_frames()) settings_.derive("image_size", 0);  // the extractor's own
  if (settings_.has_backbone() && fs::exists(settings_.backbone)) {
    settings_.backbone = stored_path(settings_.backbone);
  }
  for (const Path& source : request.prototypes) {
    Path& slot = fs::is_directory(source) ? visual_prototypes : language_prototypes;
    if (!slot.empty()) {
      throw InputError(
          "--prototypes takes one run, for the visual prototypes, and one file, for those of language");
    }
    slot = source;
  }
}

void Sgear::derive_settings(const Plan& plan) {
  follow_earlier_stages();
  if (std::ranges::any_of(media_.features, &Array::may_lack_rows)) settings_.derive("pace_seconds", 0);
  if (plan.request.recipe.empty()) sgear::derive_settings(tracks_of(plan.train), settings_);
  settings_.complete();
  settle_semantic_loss();
}

void Sgear::follow_earlier_stages() {
  const bool frames = settings_.reads_frames();
  bool has_vit = false;
  if (!init.empty()) {
    const Sgear earlier(init);
    inherit_model(earlier.settings_, settings_);
    require_same_variant(earlier.settings_.config, init, settings_.config);
    skipped_stages = earlier.skipped_stages;
    has_vit = frames && earlier.settings_.reads_frames();
    if (has_vit) settings_.take_from("backbone", earlier.settings_.backbone, init);
  }
  const bool takes_backbone = frames && !has_vit && settings_.has_backbone();
  if (takes_backbone) follow_backbone(settings_);
  if (settings_.config.freeze_backbone && !has_vit && !takes_backbone) {
    throw InputError("freeze_backbone needs a trained ViT: give --videos with --backbone NAME or --init RUN");
  }
  if (!visual_prototypes.empty()) {
    const int64_t width = Sgear(visual_prototypes).settings_.config.dim;
    if (settings_.has_backbone() && settings_.config.dim != width) {
      throw InputError(visual_prototypes, " has prototypes of width ", width, ", and the backbone's is ",
                       settings_.config.dim);
    }
    settings_.take_from("dim", width, visual_prototypes);
  }

  const auto skip = [&](const std::string& stage) {
    if (std::ranges::count(skipped_stages, stage) == 0) skipped_stages.push_back(stage);
  };
  if (!frames && init.empty()) skip("a model trained on frames (--init RUN)");
  if (frames && !settings_.has_backbone()) skip("a pretrained ViT (--backbone NAME)");
  if (frames && !has_vit && visual_prototypes.empty() && !settings_.recognizes()) {
    skip("visual prototypes from a recognition run (--prototypes RUN)");
  }
}

// The semantic loss needs language prototypes, from a file or from the run that this one starts from.
void Sgear::settle_semantic_loss() {
  if (settings_.config.w_sem == 0 || !language_prototypes.empty()) return;
  if (!init.empty()) {
    Sgear earlier(init);
    earlier.read_inputs(RunFolder(init));
    if (earlier.classes == classes && earlier.language_.defined()) return;
  }
  const char* advice = "`foregrad embed-labels` makes them, and --prototypes FILE takes them.";
  if (settings_.was_asked("w_sem")) throw InputError("w_sem needs language prototypes. ", advice);
  warn("there are no language prototypes, so training goes without the semantic loss. ", advice);
  settings_.set("w_sem", 0, Source::data);
  skipped_stages.emplace_back("language prototypes and the semantic loss (--prototypes FILE)");
}

}  // namespace fg::sgear
