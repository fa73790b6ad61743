#include "train/sgear/inputs.h"

#include "engine/storage.h"

namespace fg::sgear {

std::vector<Setting> RunSettings::own_table() {
  constexpr double kWidth = 65536, kSteps = 16384, kLayers = 256, kCount = 1 << 20, kWeight = 1e6,
                   kSide = 4096;
  Config& c = config;
  return {
      {"variant", &c.variant, 0, 0, {"released", "paper"}},
      {"path", &c.path, 0, 0, {"frames", "features"}},
      {"num_classes", &c.num_classes, 2, kWidth},
      {"num_frames", &c.num_frames, 2, kSteps},
      {"frame_rate", &frame_rate, 1e-6, 1e6},
      {"tau_o", &tau_o, 1e-6, 1e9},
      {"shifts", &shifts, -kSteps, kSteps},
      {"feature_dim", &c.feature_dim, 1, kCount},
      {"standardize", &standardize},
      {"pace_seconds", &c.pace_seconds, 0, kMaxSeconds},
      {"input_dropout", &c.input_dropout, 0, 0.99},
      {"linear_share", &c.linear_share, 0, 1},
      {"order_weight", &c.order_weight, 0, 10},
      {"feature_mix", &feature_mix, 0, 1},

      {"backbone", &backbone},
      {"freeze_backbone", &c.freeze_backbone},
      {"image_size", &c.image_size, 0, kSide},
      {"patch_size", &c.patch_size, 1, kSide},
      {"resize_min", &resize_min, 1, 2 * kSide},
      {"resize_max", &resize_max, 1, 2 * kSide},
      {"resize_eval", &resize_eval, 1, 2 * kSide},
      {"crops", &crops, 1, 3},
      {"pixel_mean", &pixel_mean, 0, 1},
      {"pixel_std", &pixel_std, 1e-3, 1},
      {"motion", &motion, 0, 1},
      {"dim", &c.dim, 1, kWidth},
      {"head_dim", &c.head_dim, 1, kWidth},
      {"vit_depth", &c.vit_depth, 1, kLayers},
      {"vit_heads", &c.vit_heads, 1, kWidth},
      {"vit_eps", &c.vit_eps, 1e-20, 1},
      {"vit_layer_scale", &c.vit_layer_scale},
      {"tca_depth", &c.tca_depth, 0, kLayers},
      {"use_pa", &c.use_pa},
      {"pa_k", &c.pa_k, 1, kWidth},
      {"decoder_dim", &c.decoder_dim, 1, kWidth},
      {"decoder_depth", &c.decoder_depth, 1, kLayers},
      {"decoder_heads", &c.decoder_heads, 1, kWidth},
      {"decoder_positions", &c.decoder_positions, 2, kWidth},
      {"decoder_dropout", &c.decoder_dropout, 0, 0.99},
      {"head_dropout", &c.head_dropout, 0, 0.99},
      {"w_sem", &c.w_sem, 0, kWeight},
      {"w_reg", &c.w_reg, 0, kWeight},
      {"w_cls", &c.w_cls, 0, kWeight},
      {"w_past", &c.w_past, 0, kWeight},
      {"w_feat", &c.w_feat, 0, kWeight},
      {"accumulation", &loop.accumulation, 1, kCount},
      {"warmup_epochs", &warmup_epochs, 0, kCount},
      {"optimizer", &optimizer, 0, 0, {"sgd", "adam", "adamw"}},
      {"lr", &lr, 0, kWeight},
      {"momentum", &momentum, 0, 1},
      {"nesterov", &nesterov},
      {"weight_decay", &weight_decay, 0, kWeight},
      {"cache_mb", &cache_mb, 0, 1e9},
  };
}

void RunSettings::complete() {
  const auto preset = [&](const char* key, const Json& value) {
    if (source(key) == Source::preset) set(key, value, Source::preset);
  };
  preset("tau_o", static_cast<double>(config.num_frames) / frame_rate);
  preset("use_pa", config.released() || !recognizes() || !config.from_frames());
  if (!config.from_frames()) preset("w_sem", 0);
  if (!config.from_frames() && config.released()) preset("w_past", 0);

  if (!config.from_frames()) return preset("image_size", 0);  // it is then the extractor's

  // A block saves about 16 numbers for each that it is given. Past 8 GiB of those, a 16 GB card is too small.
  const int64_t clips = loop.micro_batch > 0 ? std::min(loop.micro_batch, loop.batch_size) : loop.batch_size;
  const int64_t blocks = config.tca_depth + (config.freeze_backbone ? 0 : config.vit_depth);
  const double given = static_cast<double>(clips * config.num_frames) *
                       static_cast<double>(config.vit().num_tokens() * config.dim);
  preset("recompute", 16 * given * static_cast<double>(blocks * sizeof(float)) > 0x1p33);

  preset("flip", true);

  // The authors' sizes for 384 and 224 pixels, and for other images in proportion to the first.
  const int64_t side = config.image_size;
  preset("resize_min", side == 224 ? 248 : side);
  preset("resize_max", std::max(side == 224 ? 280 : (side * 425 + 192) / 384, resize_min));
  preset("resize_eval", side == 224 ? 248 : (side * 388 + 192) / 384);
}

void RunSettings::validate() const {
  const Config& c = config;
  Faults faults;
  faults.attempt([&] { TrainingSettings::validate(); });
  const auto require_divisor = [&](const char* key, int64_t value, const char* whole_key, int64_t whole) {
    if (whole % value != 0) faults.add(key, " is ", value, "; it must divide ", whole_key, ", ", whole);
  };
  const auto require_order = [&](const char* key, int64_t value, const char* limit_key, int64_t limit) {
    if (value > limit) faults.add(key, " is ", value, "; it must be at most ", limit_key, ", ", limit);
  };
  require_divisor("decoder_heads", c.decoder_heads, "decoder_dim", c.decoder_dim);
  require_order("num_frames", c.num_frames, "decoder_positions", c.decoder_positions);
  require_order("pa_k", c.pa_k, "num_classes", c.num_classes);
  if (c.released() || (c.from_frames() && c.tca_depth > 0)) {
    require_divisor("head_dim", c.head_dim, "dim", c.dim);
  }
  if (c.released() && c.use_pa) {
    require_order("in the released variant num_frames", c.num_frames, "num_classes", c.num_classes);
  }
  if (c.released() && c.pa_k > 1) faults.add("pa_k belongs to variant=paper");
  if (c.w_sem + c.w_reg + c.w_cls + c.w_past + c.w_feat == 0) faults.add("every loss has the weight 0");
  if ((c.linear_share > 0 || c.order_weight > 0) && !c.remembers()) {
    faults.add("linear_share and order_weight need a run that is trained with pace_seconds above 0");
  }
  if (c.from_frames() && (c.remembers() || c.input_dropout > 0 || feature_mix > 0)) {
    faults.add("pace_seconds, input_dropout and feature_mix need path=features");
  }
  if (c.from_frames()) {
    require_divisor("vit_heads", c.vit_heads, "dim", c.dim);
    require_divisor("patch_size", c.patch_size, "image_size", c.image_size);
    require_order("patch_size", c.patch_size, "image_size", c.image_size);
    require_order("image_size", c.image_size, "resize_min", resize_min);
    require_order("image_size", c.image_size, "resize_eval", resize_eval);
    require_order("resize_min", resize_min, "resize_max", resize_max);
    if (crops == 2) faults.add("crops must be 1 or 3");
    if (pixel_mean.size() != 3 || pixel_std.size() != 3) {
      faults.add("pixel_mean and pixel_std need three numbers each");
    }
  } else if (has_backbone() || c.freeze_backbone || motion > 0) {
    faults.add("backbone, freeze_backbone and motion need --videos, not --features");
  }

  const int64_t image_blocks = c.from_frames() ? c.vit_depth + c.tca_depth : 0;
  require_room(static_cast<double>(
                   12 * (image_blocks * c.dim * c.dim + c.decoder_depth * c.decoder_dim * c.decoder_dim)),
               faults);
  faults.throw_if_any();
}

int64_t RunSettings::cache_bytes() const { return cache_mb > 0 ? cache_mb << 20 : host_memory_bytes() / 4; }

}  // namespace fg::sgear
