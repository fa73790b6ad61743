"""What foregrad adds to the two papers for small data sets, as far as a prediction needs it."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import Any

import hat
import numpy as np
import torch
from torch import Tensor

Interval = tuple[float, float]


def running_mean(rows: Tensor, half_life: float) -> Tensor:
    keep, mean, means = 0.5 ** (1 / half_life), torch.zeros(rows.shape[1]), []
    for row in rows:
        mean = keep * mean + (1 - keep) * row
        means.append(mean)
    return torch.stack(means)


def memory(rows: Tensor, pace: float) -> Tensor:
    """[T, 4 F] from standardised rows [T, F]. `pace` is an action's time in steps."""
    return torch.cat([rows, *(running_mean(rows, pace * times) for times in (0.25, 1, 4))], 1)


def expected_actions(inputs: dict[str, Tensor], logits: np.ndarray, pace: float) -> np.ndarray:
    """S-GEAR's model of the order of actions: log-probabilities [T, K] from each step's logits [T, K + 1]."""
    names = ("kinds", "steps", "onset_pieces", "onset_labels")
    kinds, steps, onset_pieces, onset_labels = (inputs[f"order_{name}"].numpy() for name in names)
    classes, size = logits.shape[1] - 1, len(kinds)
    class_of, peers = np.minimum(kinds, classes), np.bincount(kinds)[kinds]
    lengths = np.sqrt(steps * np.bincount(kinds, steps)[kinds] / peers)
    evidence = min(4 / pace, 1) * (logits - np.log(1 + np.bincount(class_of, steps, classes + 1)))

    def shared(values: np.ndarray) -> np.ndarray:
        return 0.85 * values + 0.15 * np.bincount(kinds, values)[kinds] / peers

    belief, forecasts = np.where(kinds == 2 * classes, 1, 0.03 / size), []
    for row in evidence:
        left = belief / lengths
        belief = belief - left + 0.97 * np.roll(shared(left), 1) + 0.03 * left.mean()
        belief *= (np.exp(row - row.max()) + 1e-9)[class_of]
        belief /= belief.sum()
        weights = shared(belief / lengths)
        votes = np.bincount(onset_labels, weights[onset_pieces] / weights.sum(), classes) + 0.01 / classes
        forecasts.append(np.log(votes / votes.sum()))
    return np.array(forecasts)


class VotingDetector:
    """HAT's suppression by voting, on one video. All times are in steps."""

    def __init__(self, cfg: hat.Config, pace: float, max_delay: float) -> None:
        self.cfg, self.max_delay, self.keep = cfg, max_delay, 0.5 ** (16 / pace)
        self.reach = 4 * cfg.anchors[-1]
        self.smoothed = np.zeros(cfg.num_classes + 1)
        self.totals = [self.smoothed]  # of the probabilities before each step
        self.votes: list[hat.Proposal] = []  # best first
        self.settled: set[hat.Proposal] = set()
        self.reported: dict[int, list[Interval]] = defaultdict(list)

    def push(self, probabilities: np.ndarray, proposals: list[hat.Proposal]) -> list[hat.Proposal]:
        now = len(self.totals) - 1
        self.totals.append(self.totals[-1] + probabilities)
        self.smoothed = self.keep * self.smoothed + (1 - self.keep) * probabilities
        for p in proposals:
            support = self.mean_probability(p.label, p[:2]) + 1e-3
            self.votes.append(p._replace(score=min((p.score * support**2) ** (1 / 3), 1)))
        self.votes.sort(key=lambda vote: -vote.score)
        reports = self.report(now, may_wait=True)
        self.votes = [v for v in self.votes if now <= min(2 * v.end - v.start, v.step + self.reach)]
        return reports

    def finish(self) -> list[hat.Proposal]:
        return self.report(len(self.totals) - 1, may_wait=False)

    def report(self, now: int, may_wait: bool) -> list[hat.Proposal]:
        reports = []
        for leader in sorted(hat.nms(self.cfg, self.votes), key=lambda vote: vote.label):
            label = leader.label
            near = [v for v in self.votes if v is leader or (v.label == label and self.repeats(v[:2], leader[:2]))]
            start, end = np.average([v[:2] for v in near], 0, [(v.score / leader.score) ** 6 for v in near])
            goes_on = self.smoothed.argmax() == label and now - end < self.max_delay
            if leader in self.settled or (may_wait and (now - end < -0.5 or goes_on)):
                continue
            self.settled.add(leader)
            start, end = self.sharpened(label, start, end)
            time = max(start, 0), end
            if end > 0 and not any(self.repeats(time, earlier) for earlier in self.reported[label][-32:]):
                self.reported[label].append(time)
                reports.append(hat.Proposal(*time, leader.score, label, now))
        return reports

    def repeats(self, a: Any, b: Any) -> bool:
        return bool(hat.overlap(self.cfg, *a, *b) > self.cfg.nms_iou)

    def known_steps(self) -> range:
        return range(max(len(self.totals) - self.reach, 0), len(self.totals))

    def mean_probability(self, label: int, time: Any) -> float:
        known = self.known_steps()
        end = math.floor(np.clip(time[1], known[0] + 1, known[-1]) + 0.5)
        start = math.floor(np.clip(time[0], known[0], end - 1) + 0.5)
        return float(self.totals[end][label] - self.totals[start][label]) / (end - start)

    def sharpened(self, label: int, start: float, end: float) -> Interval:
        half, reach = self.mean_probability(label, (start, end)) / 2, (end - start) / 2

        def moved(place: float, sign: int) -> float:
            def gain(step: float) -> float:
                return float(sign * (self.totals[int(step)][label] - half * step) - half * (step - place) ** 2 / reach)

            return max((step for step in self.known_steps() if abs(step - place) <= reach), key=gain, default=place)

        sharp = moved(start, -1), moved(end, 1)
        return sharp if sharp[0] < sharp[1] else (start, end)
