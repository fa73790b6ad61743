// From features to detections.
#include "autograd/inspect.h"
#include "train/hat/hat.h"

namespace fg::hat {

// On the CPU, eight summaries at a time are enough to hide the reading of their weights.
// A GPU repeats one graph.
Predictor::Predictor(const Network& network, const Windows& windows, Standardizer standardizer)
    : windows_(windows),
      standardizer_(std::move(standardizer)),
      options_(network.options()),
      sliding_(std::make_shared<SlidingNetwork>(network, /*ahead=*/on_host(options_.device) ? 7 : 0)),
      replay_(
          [sliding = sliding_](const Tensor& rows) {
            const Output out = (*sliding)(rows);
            return std::vector{softmax(out.class_logits), out.regression};
          },
          options_.device, /*records=*/!FindNan::active()) {}

Predictions Predictor::operator()(int64_t first, int64_t count) {
  const NoGrad no_grad;
  if (first != next_) sliding_->restart(standardizer_(windows_.rows_before(first)).to(options_));
  next_ = first + count;
  const std::vector<Tensor> heads =
      replay_(standardizer_(windows_.rows(first, count)).to(Options{options_.dtype}));
  Predictions predictions{heads[0].to(Options{}), heads[1].to(Options{}), first};
  if (std::isfinite(sum(predictions.probabilities).item() + sum(predictions.regression).item())) {
    return predictions;
  }
  throw Error(
      "the network's output is not finite. Either training diverged, or these features are far larger than "
      "those it was trained on.");
}

Voter::Voter(const RunSettings& settings, const StepClassifier& classifier, const Clock& clock)
    : layer_(classifier.layer),
      memory_(classifier.standardizer, settings.pace_seconds * clock.rate),
      detector_(settings.config, settings.pace_seconds * clock.rate, settings.max_delay * clock.rate) {}

std::vector<Proposal> Voter::push(const std::vector<float>& row, const std::vector<Proposal>& proposals) {
  const NoGrad no_grad;
  const Tensor logits = layer_(memory_.add(row).to(layer_.options()));
  return detector_.push(softmax(logits).values(), proposals);
}

void Hat::predict(const Dataset& data, const std::function<void(size_t, const Predictions&)>& use) {
  const int64_t batch =
      settings_.loop.micro_batch > 0 ? settings_.loop.micro_batch : settings_.loop.batch_size;
  int64_t own_steps = 0;
  for (int64_t video = 0; video < std::ssize(data.videos); ++video) {
    own_steps += is_own(video) ? data.features[video].rows() : 0;
  }
  Progress progress(own_steps, "steps");
  const auto predict_video = [&](int64_t video) {
    const Windows windows({data.features[video]}, settings_.config.window());
    Predictor predictor(network(), windows, standardizer);
    std::vector<Tensor> probabilities, regression;
    for (int64_t first = 0; first < windows.size(); first += batch) {
      const Predictions part = predictor(first, std::min(batch, windows.size() - first));
      probabilities.push_back(part.probabilities);
      regression.push_back(part.regression);
      progress.advance(part.steps(), text("predicting  video ", video + 1, '/', data.videos.size()));
    }
    return std::vector{concat(probabilities, 0), concat(regression, 0)};
  };
  share_out(std::ssize(data.videos), predict_video, [&](int64_t video, const std::vector<Tensor>& heads) {
    use(video, {heads[0], heads[1]});
  });
}

Detection Hat::detection_of(const Proposal& proposal, const Clock& clock) const {
  const double scale = clock.step / settings_.proposal_unit(clock.step);
  const double start = scale * proposal.time.start + clock.delay;
  const double end = scale * proposal.time.end + clock.delay;
  const double reported = clock.seconds_at(static_cast<double>(proposal.step));
  return {{rounded_seconds(start), rounded_seconds(end), classes[proposal.label].name},
          proposal.score,
          rounded_seconds(reported)};
}

std::vector<Detection> Hat::detect(const Predictions& predictions, const Array& rows,
                                   const Clock& clock) const {
  const Config& config = settings_.config;
  const double unit = settings_.proposal_unit(clock.step);
  std::vector<Proposal> kept;
  if (step_classifier) {
    Voter voter(settings_, *step_classifier, clock);
    for (int64_t t = 0; t < predictions.steps(); ++t) {
      std::ranges::copy(voter.push(rows.row(t), propose(config, predictions, t, unit)),
                        std::back_inserter(kept));
    }
    std::ranges::copy(voter.finish(), std::back_inserter(kept));
  } else if (suppression) {
    kept = detect_online(config, *suppression, predictions, unit);
  } else {
    kept = detect_offline(config, predictions, unit);
  }
  return transformed(kept, [&](const Proposal& proposal) { return detection_of(proposal, clock); });
}

Results Hat::detect(const Dataset& data) {
  Results results;
  predict(data, [&](size_t video, const Predictions& predictions) {
    results.emplace_back(data.videos[video].name,
                         detect(predictions, data.features[video], data.videos[video].clock));
  });
  return results;
}

}  // namespace fg::hat
