#include "train/sgear/inputs.h"

namespace fg::sgear {
namespace {

// The part of the cache that is left to decoded frames when it also holds tokens.
constexpr int64_t kFramesShare = 8;

// A change of 1% of the range counts about as much as one from 10% to 20%,
// so slow and faint motion shows too.
float motion_between(float now, float before) { return std::log1p(100 * std::abs(now - before)); }

}  // namespace

Loader::Loader(const RunSettings& settings, const Dataset& media, Standardizer standardizer,
               const Network& network)
    : settings_(settings), media_(media), standardizer_(std::move(standardizer)) {
  if (!network.vit) return;
  int64_t bytes = settings.cache_bytes();
  if (settings.config.freeze_backbone) {
    frozen_vit_ = network.vit;
    token_cache_ = std::make_shared<Cache<Place, Tensor>>(bytes - bytes / kFramesShare);
    bytes /= kFramesShare;
  }
  Progress progress(std::ssize(media.recordings), "videos");
  store_ = std::make_shared<FrameStore>(media.recordings, frame_side(), bytes,
                                        [&] { progress.advance(1, "decoding"); });
}

Tensor Loader::for_training(std::span<const Clip> clips) const {
  if (!store_ || frozen_vit_) return for_evaluation(clips, 0);
  const std::vector<double> draws = uniform({std::ssize(clips), 4}).values();
  const auto sizes = static_cast<double>(settings_.resize_max - settings_.resize_min + 1);
  std::vector<Tensor> parts;
  for (const double* draw = draws.data(); const Clip& clip : clips) {
    const int64_t size =
        std::min(settings_.resize_min + static_cast<int64_t>(draw[0] * sizes), settings_.resize_max);
    parts.push_back(
        pixels(clip, {size, settings_.config.image_size, draw[1], draw[2], settings_.flip && draw[3] < 0.5}));
    draw += 4;
  }
  return concat(parts, 0);
}

Tensor Loader::run(const Network& network, std::span<const Clip> clips, int64_t steps,
                   const std::function<Tensor(const Output&)>& pick) const {
  const NoGrad no_grad;
  const Options options = network.prototypes.options();
  const Recollection memory = memory_of(clips);
  const Tensor means = memory.means.defined() ? memory.means.to(options) : Tensor();
  Tensor total = zeros({});
  for (int64_t crop = 0; crop < crops(); ++crop) {
    Output out = network(for_evaluation(clips, crop).to(options), steps, means);
    if (memory.expected.defined() && steps == 1) {
      out.logits = out.logits + network.config.order_weight * memory.expected.to(options);
    }
    total = total + pick(out).to(Options{});
  }
  return total / static_cast<double>(crops());
}

// Three crops lie at the top left, the centre and the bottom right.
Tensor Loader::for_evaluation(std::span<const Clip> clips, int64_t crop) const {
  if (!store_) return features(clips);
  const double place = crops() == 1 ? 0.5 : static_cast<double>(crop) / 2;
  std::vector<Tensor> parts;
  for (const Clip& clip : clips) {
    parts.push_back(frozen_vit_
                        ? tokens(clip)
                        : pixels(clip, {settings_.resize_eval, settings_.config.image_size, place, place}));
  }
  return concat(parts, 0);
}

Tensor Loader::features(std::span<const Clip> clips) const {
  const int64_t width = settings_.config.feature_dim;
  Tensor rows({std::ssize(clips), settings_.config.num_frames, width}, {});
  auto* next = rows.mutable_data<float>();
  for (const Clip& clip : clips) {
    for (const int64_t frame : clip.frames) {
      media_.features[clip.source].read_row(frame, next);
      next += width;
    }
  }
  return standardizer_(rows);
}

// [1, T, 3, S, S]:  (1 - motion) (x - mean) / std + motion ln(1 + 100 |x - x 1/30 s earlier|)
Tensor Loader::pixels(const Clip& clip, const View& view) const {
  const std::map<int64_t, Frame> frames = decoded(clip);
  const int64_t area = view.crop * view.crop;
  const auto share = static_cast<float>(settings_.motion);
  Tensor result({1, std::ssize(clip.frames), 3, view.crop, view.crop}, {});
  auto* x = result.mutable_data<float>();
  std::vector<float> before(3 * area);
  for (const int64_t frame : clip.frames) {
    render(*frames.at(frame), view, x);
    if (share > 0) render(*frames.at(frame_before(clip.source, frame)), view, before.data());
    for (int channel = 0; channel < 3; ++channel) {
      const auto mean = static_cast<float>(settings_.pixel_mean[channel]),
                 deviation = static_cast<float>(settings_.pixel_std[channel]);
      for (int64_t i = channel * area; i < (channel + 1) * area; ++i) {
        x[i] = (1 - share) * (x[i] - mean) / deviation +
               (share > 0 ? share * motion_between(x[i], before[i]) : 0);
      }
    }
    x += 3 * area;
  }
  return result;
}

// [1, T, N, d] from the centre crop. Without TCA only the class token is read, and kept.
Tensor Loader::tokens(const Clip& clip) const {
  std::map<int64_t, Tensor> found;
  Clip missing{clip.source, {}};
  for (const int64_t frame : std::set(clip.frames.begin(), clip.frames.end())) {
    const auto cached = token_cache_->find({clip.source, frame});
    if (cached) found[frame] = *cached;
    if (!cached) missing.frames.push_back(frame);
  }
  if (!missing.frames.empty()) {
    const NoGrad no_grad;
    const int64_t side = settings_.config.image_size;
    const Tensor images = reshape(pixels(missing, {settings_.resize_eval, side}), {-1, 3, side, side});
    const Tensor all = slice((*frozen_vit_)(images.to(frozen_vit_->options())), 1, 0, kept_tokens());
    for (int64_t i = 0; const int64_t frame : missing.frames) {
      found[frame] = cloned(slice(all, 0, i++, 1)).to(Options{});
      token_cache_->insert({clip.source, frame}, found[frame], 4 * found[frame].numel());
    }
  }
  const std::vector<Tensor> rows = transformed(clip.frames, [&](int64_t frame) { return found[frame]; });
  return reshape(concat(rows, 0), {1, std::ssize(rows), kept_tokens(), settings_.config.dim});
}

int64_t Loader::frame_before(int64_t source, int64_t frame) const {
  return std::max<int64_t>(frame - std::max<int64_t>(std::llround(media_.videos[source].clock.rate / 30), 1),
                           0);
}

std::map<int64_t, Frame> Loader::decoded(const Clip& clip) const {
  std::set<int64_t> frames;
  for (const int64_t frame : clip.frames) {
    frames.insert({frame, settings_.motion > 0 ? frame_before(clip.source, frame) : frame});
  }
  return store_->get(clip.source, frames);
}

void Loader::decode(std::span<const Clip> clips) const {
  if (!store_) return;
  for (Clip clip : clips) {
    if (token_cache_) {
      std::erase_if(clip.frames, [&](int64_t frame) { return token_cache_->contains({clip.source, frame}); });
    }
    decoded(clip);
  }
}

void Loader::preload(std::span<const Clip> clips) const {
  Progress progress(std::ssize(clips), "clips");
  for (size_t i = 0; store_ && store_->holds_all() && i < clips.size(); ++i) {
    decoded(clips[i]);
    progress.advance(1, "decoding");
  }
  if (!frozen_vit_) return;
  std::set<Place> places;
  for (const Clip& clip : clips) {
    for (const int64_t frame : clip.frames) places.insert({clip.source, frame});
  }
  const int64_t bytes =
      std::ssize(places) * 4 * kept_tokens() * settings_.config.dim * kFramesShare / (kFramesShare - 1);
  if (bytes <= settings_.cache_bytes()) return;
  warn(
      "the frozen ViT's tokens do not fit in the cache, so frames will be computed again. They need "
      "cache_mb=",
      (bytes >> 20) + 1, '.');
}

}  // namespace fg::sgear
