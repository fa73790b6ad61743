#include <future>

#include "engine/host_device.h"
#include "train/sgear/sgear.h"

namespace fg::sgear {

Tensor Sgear::run(std::vector<Clip> clips, int64_t steps, const Pick& pick) {
  const Config& model = settings_.config;
  const LoopOptions& loop = settings_.loop;
  if (model.num_frames + steps - 1 > model.decoder_positions) {
    throw InputError("a roll-out of ", steps, " steps needs decoder_positions=", model.num_frames + steps - 1,
                     ", and the run has ", model.decoder_positions);
  }
  if (clips_.empty()) report_missing_rows(media_, clips);  // training has done so
  if (model.remembers()) remember(media_, network(), standardizer, order_, clips);
  const Loader& source = loader();

  // The released variant mixes the clips of a batch, and a later clip may show the answer.
  const int64_t size = model.released() ? 1 : loop.micro_batch > 0 ? loop.micro_batch : loop.batch_size;

  Progress progress(std::ssize(clips), "clips");
  std::vector<Tensor> results;
  const auto batch = [&](int64_t index) {
    const int64_t first = std::min(index * size, std::ssize(clips));
    return std::span(clips).subspan(first, std::min(size, std::ssize(clips) - first));
  };
  const auto run_batch = [&](int64_t index) {
    const auto ahead =
        std::async(std::launch::async, [&] { source.decode(batch(index + ranks::place().count)); });
    return std::vector{source.run(network(), batch(index), steps, pick)};
  };
  share_out(ceil_div(std::ssize(clips), size), run_batch,
            [&](int64_t index, const std::vector<Tensor>& result) {
              results.push_back(result[0]);
              progress.advance(std::ssize(batch(index)), "predicting");
            });
  return concat(results, 0);
}

SampleLogits Sgear::logits(const Dataset& data, double tau_a, int64_t steps) {
  RunSettings shifted = settings_;
  shifted.tau_a = tau_a;
  const std::vector<Clip> clips = cut_clips(tracks_of(data), ClassNumbers(classes), shifted);
  SampleLogits result{{}, run(clips, steps, [](const Output& out) { return out.logits; }), tau_a};
  for (const Clip& clip : clips) result.samples.push_back({clip.segment->id, clip.segment->start});
  return result;
}

// The decoder's further steps make up for the difference to the tau_a of training.
SampleLogits Sgear::roll_out(const Dataset& data, double tau_a) {
  const double further = (tau_a - settings_.tau_a) * settings_.frame_rate;  // in frames of the window
  if (further < -0.01 || std::abs(further - std::round(further)) > 0.01) {
    throw InputError("a roll-out starts at the run's tau_a, ", settings_.tau_a,
                     " s, and goes on in steps of ", roll_out_step(), " s, so it cannot reach ", tau_a, " s");
  }
  return logits(data, tau_a, 1 + std::llround(further));
}

// Anticipation of every frame that follows the first 20% and 30% of each video (Abu Farha et al., CVPR 2018).
// Step n of a roll-out labels the frames between n - 1 and n window frames ahead.
// Frames with no label are left out.
Json Sgear::dense_scores(const Dataset& data) {
  const RunSettings& settings = settings_;
  const ClassNumbers numbers(classes);
  constexpr int64_t kObserved[] = {20, 30}, kPredicted[] = {10, 20, 30, 50};  // percent
  Json rows;
  for (const int64_t observed : kObserved) {
    std::map<int64_t, ClassHits> hits;
    for (const Track& track : tracks_of(data)) {
      const auto frames_in = [&](int64_t percent) { return percent * track.frames / 100; };
      const int64_t seen = frames_in(observed), end = frames_in(observed + std::end(kPredicted)[-1]);
      if (seen == 0) continue;
      const auto step_of = [&](int64_t frame) {
        return static_cast<int64_t>((static_cast<double>(frame - seen) + 0.5) / track.clock.rate *
                                    settings.frame_rate);
      };
      const Clip clip{track.source, window_frames(track, seen - 1, track.end_of(seen - 1), settings)};
      const int64_t steps = step_of(end - 1) + 1;
      const auto all_steps = [&](const Output& out) {
        return network().classify(slice(out.z, 1, settings.config.num_frames - 1, steps));
      };
      const std::vector<double> best = top_k(run({clip}, steps, all_steps), 1).values();

      for (int64_t frame = seen; frame < end; ++frame) {
        const int64_t label =
            label_at((static_cast<double>(frame) + 0.5) / track.clock.rate + track.clock.delay,
                     track.video.segments, numbers);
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

}  // namespace fg::sgear
