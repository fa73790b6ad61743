// The weights that training starts from: random, then filled from the backbone, an earlier run and the
// prototypes.
#include <iostream>

#include "data/stores/features.h"
#include "train/pretrained/pretrained.h"
#include "train/sgear/sgear.h"
#include "train/tasks/trained_model.h"

namespace fg::sgear {
namespace {

void set_weight(const Tensor& weight, const Tensor& value) {
  copy_state({{"weight", value}}, {{"weight", weight}});
}

}  // namespace

ClassMeans::ClassMeans(const std::vector<ActionClass>& classes, int64_t width)
    : classes_(classes), width_(width), sums_(classes.size() * width), counts_(classes.size()) {}

void ClassMeans::add(int64_t label, const float* vector) {
  counts_[label] += 1;
  for (int64_t j = 0; j < width_; ++j) sums_[label * width_ + j] += vector[j];
}

Tensor ClassMeans::means() const {
  const auto count = std::ssize(classes_);
  std::vector<double> means(sums_.size());
  for (int64_t k = 0; k < count; ++k) {
    std::vector<int64_t> all, related;
    for (int64_t other = 0; other < count && counts_[k] == 0; ++other) {
      if (counts_[other] == 0) continue;
      all.push_back(other);
      if (classes_[other].verb == classes_[k].verb || classes_[other].noun == classes_[k].noun) {
        related.push_back(other);
      }
    }
    const std::vector<int64_t> sources = counts_[k] > 0 ? std::vector{k} : related.empty() ? all : related;
    for (const int64_t source : sources) {
      for (int64_t j = 0; j < width_; ++j) {
        means[k * width_ + j] +=
            sums_[source * width_ + j] / counts_[source] / static_cast<double>(sources.size());
      }
    }
  }
  return from_values({count, width_}, means);
}

// A segment has the rows whose middle it covers, and at least one.
Tensor mean_features(const Dataset& media, std::span<const Track> tracks,
                     const std::vector<ActionClass>& classes, const Standardizer& standardizer) {
  const ClassNumbers numbers(classes);
  std::vector<float> values(media.features[0].cols());
  ClassMeans means(classes, std::ssize(values));
  for (const Track& track : tracks) {
    const auto row_at = [&](double seconds) {
      return std::llround(std::clamp(track.clock.steps_at(seconds), 0.0, static_cast<double>(track.frames)));
    };
    for (const Segment& segment : track.video.segments) {
      const int64_t first = std::min<int64_t>(row_at(segment.start), track.frames - 1),
                    end = std::max<int64_t>(row_at(segment.end), first + 1);
      for (int64_t row = first; row < end && !segment.label.empty(); ++row) {
        if (media.features[track.source].look_back(row) < 0) continue;
        media.features[track.source].read_row(row, values.data());
        standardizer.clip(values);
        means.add(numbers[segment.label], values.data());
      }
    }
  }
  return means.means();
}

void Sgear::start(const Plan& plan) {
  const bool frames = settings_.reads_frames();
  const NoGrad no_grad;
  std::optional<Sgear> earlier;
  if (!init.empty()) earlier.emplace(init).load(RunFolder(init), Device::cpu);
  const bool same_classes = earlier && earlier->classes == classes;
  const bool same_input = earlier && earlier->settings_.config.path == settings_.config.path &&
                          (frames || earlier->settings_.width() == settings_.width());

  const RandomScope scope(settings_.loop.seed);
  build();
  if (same_classes) language_ = earlier->language_;
  if (!language_prototypes.empty()) language_ = read_embeddings(language_prototypes, classes);
  if (!frames && settings_.standardize) {
    // The earlier run's suits its weights best, unless it would flatten these features.
    if (same_input) standardizer = earlier->standardizer;
    if (!standardizer.defined() || share_clipped(standardizer, plan.train.features) > 0.01) {
      standardizer = fit_standardizer(plan.train.features, plan.train.videos);
    }
  }

  if (settings_.config.order_weight > 0) order_ = ActionOrder(plan.train, classes, settings_.tau_a);

  if (frames && settings_.has_backbone() && !same_input) {
    Backbone(settings_.backbone).load_into(*network().vit);
  }
  if (frames && language_.defined() && language_.size(1) == settings_.config.dim) {
    set_weight(network().prototypes, language_);
  }
  if (!frames && !same_classes && visual_prototypes.empty()) start_from_features(plan.train);
  if (earlier) transfer_from(*earlier);
  earlier.reset();
  if (!visual_prototypes.empty()) set_weight(network().prototypes, recognized_prototypes(plan));
}

// With no trained model to lean on, the map starts as the identity, or as a random projection that keeps the
// scale, and each prototype as the mean features of its class.
void Sgear::start_from_features(const Dataset& train) {
  const Config& config = settings_.config;
  Tensor map = normal({config.dim, config.feature_dim}) / std::sqrt(config.feature_dim);
  for (int64_t i = 0; config.dim == config.feature_dim && i < map.numel(); ++i) {
    map.mutable_data<float>()[i] = i % (config.dim + 1) == 0;
  }
  if (network().mapper) set_weight(network().mapper->weight, map);
  const Tensor means =
      linear(standardizer(mean_features(media_, tracks_of(train), classes, standardizer)), map);
  if (sum(abs(means - mean(means))).item() == 0) {
    throw InputError(data.media(), ": the features are the same for every class");
  }
  set_weight(network().prototypes, means);
}

// Copies what the two models share. What depends on the length of a window starts afresh if
// that differs, and so do the two gates when the input changes from frames to features.
void Sgear::transfer_from(Sgear& earlier) {
  const Config &from = earlier.settings_.config, &to = settings_.config;
  TensorMap values = with_own_classes(earlier.network().state(), earlier.classes), wanted;
  if (from.from_frames() && to.from_frames()) {
    values["backbone.model.pos_embed"] =
        resize_positions(earlier.network().vit->positions, to.image_size / to.patch_size).detach();
  }
  std::vector<std::string> fresh;
  for (const auto& [name, tensor] : network().state()) {
    const bool by_frame = name.ends_with("tpl_weights") || name.ends_with("tmp_weighting");
    const bool of_memory = name.starts_with("recall.") || name.starts_with("classifiers.linear.");
    const bool of_order = name.starts_with("classifiers.step.");
    const bool of_input = name.starts_with("backbone.") || name.starts_with("TCA.") ||
                          name.starts_with("mapper") || of_memory || of_order || name == "alpha" ||
                          name == "balancer";
    if ((by_frame && from.num_frames != to.num_frames) ||
        (of_input && (from.path != to.path || (!to.from_frames() && from.feature_dim != to.feature_dim))) ||
        (of_memory && !from.remembers()) || (of_order && from.order_weight == 0) ||
        (name.starts_with("ProtAttn.") && !from.use_pa) ||
        (name.starts_with("TCA.") && from.tca_depth == 0)) {
      fresh.push_back(name);
    } else {
      wanted[name] = tensor;
    }
  }
  std::erase_if(values, [&](const auto& entry) { return !wanted.contains(entry.first); });
  load_state(values, wanted, init);
  if (!fresh.empty()) std::cerr << "Not taken from " << init.string() << ": " << some_of(fresh, 6) << '\n';
}

// From a recognition run, its mixed prediction for the first 20 training clips of each class. From any other
// run, its own prototypes.
Tensor Sgear::recognized_prototypes(const Plan& plan) {
  constexpr int kClipsOfAClass = 20;
  Sgear source(visual_prototypes);
  source.load(RunFolder(visual_prototypes), plan.request.device);
  if (!source.settings_.recognizes()) {
    require_same_classes(source.classes, visual_prototypes, classes, data.annotations);
    return source.network().prototypes.detach().to(Options{});
  }

  std::cerr << "Making the visual prototypes with " << visual_prototypes.string() << '\n';
  if (source.settings_.config.path == settings_.config.path) source.data = data;
  const Annotations& annotations = plan.subsets.annotations;
  const Dataset train = source.open(annotations.subset(settings_.train_subset), annotations,
                                    Use::trained_model, plan.request.device);
  require_trained_units(source, train);
  std::map<int64_t, int> taken;
  std::vector<Clip> clips;
  for (const Clip& clip : cut_clips(source.tracks_of(train), ClassNumbers(classes), source.settings_)) {
    if (clip.label >= 0 && ++taken[clip.label] <= kClipsOfAClass) clips.push_back(clip);
  }
  const Tensor mixed = source.run(clips, 1, [](const Output& out) { return out.mixed; });
  ClassMeans means(classes, mixed.size(1));
  for (int64_t i = 0; i < std::ssize(clips); ++i) {
    means.add(clips[i].label, mixed.data<float>() + i * mixed.size(1));
  }
  return means.means();
}

}  // namespace fg::sgear
