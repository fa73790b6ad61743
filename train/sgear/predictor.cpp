#include "train/sgear/predictor.h"

#include <future>

#include "data/stores/units.h"
#include "train/distributed/sharing.h"
#include "train/run/progress.h"

namespace fg::sgear {

Predictor::Predictor(const TrainedModel& model, const Loader& loader, std::span<const Track> tracks,
                     const Media* unchecked)
    : config_(model.config),
      network_(model.network),
      loader_(loader),
      tracks_(tracks),
      unchecked_(unchecked) {
  network_.set_training(false);
}

Tensor Predictor::run(std::span<const Clip> clips, int64_t steps,
                      const std::function<Tensor(const Output&)>& pick) const {
  const auto& [model, loop] = std::tie(config_.settings.config, config_.settings.loop);
  if (model.num_frames + steps - 1 > model.decoder_positions) {
    throw InputError("a roll-out of ", steps, " steps needs decoder_positions=", model.num_frames + steps - 1,
                     ", and the run has ", model.decoder_positions);
  }
  if (unchecked_ != nullptr) report_missing_rows(*unchecked_, clips);

  // The released variant mixes the clips of a batch, and a later clip may show the answer.
  const int64_t size = model.released() ? 1 : loop.micro_batch > 0 ? loop.micro_batch : loop.batch_size;

  Progress progress(std::ssize(clips), "clips");
  std::vector<Tensor> results;
  const auto batch = [&](int64_t index) {
    const int64_t first = std::min(index * size, std::ssize(clips));
    return clips.subspan(first, std::min(size, std::ssize(clips) - first));
  };
  const auto run_batch = [&](int64_t index) {
    const auto ahead =
        std::async(std::launch::async, [&] { loader_.decode(batch(index + ranks::place().count)); });
    return std::vector{loader_.run(network_, batch(index), steps, pick)};
  };
  share_out(ceil_div(std::ssize(clips), size), run_batch,
            [&](int64_t index, const std::vector<Tensor>& result) {
              results.push_back(result[0]);
              progress.advance(std::ssize(batch(index)), "predicting");
            });
  return concat(results, 0);
}

SampleLogits Predictor::logits(double tau_a, bool roll_out) const {
  RunSettings settings = config_.settings;
  const double further = (tau_a - settings.tau_a) * settings.frame_rate;  // in frames of the window
  if (roll_out && (further < -0.01 || std::abs(further - std::round(further)) > 0.01)) {
    throw InputError("a roll-out starts at the run's tau_a, ", settings.tau_a, " s, and goes on in steps of ",
                     1 / settings.frame_rate, " s, so it cannot reach ", tau_a, " s");
  }
  settings.tau_a = tau_a;
  const std::vector<Clip> clips = cut_clips(tracks_, ClassNumbers(config_.classes), settings);
  SampleLogits result{
      {},
      run(clips, roll_out ? 1 + std::llround(further) : 1, [](const Output& out) { return out.logits; }),
      tau_a};
  for (const Clip& clip : clips) result.samples.push_back({clip.segment->id, clip.segment->start});
  return result;
}

// Step n of a roll-out labels the frames between n - 1 and n window frames ahead.
// Frames with no label are left out.
Json Predictor::dense() const {
  const RunSettings& settings = config_.settings;
  const ClassNumbers classes(config_.classes);
  constexpr int64_t kObserved[] = {20, 30}, kPredicted[] = {10, 20, 30, 50};  // percent
  Json rows;
  for (const int64_t observed : kObserved) {
    std::map<int64_t, ClassHits> hits;
    for (const Track& track : tracks_) {
      const auto frames_in = [&](int64_t percent) { return percent * track.frames / 100; };
      const int64_t seen = frames_in(observed), end = frames_in(observed + std::end(kPredicted)[-1]);
      if (seen == 0) continue;
      const auto step_of = [&](int64_t frame) {
        return static_cast<int64_t>((static_cast<double>(frame - seen) + 0.5) / track.rate *
                                    settings.frame_rate);
      };
      const Clip clip{track.source, window_frames(track, seen - 1, track.end_of(seen - 1), settings)};
      const int64_t steps = step_of(end - 1) + 1;
      const auto all_steps = [&](const Output& out) {
        return network_.classify(slice(out.z, 1, settings.config.num_frames - 1, steps));
      };
      const std::vector<double> best = top_k(run({&clip, 1}, steps, all_steps), 1).values();

      for (int64_t frame = seen; frame < end; ++frame) {
        const int64_t label = label_at((static_cast<double>(frame) + 0.5) / track.rate + track.delay,
                                       track.video.segments, classes);
        for (const int64_t predicted : kPredicted) {
          if (label >= 0 && frame < frames_in(observed + predicted)) {
            hits[predicted].add(label, std::llround(best[step_of(frame)]) == label);
          }
        }
      }
    }
    for (const int64_t predicted : kPredicted) {
      rows.push_back({{"observed", static_cast<double>(observed) / 100},
                      {"predicted", static_cast<double>(predicted) / 100},
                      {"mean_class_accuracy", hits[predicted].class_mean()}});
    }
  }
  return rows;
}

OpenSubset::OpenSubset(TrainedModel& model, const Annotations& annotations, const std::string& subset,
                       Device device)
    : media(open_media({model.config.data, device, 0, /*trained=*/true, annotations.counts_frames},
                       annotations.subset(subset), model.config.settings)),
      loader(model.config.settings, media, model.inputs, model.network),
      predictor(model, loader, media.tracks, &media) {
  if (model.config.settings.extractor != "none") return;
  require_trained_units(model.inputs.standardizer, media.features, annotations.subset(subset));
}

}  // namespace fg::sgear
