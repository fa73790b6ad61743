#include <cstdio>

#include "models/hat/detection.h"
#include "models/hat/loss.h"
#include "tests/labs/grader.h"

namespace fg::lab::of_hat {

using namespace hat;

// Of two classes, with a target for the first alone.
Tensor loss_of_first(const Tensor& logits, double y, double g) {
  return focal_loss(logits, from_values({2}, {y, 0}, logits.options()), full({2}, g, logits.options()));
}

void focal() {
  const double y = draw(0.2, 1), g = draw(0.1, 2);
  const Tensor logits = from_values({2}, {std::log(3), 0}, kExact);  // p = 3/4
  require(close(loss_of_first(logits, y, 0).item(), -y * std::log(0.75)),
          "with g = 0 the loss is the cross-entropy, -y ln p");
  require(close(loss_of_first(logits, y, g).item() * std::pow(4, g), -y * std::log(0.75)),
          "the focus (1 - p)^g is wrong");
  require(focal_loss(zeros({4, 3, 2}), ones({4, 3, 2}), ones({2})).shape() == Shape{4, 3},
          "there is one loss for each row, summed over the classes");
  const CheckResult check = gradcheck([&](Args a) { return loss_of_first(a[0], y, g); }, {logits});
  require(static_cast<bool>(check), "the focus depends on p too, and must stay on the tape: ", check.message);
  for (const double extreme : {200.0, -200.0}) {
    const Tensor z = parameter(from_values({2}, {extreme, 0}));
    const Tensor loss = loss_of_first(z, 1, 0.025);
    backward(loss);
    require(std::isfinite(loss.item()) && std::isfinite(sum(grad(z)).item()), "at a logit of ", extreme,
            " the result is not finite. q needs a floor.");
  }
}

void ratio() {
  const double low = draw(0.1, 0.2), high = draw(0.7, 0.9), mean = (low + high) / 2;
  const auto logits = [](const Values& g, bool released) {
    return (-log(1 / focal_ratios(from_values({3}, g, kExact), released) - 1)).values();
  };
  const Values paper = logits({low, mean, high}, false), released = logits({low, mean, high}, true);
  require(close(paper.at(1), 0), "a class at the mean has the ratio 1/2");
  require(close(paper.at(2) - paper[0], 1), "before the sigmoid, the best served class is 1 above the worst");
  require(close(released.at(0), -mean) && close(released.at(2), 1 - mean),
          "if `released`, the mean is subtracted without being scaled");
  require(close(logits({low, low, low}, false)[0], 0), "if all classes are alike, the spread counts as 1");
}

// Decoding a target must give back the action that it was made from.
void decodes() {
  const Config config;
  const Action action{{draw(20, 21), draw(28, 29)}, 0};
  const Moment moment{{&action, 1}, 30};
  const Values targets = make_targets(config, {&moment, 1}).regression.values();
  const Interval found = decode(30, 8, targets[6], targets[7]);  // of the anchor that is 8 steps long
  require(close(found.end, action.time.end, 1e-6), "the end is ", found.end, ", not ", action.time.end,
          ". The offset counts in anchors, from t.");
  require(close(found.start, action.time.start, 1e-6), "the start is ", found.start, ", not ",
          action.time.start, ". The length is a logarithm, and runs back from the decoded end.");
  require(std::isfinite(decode(30, 8, 0, 1000).start), "a log_length of 1000 must still give a finite start");
}

void suppresses() {
  const Config config;
  std::vector<Proposal> all;
  for (int64_t i = 0; i < 120; ++i) {
    const double start = draw(0, 60);
    all.push_back({{start, start + draw(2, 12)}, draw(0, 1), roll(0, 2), /*step=*/i});
  }
  const std::vector<Proposal> kept = suppress(config, all);
  require(std::is_sorted(kept.begin(), kept.end(),
                         [](const auto& a, const auto& b) { return a.score > b.score; }),
          "the result must come best first");
  for (const Proposal& one : all) {
    const auto times =
        std::count_if(kept.begin(), kept.end(), [&](const auto& other) { return other.step == one.step; });
    const bool beaten = std::any_of(kept.begin(), kept.end(), [&](const auto& other) {
      return other.label == one.label && other.score > one.score && repeats(config, one, other.time);
    });
    require(times == (beaten ? 0 : 1),
            beaten ? "a proposal was kept that repeats a better one of its class"
                   : "a proposal was dropped that repeats no better, kept one of its own class");
  }
}

// A small HAT learns one made-up video, whose features are the class that is on show, in noise.
void detects() {
  const Config config{.num_classes = 2,
                      .feat_dim = 4,
                      .hidden_dim = 16,
                      .ffn_dim = 16,
                      .short_len = 8,
                      .history_len = 4,
                      .history_tokens = 2,
                      .anchors = {4, 6},
                      .enc_layers = 1,
                      .enc_heads = 2,
                      .dec_layers = 1,
                      .dec_heads = 2,
                      .compress_layers = 1,
                      .compress_heads = 2,
                      .refine_layers = 0,
                      .fuse_layers = 1,
                      .fuse_heads = 2,
                      .dropout = 0,
                      .skip_dropout = 0,
                      .score_threshold = 0.5};
  constexpr int64_t kSteps = 52, kPast = 11;
  std::vector<Action> actions;
  Values shown((kPast + kSteps) * 4);
  for (int64_t i = 0; i < 4; ++i) {
    const int64_t start = 2 + 12 * i, end = start + roll(4, 6);
    actions.push_back({{static_cast<double>(start), static_cast<double>(end)}, i % 2});
    for (int64_t t = start; t < end; ++t) shown[(kPast + t) * 4 + i % 2 * 2] = 3;
  }
  const Tensor video = from_values({kPast + kSteps, 4}, shown) + 0.2 * normal({kPast + kSteps, 4});
  const Tensor windows = video.view({kSteps, config.window(), 4}, {4, 4, 1});
  std::vector<Moment> moments;
  for (int64_t t = 0; t < kSteps; ++t) moments.push_back({actions, t});
  const Targets targets = make_targets(config, moments);

  const Network network(config);
  Loss loss(config, {});
  Output out;
  fit(network, 120, 0.01, [&] {
    if (out.class_logits.defined()) {
      loss.observe(out, targets);
      loss.update();
    }
    const std::vector<Tensor> sums = loss.sums(out = network(windows), targets);
    const std::vector<LossTerm> terms = loss.terms(targets);
    return sums[0] / terms[0].count + sums[1] / terms[1].count + terms[2].weight * sums[2] / terms[2].count;
  });

  const std::vector<Proposal> found =
      detect_offline(config, {softmax(out.class_logits), out.regression}, /*unit=*/1);
  int hits = 0;
  for (const Action& action : actions) {
    const auto best = std::find_if(found.begin(), found.end(), [&](const Proposal& one) {
      return one.label == action.label && overlap(config, one.time, action.time) > 0.5;
    });
    std::printf("          class %d from %2.0f to %2.0f: ", static_cast<int>(action.label), action.time.start,
                action.time.end);
    best == found.end() ? std::printf("missed\n")
                        : std::printf("found from %.1f to %.1f\n", best->time.start, best->time.end);
    hits += best == found.end() ? 0 : 1;
  }
  require(hits >= 3 && found.size() <= 10, "HAT found ", hits, " of 4 actions, with ", found.size(),
          " detections");
}

const Lab kLab({
    {"focal", 25, focal, "write -y q^g ln p with ops, and sum it over the classes."},
    {"ratio", 15, ratio, "scale g to [0, 1] by the range, subtract the centre, and take the sigmoid."},
    {"decode", 20, decodes, "invert the targets (end - t) / anchor and ln(length / anchor)."},
    {"suppress", 25, suppresses, "compare a proposal only with those of its class that were kept."},
    {"detect", 15, detects, "this runs on all the tasks above."},
});

}  // namespace fg::lab::of_hat
