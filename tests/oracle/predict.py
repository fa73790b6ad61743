#!/usr/bin/env python3
"""What `foregrad predict` gives for a run and a file of features, computed by the models in PyTorch.

    predict.py RUN FEATURES.npy [--compare RESULTS.json]

It prints the records, or compares them with those that foregrad wrote. Needs torch, numpy and safetensors.
"""

from __future__ import annotations

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import additions
import hat
import numpy as np
import sgear
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

Json = dict[str, Any]


def inputs_of(run: Path) -> dict[str, Tensor]:
    path = run / "inputs.safetensors"
    return load_file(path) if path.exists() else {}


def standardised(inputs: dict[str, Tensor], x: Tensor) -> Tensor:
    """Rows as the run's network reads them."""
    if "feature_low" in inputs:
        x = x.clamp(inputs["feature_low"], inputs["feature_high"])
    if "feature_mean" in inputs:
        x = (x - inputs["feature_mean"]) / inputs["feature_deviation"]
    return x


def delay_of(settings: Json) -> float:
    """By how much the clip that a row covers outlasts a step."""
    window = settings.get("window_seconds", 0)
    return window - settings["step_seconds"] if window > 0 else 0


def voted(run: Path, config: Json, features: Tensor, prob: np.ndarray, regression: np.ndarray) -> list[hat.Proposal]:
    cfg, settings = hat.Config.of_run(config), config["settings"]
    step, classifier = settings["step_seconds"], load_file(run / "suppression.safetensors")
    pace = settings["pace_seconds"] / step
    memory = additions.memory(standardised(classifier, features.float()), pace)
    by_step = F.linear(memory, classifier["weight"], classifier["bias"]).softmax(-1).double().numpy()
    detector, found = additions.VotingDetector(cfg, pace, settings["max_delay"] / step), []
    for t in range(len(features)):
        found += detector.push(by_step[t], hat.decode(cfg, prob[t], regression[t], t, 1))
    return hat.scaled(found + detector.finish(), step)


def detections(run: Path, config: Json, features: Tensor) -> list[Json]:
    cfg, step = hat.Config.of_run(config), config["settings"]["step_seconds"]
    model = hat.Hat(cfg)
    model.load_state_dict(load_file(run / "model.safetensors"))
    inputs = inputs_of(run)
    model.register_forward_pre_hook(lambda _, windows: standardised(inputs, windows[0]))  # with their padding
    prob, regression = hat.predict(model, features.float())
    if cfg.postprocess == "osn" and config["settings"].get("voting"):
        found = voted(run, config, features, prob, regression)
    elif cfg.postprocess == "osn":
        osn = hat.Osn(cfg)
        osn.load_state_dict(load_file(run / "suppression.safetensors"))
        detector = hat.OnlineDetector(cfg, osn, step)
        found = [p for outputs in zip(prob, regression) for p in detector.push(*outputs)]
    else:
        found = hat.detect_offline(cfg, prob, regression, step)

    records, delay = hat.as_records(found, config["classes"], step), delay_of(config["settings"])
    for record in records:
        record["segment"] = [time + delay for time in record["segment"]]
        record["gentime"] += delay
    return records


def anticipations(run: Path, config: Json, features: Tensor) -> list[Json]:
    c, settings = sgear.Config.of_run(config), config["settings"]
    if c.path != "features":
        raise ValueError("this run reads frames, not features")
    model = sgear.SGear(c).eval()
    weights, inputs = load_file(run / "model.safetensors"), inputs_of(run)
    model.load_state_dict({name: weights[name] for name in model.state_dict()})
    rows, step = standardised(inputs, features).float(), settings["step_seconds"]
    stride = max(round(1 / step / settings["frame_rate"]), 1)

    # What foregrad adds: a memory, a linear model's share of the answer, and the order of actions.
    def classify(name: str, x: Tensor) -> Tensor:
        return F.linear(x, weights[f"classifiers.{name}.weight"], weights[f"classifiers.{name}.bias"])

    pace, recalled, share = settings.get("pace_seconds", 0) / step, None, settings.get("linear_share", 0)
    added = torch.zeros(len(rows), c.num_classes)
    if pace > 0:
        memory = additions.memory(rows, pace)
        recalled = F.linear(memory, weights["recall.weight"])
        added += share * classify("linear", memory).log_softmax(-1)
    if settings.get("order_weight", 0) > 0:
        expected = additions.expected_actions(inputs, classify("step", rows).double().numpy(), pace)
        added += settings["order_weight"] * torch.from_numpy(expected)

    records = []
    for last in range(stride - 1, len(rows), stride):
        # The window goes back tau_o seconds at most, and repeats its earliest row to fill up.
        window = [row for row in range(last, -1, -stride) if last - row < settings["tau_o"] / step - 1e-6]
        window = (window + window[-1:] * c.num_frames)[: c.num_frames]
        output = model(rows[None, window[::-1]], recalled=None if recalled is None else recalled[last])
        probabilities = ((1 - share) * output["logits"][0] + added[last]).softmax(-1)
        scores, labels = probabilities.topk(min(5, c.num_classes))
        records.append(
            {
                "time": (last + 1) * step + delay_of(settings),
                "tau_a": settings["tau_a"],
                "labels": [config["classes"][k] for k in labels],
                "scores": scores.tolist(),
            }
        )
    return records


def same(ours: Any, theirs: Any) -> bool:
    """Names must be equal, and numbers near."""
    if isinstance(ours, dict):
        return ours.keys() == theirs.keys() and all(same(ours[key], theirs[key]) for key in ours)
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    return bool(ours == theirs if isinstance(ours, str) else abs(ours - theirs) < 1e-4)


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("features", type=Path)
    parser.add_argument("--compare", type=Path)
    args = parser.parse_args()
    config = json.loads((args.run / "config.json").read_text())
    records_of = detections if config["model"] == "hat" else anticipations
    records = records_of(args.run, config, torch.from_numpy(np.load(args.features)))
    if args.compare is None:
        print(json.dumps(records))
        return
    theirs = json.loads(args.compare.read_text())["results"][args.features.stem]
    if not records or not same(records, theirs):
        sys.exit(f"{args.run}: {len(records)} records differ from foregrad's {len(theirs)}")
    print(f"{args.run}: {len(records)} records agree")


if __name__ == "__main__":
    main()
