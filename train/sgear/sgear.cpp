#include "train/sgear/sgear.h"

#include "engine/host_device.h"
#include "train/run/training.h"

namespace fg {

ModelKind sgear_model() {
  return {.name = "sgear",
          .title = "S-GEAR",
          .about = "predicts the next action",
          .make = [] { return std::make_unique<sgear::Sgear>(); },
          .inference_keys = {"crops", "cache_mb", "linear_share"},
          .old_settings = {{"pace_seconds", 0},
                           {"input_dropout", 0},
                           {"linear_share", 0},
                           {"order_weight", 0},
                           {"feature_mix", 0},
                           {"accumulation", 1},
                           {"cache_mb", 0},
                           {"motion", 0},
                           {"stretch_rows", false},
                           {"vit_layer_scale", false}},
          .reads_frames = true,
          .recipes = sgear::recipes(),
          .tables = sgear::published_tables(),
          .golden = GoldenKind{"path", sgear::recompute_golden, 2e-5, 2e-6},
          .benchmarks = sgear::benchmarks(),
          .import = sgear::import};
}

namespace sgear {

Dataset Sgear::open(std::vector<Video> videos, const Annotations& annotations, Use use, Device device) {
  if (data.media().empty()) return {std::move(videos)};  // a check of the labels alone
  // RULSTM's features have a row for each of 30 frames a second, and its lists no durations.
  const bool has_verbs = !annotations.table.empty() && annotations.table[0].verb >= 0;
  if (has_verbs && data.videos.empty() && !videos[0].duration) settings_.derive("step_seconds", 1.0 / 30);
  loader_.reset();
  const double ahead = std::max(settings_.tau_a, 0.0) + 1;
  media_ = open_dataset({data, use, device, annotations.counts_frames, ahead}, std::move(videos), settings_);
  tracks_.clear();
  for (int64_t i = 0; i < std::ssize(media_.videos); ++i) {
    const int64_t frames = settings_.reads_frames() ? media_.recordings[i].frames : media_.features[i].rows();
    tracks_.push_back({media_.videos[i], frames, media_.videos[i].clock, i});
  }
  return media_;
}

std::span<const Track> Sgear::tracks_of(const Dataset& data) const {
  return std::span(tracks_).subspan(data.first, data.videos.size());
}

const Loader& Sgear::loader() {
  if (!loader_) loader_.emplace(settings_, media_, standardizer, network());
  return *loader_;
}

int64_t Sgear::count_samples(const Plan& plan) {
  const ClassNumbers numbers(classes);
  clips_ = cut_clips(tracks_of(plan.train), numbers, settings_, settings_.shifts);
  std::erase_if(clips_, [](const Clip& clip) { return clip.label < 0; });
  if (clips_.empty()) {
    throw InputError(data.annotations, ": no labelled segment has a frame to observe. Try a smaller tau_a.");
  }
  if (!plan.test.videos.empty()) test_clips_ = cut_clips(tracks_of(plan.test), numbers, settings_);
  if (!plan.val.videos.empty()) {
    report_missing_rows(media_, cut_clips(tracks_of(plan.val), numbers, settings_));
  }
  report_missing_rows(media_, clips_);
  report_missing_rows(media_, test_clips_);
  return std::ssize(clips_);
}

void Sgear::initialize(const Plan& plan) {
  if (plan.has_checkpoint()) {
    build();
    read_inputs(plan.run);
  } else {
    start(plan);
  }
  network().to(plan.request.device);
  if (settings_.config.remembers()) remember(media_, network(), standardizer, ActionOrder(), clips_);
  loader().preload(clips_);
  loader().preload(test_clips_);
}

bool Sgear::fit(Loop& loop, const Plan& plan) {
  const auto epochs = static_cast<double>(settings_.loop.epochs);
  if (settings_.warmup_epochs >= epochs) {
    warn("warmup_epochs is not below epochs, so the rate never stops rising");
  }
  const int64_t batches = ceil_div(std::ssize(clips_), settings_.loop.batch_size);
  NetworkLearner learner(settings_, network(), settings_.config.w_sem > 0 ? language_ : Tensor());
  network().set_training(false);  // the learner has a copy, which shares the weights
  Samples samples = training_samples(loader(), clips_);
  if (settings_.feature_mix > 0) samples = with_feature_mix(samples, settings_.feature_mix);
  if (network().step_classifier) samples = with_steps(samples, plan.train, classes, standardizer);

  std::vector<Clip> held_out_clips;
  const auto samples_of = [&](const Dataset& held_out) {
    held_out_clips = cut_clips(tracks_of(held_out), ClassNumbers(classes), settings_);
    std::erase_if(held_out_clips, [](const Clip& clip) { return clip.label < 0; });
    if (settings_.config.remembers()) remember(media_, network(), standardizer, {}, held_out_clips);
    const Samples clips = training_samples(loader(), held_out_clips);
    return network().step_classifier ? with_steps(clips, held_out, classes, standardizer) : clips;
  };
  const Schedule schedule = warmup_cosine(settings_.warmup_epochs, epochs, batches);
  return loop.fit(network_phase(*this, plan, learner, samples, schedule, samples_of));
}

void Sgear::load(const RunFolder& run, Device device) {
  if (!settings_.reads_frames() && settings_.was_asked("crops")) {
    throw InputError("crops has no effect on a model that reads features. Leave it out.");
  }
  if (settings_.reads_frames() && settings_.was_asked("extractor")) {
    throw InputError("extractor has no effect on a model that reads frames itself. Leave it out.");
  }
  Model::load(run, device);
  read_inputs(run);
}

void Sgear::read_inputs(const RunFolder& run) {
  standardizer = load_standardizer(run, settings_.config.feature_dim);
  if (settings_.standardize && !settings_.reads_frames() && !standardizer.defined()) {
    throw InputError(run.inputs(), " is missing or lacks feature_mean. Copy the whole run folder.");
  }
  const bool has_order = settings_.config.order_weight > 0;
  if (!fs::exists(run.inputs()) && !has_order) return;
  const Safetensors file = read_safetensors(run.inputs());
  if (has_order) order_ = ActionOrder(file, settings_.config.num_classes);
  if (const std::string name = "language_prototypes"; file.arrays.contains(name)) {
    const Tensor stored = file.tensor(name);
    language_ = zeros({settings_.config.num_classes, stored.numel() / settings_.config.num_classes});
    load_state({{name, stored}}, {{name, language_}}, file.path);
  }
}

TensorMap Sgear::inputs() {
  TensorMap tensors = standardizer.tensors();
  tensors.merge(order_.tensors());
  if (language_.defined()) tensors["language_prototypes"] = language_;
  return tensors;
}

TensorMap Sgear::prototypes() {
  TensorMap tensors = {{"visual", network().prototypes}};
  if (language_.defined()) tensors["language"] = language_;
  return tensors;
}

Printout Sgear::describe(const Plan& /*plan*/) {
  return {{{"train_clips", clips_.size()}, {"test_samples", test_clips_.size()}},
          text("\nThere are ", clips_.size(), " clips to train on, and ", test_clips_.size(),
               " test samples with something to observe.\n")};
}

}  // namespace sgear
}  // namespace fg
