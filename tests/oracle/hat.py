#!/usr/bin/env python3
"""HAT in PyTorch: the reference for numbers, speed and accuracy.

    hat.py golden --case NAME --seed N --out FILE
    hat.py bench --what {train,infer,stream} [--batch N] [--device cuda] [--compile]
    hat.py fit --annotations A.json --features DIR --config C.json --out results.json
    hat.py evaluate --annotations A.json --results results.json [--subset test]

predict.py runs a folder that foregrad trained.
Needs torch, numpy and safetensors. Building, testing and using foregrad never need it.
"""

from __future__ import annotations

import argparse
import copy
import json
import math
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional as F

Json = dict[str, Any]
NO_TARGET = -1000.0  # length target of an anchor that matches nothing


@dataclass(frozen=True)
class Config:
    """Every setting. The defaults are the EGTEA model."""

    variant: str = "released"
    num_classes: int = 22
    feat_dim: int = 2048
    hidden_dim: int = 1024
    ffn_dim: int = 2048
    short_len: int = 16
    history_len: int = 48
    history_tokens: int = 16
    anchors: Sequence[int] = (2, 4, 6, 8, 12, 16)
    enc_layers: int = 3
    enc_heads: int = 8
    dec_layers: int = 5
    dec_heads: int = 4
    compress_layers: int = 5
    compress_heads: int = 4
    refine_layers: int = 2
    refine_heads: int = 4
    fuse_layers: int = 5
    fuse_heads: int = 4
    integration: str = "decoder"
    anticipation: bool = True
    dropout: float = 0.3
    skip_dropout: float = 0.1
    match_iou: float = 0.5
    focal_base: float = 0.025
    focal_scale: float = 0.05
    focal_adaptive: bool = True
    alpha: float = 1.0
    beta: float = 1.0
    gamma: float = 0.2
    batch_size: int = 128
    epochs: int = 5
    lr: float = 1e-4
    history_lr: float = 1e-6
    weight_decay: float = 1e-4
    lr_step: int = 3
    keep_epoch: str = "last"
    seed: int = 7
    score_threshold: float = 0.1
    nms_iou: float = 0.3
    osn_threshold: float = 0.1
    postprocess: str = "osn"
    suppress_in_steps: bool = False
    train_subset: str = "train"
    test_subset: str = "test"
    tious: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5)

    def __post_init__(self) -> None:
        for key, allowed in (
            ("variant", ("released", "paper")),
            ("integration", ("decoder", "avg_pool", "concat", "nlb")),
            ("postprocess", ("osn", "nms")),
            ("keep_epoch", ("last", "best_val", "best_test")),
        ):
            if getattr(self, key) not in allowed:
                raise ValueError(f"{key} must be one of {allowed}")
        if self.hidden_dim % 4:
            raise ValueError("hidden_dim must be a multiple of 4")

    @classmethod
    def of_run(cls, config: Json) -> Config:
        """From a run's config.json, whose other settings concern foregrad's inputs and training loop."""
        return cls(**{f.name: config["settings"][f.name] for f in fields(cls)})

    @property
    def released(self) -> bool:
        return self.variant == "released"

    @property
    def window(self) -> int:
        return self.history_len + self.short_len

    @property
    def osn_len(self) -> int:
        return self.window if self.released else self.short_len


# --------------------------------------------------------------------------- network


class Positions(nn.Module):
    def __init__(self, cfg: Config) -> None:
        super().__init__()
        rows, width = max(400, cfg.short_len, cfg.history_len), cfg.hidden_dim
        angle = np.outer(np.arange(rows), 10000.0 ** (-np.arange(0, width, 2) / width))
        table = np.stack([np.sin(angle), np.cos(angle)], -1).reshape(rows, 1, width)
        self.register_buffer("pos_embedding", torch.tensor(table, dtype=torch.float32))
        self.rate = cfg.dropout

    def forward(self, x: Tensor) -> Tensor:
        return F.dropout(x + self.pos_embedding[: x.shape[1], 0], self.rate, self.training)


def stack(cfg: Config, layers: int, heads: int, *, encoder: bool = False) -> nn.Module:
    args = (cfg.hidden_dim, heads, cfg.ffn_dim, cfg.dropout, "gelu")
    closing = nn.LayerNorm(cfg.hidden_dim) if cfg.released else None
    if encoder:
        layer = nn.TransformerEncoderLayer(*args, batch_first=True)
        return nn.TransformerEncoder(layer, layers, closing, enable_nested_tensor=False)
    return nn.TransformerDecoder(nn.TransformerDecoderLayer(*args, batch_first=True), layers, closing)


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def per_window(tokens: Tensor, batch: int) -> Tensor:
    return tokens.transpose(0, 1).expand(batch, -1, -1)


class Hat(nn.Module):
    """Maps windows [B, L, F] to named tensors; attribute names are the checkpoint keys."""

    def __init__(self, cfg: Config) -> None:
        super().__init__()
        self.cfg, d = cfg, cfg.hidden_dim
        self.decoder_token = nn.Parameter(torch.zeros(len(cfg.anchors), 1, d))
        self.feature_reduction_rgb = nn.Linear(cfg.feat_dim // 2, d // 2)
        self.feature_reduction_flow = nn.Linear(cfg.feat_dim - cfg.feat_dim // 2, d // 2)
        self.positional_encoding = Positions(cfg)
        self.encoder = stack(cfg, cfg.enc_layers, cfg.enc_heads, encoder=True)
        self.decoder = stack(cfg, cfg.dec_layers, cfg.dec_heads)
        if cfg.history_len:
            self.history_unit = unit = nn.Module()
            unit.history_token = nn.Parameter(torch.zeros(cfg.history_tokens, 1, d))
            unit.history_positional_encoding = Positions(cfg)
            unit.history_encoder_block1 = stack(cfg, cfg.compress_layers, cfg.compress_heads)
            if cfg.refine_layers:
                unit.history_encoder_block2 = stack(cfg, cfg.refine_layers, cfg.refine_heads)
            if cfg.anticipation:
                flat = cfg.history_tokens * d // 4
                unit.snip_head = nn.Sequential(nn.Linear(d, d // 4), nn.ReLU())
                unit.snip_classifier = mlp(flat, flat // 4, cfg.num_classes + 1)
            if cfg.refine_layers:
                unit.norm2 = nn.LayerNorm(d)
            if cfg.integration == "decoder":
                self.history_anchor_decoder_block1 = stack(cfg, cfg.fuse_layers, cfg.fuse_heads)
            elif cfg.integration == "concat":
                self.history_concat = nn.Linear(2 * d, d)
            elif cfg.integration == "nlb":
                self.history_nlb = nn.MultiheadAttention(d, 1, cfg.dropout, batch_first=True)
        self.classifier = mlp(d, d, cfg.num_classes + 1)
        self.regressor = mlp(d, d, 2)
        if cfg.history_len:
            self.norm1 = nn.LayerNorm(d)

    def skip(self, x: Tensor) -> Tensor:
        return F.dropout(x, self.cfg.skip_dropout, self.training)

    def integrate(self, anchors: Tensor, history: Tensor) -> Tensor:
        if self.cfg.integration == "decoder":
            return self.history_anchor_decoder_block1(anchors, history)
        if self.cfg.integration == "nlb":
            return self.history_nlb(anchors, history, history, need_weights=False)[0]
        pooled = history.mean(1, keepdim=True).expand_as(anchors)
        if self.cfg.integration == "concat":
            return self.history_concat(torch.cat([anchors, pooled], -1))
        return pooled

    def forward(self, windows: Tensor, anticipate: bool = True) -> dict[str, Tensor]:
        cfg, batch = self.cfg, len(windows)
        first, second = windows.tensor_split([cfg.feat_dim // 2], -1)
        frames = torch.cat([self.feature_reduction_rgb(first), self.feature_reduction_flow(second)], -1)
        short = self.encoder(self.positional_encoding(frames[:, cfg.history_len :]))
        anchors = self.decoder(per_window(self.decoder_token, batch), short)
        out = {"reduced": frames, "short_encoded": short, "anchor_features": anchors}
        if cfg.history_len:
            unit = self.history_unit
            past = unit.history_positional_encoding(frames[:, : cfg.history_len])
            history = unit.history_encoder_block1(per_window(unit.history_token, batch), past)
            out["history_compressed"] = history
            if cfg.anticipation and anticipate:
                out["snippet_logits"] = unit.snip_classifier(unit.snip_head(history).flatten(1))
            if cfg.refine_layers:
                history = unit.norm2(unit.history_encoder_block2(history, short) + self.skip(history))
                out["history_refined"] = history
            anchors = self.norm1(self.integrate(anchors, history) + self.skip(anchors))
            out["anchor_final"] = anchors
        return out | {"class_logits": self.classifier(anchors), "regression": self.regressor(anchors)}


class Osn(nn.Module):
    """Online suppression network: score buffers [B, Q, C] to probabilities [B, C]."""

    def __init__(self, cfg: Config) -> None:
        super().__init__()
        self.mlp1 = nn.Linear(cfg.osn_len, 2 * cfg.osn_len)
        self.mlp2 = nn.Linear(2 * cfg.osn_len, 1)

    def forward(self, buffers: Tensor) -> Tensor:
        columns = F.layer_norm(buffers.transpose(1, 2), buffers.shape[1:2])
        return self.mlp2(self.mlp1(columns).relu()).sigmoid()[..., 0]


# --------------------------------------------------------------------------- data


class Labels(NamedTuple):
    classes: Tensor  # [N, M, C+1]
    regression: Tensor  # [N, M, 2]
    snippet: Tensor  # [N, C+1]


class Windows:
    """All zero-padded windows of several [T, width] sequences, cut on demand."""

    def __init__(self, sequences: Sequence[Tensor], length: int) -> None:
        self.rows = torch.cat([F.pad(s, (0, 0, length - 1, 0)) for s in sequences])
        owner = torch.cat([torch.full((len(s),), i) for i, s in enumerate(sequences)])
        self.first = (torch.arange(len(owner)) + owner * (length - 1)).to(self.rows.device)
        self.span = torch.arange(length, device=self.rows.device)

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, index: Tensor | slice) -> Tensor:
        return self.rows[self.first[index, None] + self.span]


def class_names(database: Json) -> list[str]:
    return sorted({a["label"] for video in database.values() for a in video["annotations"]})


def subset_of(database: Json, subset: str) -> Json:
    return {name: video for name, video in database.items() if subset in video["subset"]}


def overlap(cfg: Config, s1: Any, e1: Any, s2: Any, e2: Any) -> Any:
    """The variant's overlap measure; zero or negative for disjoint intervals."""
    hull = np.maximum(e1, e2) - np.minimum(s1, s2)
    return (np.minimum(e1, e2) - np.maximum(s1, s2)) / np.maximum(hull, 1.0 if cfg.released else 1e-300)


def make_labels(cfg: Config, video: Json, steps: int, names: Sequence[str]) -> Labels:
    """Float64 targets for every step of one video."""
    rate, notes = steps / float(video["duration"]), video["annotations"]
    start, end = (np.array([a["segment"] for a in notes], float).reshape(-1, 2) * rate).T
    kind = np.array([names.index(a["label"]) for a in notes], int)
    length = end - start
    classes = np.zeros((steps, len(cfg.anchors), cfg.num_classes + 1))
    regression = np.tile([0.0, NO_TARGET], (steps, len(cfg.anchors), 1))
    snippet = np.zeros((steps, cfg.num_classes + 1))

    def assign(t: int, m: int, g: int, floor: float) -> None:
        a = cfg.anchors[m]
        classes[t, m, kind[g]] = 1
        regression[t, m] = (end[g] - t) / a, math.log(max(length[g], floor) / a)

    now = np.arange(steps)[:, None]
    if cfg.released:
        owner = np.full((steps, cfg.num_classes), -1)
        for g in range(len(notes)):
            owner[max(int(start[g]), 0) : max(int(end[g]) + 1, 0), kind[g]] = g
        visible = [row[row >= 0].tolist() for row in owner]
        start = end - length  # not a no-op in floating point
        for m, a in enumerate(cfg.anchors):
            longest, iou = m == len(cfg.anchors) - 1, overlap(cfg, now - a, now, start, end)
            hit = iou >= cfg.match_iou
            if m == 0:
                hit |= (now - a < start) & (now - a < end) & (end < now)
            if longest:
                hit |= (start < now - a) & (now < end)
            for t in range(steps):
                for g in dict.fromkeys(g for row in visible[max(t - a + 1, 0) : t + 1] for g in row):
                    if hit[t, g]:
                        assign(t, m, g, 1.0)
                    if longest and iou[t, g] >= 0:
                        snippet[t, kind[g]] = 1
    elif notes:
        for m, a in enumerate(cfg.anchors):
            iou = overlap(cfg, now - a, now, start, end)
            for t in np.flatnonzero(iou.max(1) > cfg.match_iou):
                assign(t, m, iou[t].argmax(), 0.0)
        when, which = np.nonzero(overlap(cfg, now - cfg.short_len, now, start, end) > 0)
        snippet[when, kind[which]] = 1
    for table in (classes, snippet):
        table[..., -1] = ~table.any(-1)
    return Labels(*map(torch.from_numpy, (classes, regression, snippet)))


# --------------------------------------------------------------------------- training


class AdaptiveFocal:
    """Adaptive focal loss of one head, with its running gradient statistics."""

    def __init__(self, cfg: Config, like: Tensor) -> None:
        self.cfg = cfg
        self.positive, self.negative = like.new_zeros(cfg.num_classes), like.new_zeros(cfg.num_classes)
        self.ratio = like.new_full((cfg.num_classes,), 1.0 if cfg.released and cfg.focal_adaptive else 0.5)

    def __call__(self, logits: Tensor, target: Tensor) -> Tensor:
        """One loss value per row."""
        if self.cfg.released:
            target = target / target.sum(-1, keepdim=True).clamp_min(1)
        exponent = self.cfg.focal_base + F.pad(self.cfg.focal_scale * (1 - self.ratio), (0, 1))
        log_p = logits.to(target.dtype).log_softmax(-1)
        rest = (-log_p.expm1()).clamp_min(1e-30)
        return -(target * rest**exponent * log_p).sum(-1)

    def observe(self, gradient: Tensor, target: Tensor) -> None:
        if not self.cfg.focal_adaptive:
            return
        size, target = gradient.abs().flatten(0, -2)[:, :-1], target.flatten(0, -2)[:, :-1]
        self.positive += (size * target).sum(0)
        self.negative += (size * (1 - target)).sum(0)
        g = self.positive / (self.negative + 1e-10)
        if self.cfg.released:
            g = g.clamp(0, 1)
        spread = g.max() - g.min()
        scaled = (g - g.min()) / torch.where(spread > 0, spread, 1.0)
        self.ratio = torch.sigmoid(scaled - (g if self.cfg.released else scaled).mean())


class Trainer:
    """Losses, optimiser and schedule around a model."""

    def __init__(self, model: Hat, forward: Callable[[Tensor], dict[str, Tensor]] | None = None) -> None:
        self.model, self.cfg, self.forward = model, model.cfg, forward or model
        groups: dict[bool, list[Tensor]] = {True: [], False: []}
        for key, weight in model.named_parameters():
            groups[key.startswith("history_unit.")].append(weight)
        self.optimiser = torch.optim.Adam(
            [{"params": groups[True], "lr": self.cfg.history_lr}, {"params": groups[False]}],
            lr=self.cfg.lr,
            weight_decay=self.cfg.weight_decay,
            fused=model.decoder_token.is_cuda or None,
        )
        self.schedule = torch.optim.lr_scheduler.StepLR(self.optimiser, self.cfg.lr_step, 0.1)
        self.reset_statistics()

    def reset_statistics(self) -> None:
        self.anchor_afl = AdaptiveFocal(self.cfg, self.model.decoder_token)
        self.snippet_afl = AdaptiveFocal(self.cfg, self.model.decoder_token)

    def end_epoch(self) -> None:
        self.schedule.step()
        if self.cfg.released:
            self.reset_statistics()

    def losses(self, out: dict[str, Tensor], labels: Labels) -> dict[str, Tensor]:
        cfg, batch = self.cfg, len(labels.classes)
        rows = self.anchor_afl(out["class_logits"], labels.classes)
        matched = labels.regression[..., 1:] >= -100
        error = ((out["regression"] - labels.regression).abs() * matched).sum()
        loss = {
            "class": rows.mean() if cfg.released else rows.sum() / batch,
            "regression": error / ((2 * matched.sum()).clamp_min(1) if cfg.released else batch),
            "snippet": error.new_zeros(()),
        }
        if "snippet_logits" in out:
            loss["snippet"] = self.snippet_afl(out["snippet_logits"], labels.snippet).mean()
        total = cfg.alpha * loss["class"] + cfg.beta * loss["regression"] + cfg.gamma * loss["snippet"]
        return loss | {"total": total}

    def step(self, windows: Tensor, labels: Labels) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """One update. Returns outputs and losses from before it; gradients stay in `.grad`."""
        out = self.forward(windows)
        heads = [(out["class_logits"], self.anchor_afl, labels.classes)]
        if "snippet_logits" in out:
            heads.append((out["snippet_logits"], self.snippet_afl, labels.snippet))
        for logits, _, _ in heads:
            logits.retain_grad()
        loss = self.losses(out, labels)
        self.optimiser.zero_grad()
        loss["total"].backward()
        for logits, afl, target in heads:
            afl.observe(logits.grad, target)
        self.optimiser.step()
        return out, loss


# --------------------------------------------------------------------------- detection


class Proposal(NamedTuple):
    start: float
    end: float
    score: float
    label: int
    step: int


def decode(cfg: Config, prob: np.ndarray, regression: np.ndarray, t: int, unit: float) -> list[Proposal]:
    """Proposals of step t from prob [M, C+1] and regression [M, 2]; one step lasts `unit`."""
    if cfg.released:
        chosen = np.argwhere(prob[:, :-1].astype(float) > cfg.score_threshold).tolist()
    else:
        chosen = [[m, c] for m, c in enumerate(prob.argmax(1).tolist()) if c < cfg.num_classes]
    found = []
    for m, c in chosen:
        offset, log_ratio = regression[m].tolist()
        end = t + cfg.anchors[m] * offset
        start = end - cfg.anchors[m] * math.exp(min(log_ratio, 30.0))
        found.append(Proposal(start * unit, end * unit, float(prob[m, c]), c, t))
    return found


def units(cfg: Config, step_seconds: float) -> tuple[float, float]:
    """How long a step is while proposals are suppressed, and the factor from that unit to seconds."""
    return (1.0, step_seconds) if cfg.suppress_in_steps else (step_seconds, 1.0)


def scaled(proposals: Sequence[Proposal], factor: float) -> list[Proposal]:
    return [p._replace(start=p.start * factor, end=p.end * factor) for p in proposals]


def nms(cfg: Config, proposals: Sequence[Proposal]) -> list[Proposal]:
    ranked = sorted(proposals, key=lambda p: -p.score)
    if len(ranked) < 2:
        return ranked
    start, end, _, label, _ = np.array(ranked).T
    alive, kept = np.ones(len(ranked), bool), []
    for i, p in enumerate(ranked):
        if alive[i]:
            kept.append(p)
            alive &= (label != p.label) | (overlap(cfg, p.start, p.end, start, end) <= cfg.nms_iou)
    return kept


def detect_offline(cfg: Config, prob: np.ndarray, regression: np.ndarray, unit: float) -> list[Proposal]:
    unit, to_seconds = units(cfg, unit)
    proposals = [p for t in range(len(prob)) for p in decode(cfg, prob[t], regression[t], t, unit)]
    return scaled(nms(cfg, proposals), to_seconds)


def score_row(cfg: Config, survivors: Sequence[Proposal]) -> np.ndarray:
    row = np.zeros(cfg.num_classes)
    for p in survivors:  # best first, so the weakest survivor of a class stays
        row[p.label] = p.score
    return row


def osn_tables(cfg: Config, prob: np.ndarray, regression: np.ndarray) -> tuple[Tensor, Tensor]:
    """Score rows and labels, both [T, C], for training the OSN on one video."""
    survivors = [nms(cfg, decode(cfg, prob[t], regression[t], t, 1.0)) for t in range(len(prob))]
    rows = np.stack([score_row(cfg, s) for s in survivors])
    target = np.zeros_like(rows)
    for p in nms(cfg, [p for s in survivors for p in s]):
        target[p.step : p.step + 3, p.label] = 1
    return torch.from_numpy(rows), torch.from_numpy(target)


class OnlineDetector:
    """Turns one video's per-step predictions into final detections, causally."""

    def __init__(self, cfg: Config, osn: Osn, unit: float) -> None:
        self.cfg, self.osn, self.t = cfg, osn, 0
        self.unit, self.to_seconds = units(cfg, unit)
        self.buffer = osn.mlp1.weight.new_zeros(cfg.osn_len, cfg.num_classes)
        self.gate: list[float] = []
        self.emitted: dict[int, list[tuple[float, float]]] = defaultdict(list)

    @torch.no_grad()
    def push(self, prob: np.ndarray, regression: np.ndarray) -> list[Proposal]:
        cfg, fresh = self.cfg, []
        survivors = nms(cfg, decode(cfg, prob, regression, self.t, self.unit))
        self.buffer = torch.cat([self.buffer[1:], self.buffer.new_tensor(score_row(cfg, survivors))[None]])
        self.gate = self.osn(self.buffer[None])[0].tolist()
        for p in sorted(survivors, key=lambda p: p.label):
            if self.gate[p.label] > cfg.osn_threshold:
                earlier = np.array(self.emitted[p.label]).reshape(-1, 2).T
                if not (overlap(cfg, p.start, p.end, *earlier) > cfg.nms_iou).any():
                    self.emitted[p.label].append((p.start, p.end))
                    fresh.append(p)
        self.t += 1
        return scaled(fresh, self.to_seconds)


def as_records(proposals: Sequence[Proposal], names: Sequence[str], unit: float) -> list[Json]:
    return [
        {"segment": [p.start, p.end], "score": p.score, "label": names[p.label], "gentime": p.step * unit}
        for p in proposals
    ]


# --------------------------------------------------------------------------- evaluation


def evaluate(database: Json, results: Json, subset: str, tious: Sequence[float]) -> Json:
    truth: dict[str, dict[str, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    for name, video in subset_of(database, subset).items():
        for a in video["annotations"]:
            truth[a["label"]][name].append(a["segment"])
    if not truth:
        raise ValueError(f"subset {subset!r} has no annotations")
    claims = defaultdict(list)
    for name, records in results.items():
        for record in records:
            claims[record["label"]].append((name, record))
    ap, hits, delay = {}, np.zeros(len(tious), int), np.zeros(len(tious))
    for label in sorted(truth):
        ranked = sorted(claims[label], key=lambda c: c[1]["score"])[::-1]
        correct, taken = np.zeros((len(tious), len(ranked))), set()
        for rank, (name, record) in enumerate(ranked):
            (s, e), options = record["segment"], []
            for g, (gs, ge) in enumerate(truth[label].get(name, ())):
                shared = max(min(e, ge) - max(s, gs), 0.0)
                union = (ge - gs) + (e - s) - shared
                options.append((shared / union if union > 0 else 0.0, g, ge))
            options.sort(reverse=True)
            for k, threshold in enumerate(tious):
                for iou, g, ge in options:
                    if iou < threshold:
                        break
                    if (k, name, g) not in taken:
                        taken.add((k, name, g))
                        correct[k, rank] = 1
                        hits[k] += 1
                        delay[k] += record["gentime"] - ge
                        break
        precision = correct.cumsum(1) / np.arange(1, len(ranked) + 1)
        envelope = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
        ap[label] = ((envelope * correct).sum(1) / sum(map(len, truth[label].values()))).tolist()
    mean_ap = np.mean(list(ap.values()), 0)
    aedt = [float(d / n) if n else None for d, n in zip(delay, hits)]
    defined = [d for d in aedt if d is not None]
    return {
        "subset": subset,
        "tiou": list(tious),
        "map": mean_ap.tolist(),
        "average_map": float(mean_ap.mean()),
        "aedt": aedt,
        "average_aedt": statistics.fmean(defined) if defined else None,
        "true_positives": hits.tolist(),
        "num_ground_truth": sum(len(s) for videos in truth.values() for s in videos.values()),
        "num_predictions": sum(len(claims[label]) for label in truth),
        "ap": ap,
    }


# --------------------------------------------------------------------------- fit


@torch.no_grad()
def predict(model: Hat, features: Tensor) -> tuple[np.ndarray, np.ndarray]:
    """Class probabilities [T, M, C+1] and regressions [T, M, 2] of one video."""
    model.eval()
    windows, parts = Windows([features], model.cfg.window), []
    for index in torch.arange(len(windows)).split(model.cfg.batch_size):
        out = model(windows[index].to(model.decoder_token), anticipate=False)
        parts.append((out["class_logits"].softmax(-1).cpu(), out["regression"].cpu()))
    prob, regression = (torch.cat(part).numpy() for part in zip(*parts))
    return prob, regression


def fit_osn(cfg: Config, train: Sequence[tuple[Tensor, Tensor]], test: Sequence[tuple[Tensor, Tensor]]) -> Osn:
    """Trains the OSN on per-video (rows, labels); `test` only picks the epoch, under keep_epoch=best_test."""

    def batches(tables: Sequence[tuple[Tensor, Tensor]], order: Callable[[int], Tensor]) -> Any:
        buffers = Windows([rows.to(osn.mlp1.weight) for rows, _ in tables], cfg.osn_len)
        target = torch.cat([labels for _, labels in tables]).to(osn.mlp1.weight)
        for index in order(len(buffers)).split(cfg.batch_size):
            yield F.binary_cross_entropy(osn(buffers[index]), target[index])

    osn = Osn(cfg)
    optimiser = torch.optim.Adam(osn.parameters(), cfg.lr, weight_decay=cfg.weight_decay)
    schedule = torch.optim.lr_scheduler.StepLR(optimiser, cfg.lr_step, 0.1)
    best, lowest = osn, math.inf
    for _ in range(cfg.epochs):
        for loss in batches(train, torch.randperm):
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        schedule.step()
        if cfg.keep_epoch == "best_test" and (cost := sum(x.item() for x in batches(test, torch.arange))) < lowest:
            best, lowest = copy.deepcopy(osn), cost
    return best


def fit(args: argparse.Namespace) -> None:
    database = json.loads(args.annotations.read_text())["database"]
    names, settings = class_names(database), json.loads(args.config.read_text())
    cfg = Config.of_run(settings) if "settings" in settings else Config(**{"num_classes": len(names)} | settings)
    if cfg.keep_epoch == "best_val":
        raise ValueError("fit has no validation subset: keep_epoch must be last or best_test")
    train, test = (list(subset_of(database, s)) for s in (cfg.train_subset, cfg.test_subset))
    if cfg.num_classes != len(names) or not train or not test:
        raise ValueError(f"found {len(names)} classes, {len(train)} training and {len(test)} test videos")
    features = {v: torch.from_numpy(np.load(args.features / f"{v}.npy")).float() for v in train + test}
    if "feat_dim" not in settings.get("settings", settings):
        cfg = replace(cfg, feat_dim=features[train[0]].shape[-1])
    for v, x in features.items():
        if x.shape[1:] != (cfg.feat_dim,) or not len(x) or not x.isfinite().all():
            raise ValueError(f"{v}.npy must hold finite numbers of shape [T, {cfg.feat_dim}]")
    unit = {v: float(database[v]["duration"]) / len(features[v]) for v in test}
    windows = Windows([features[v].to(args.device) for v in train], cfg.window)
    per_video = [make_labels(cfg, database[v], len(features[v]), names) for v in train]
    targets = [torch.cat(column).float().to(args.device) for column in zip(*per_video)]

    def score(found: dict[str, list[Proposal]]) -> tuple[Json, Json]:
        results = {v: as_records(found[v], names, unit[v]) for v in test}
        return results, evaluate(database, results, cfg.test_subset, cfg.tious)

    torch.manual_seed(cfg.seed)
    began, model = time.perf_counter(), Hat(cfg).to(args.device)
    trainer, log, best = Trainer(model), [], None
    for epoch in range(1, cfg.epochs + 1):
        model.train()
        costs = [
            trainer.step(windows[index], Labels(*(t[index] for t in targets)))[1]["total"].detach()
            for index in torch.randperm(len(windows)).to(args.device).split(cfg.batch_size)
        ]
        trainer.end_epoch()
        outputs = {v: predict(model, features[v]) for v in test}
        results, metrics = score({v: detect_offline(cfg, *outputs[v], unit[v]) for v in test})
        log.append({"epoch": epoch, "loss": torch.stack(costs).mean().item(), "nms_map": metrics["average_map"]})
        print(json.dumps(log[-1]), file=sys.stderr)
        if best is None or cfg.keep_epoch == "last" or metrics["average_map"] > best[0]["nms_map"]:
            best = log[-1], copy.deepcopy(model.state_dict()), outputs, results, metrics
    if best is None:
        raise ValueError("epochs must be at least 1")
    chosen, weights, outputs, results, metrics = best
    if cfg.postprocess == "osn":
        model.load_state_dict(weights)
        tables = [osn_tables(cfg, *predict(model, features[v])) for v in train]
        osn, found = fit_osn(cfg, tables, [osn_tables(cfg, *outputs[v]) for v in test]), {}
        for v in test:
            detector = OnlineDetector(cfg, osn, unit[v])
            found[v] = [p for step in zip(*outputs[v]) for p in detector.push(*step)]
        results, metrics = score(found)
    args.out.write_text(json.dumps({"version": "VERSION 1.3", "results": results, "external_data": {}}))
    print(json.dumps(metrics | {"epoch": chosen["epoch"], "epochs": log, "seconds": time.perf_counter() - began}))


# --------------------------------------------------------------------------- golden files

ANNOTATIONS = Path(__file__).resolve().parents[1] / "golden" / "annotations.json"
TINY = Config(
    feat_dim=20, hidden_dim=24, ffn_dim=40, dropout=0.0, skip_dropout=0.0,
    batch_size=4, lr=1e-3, history_lr=3e-4, weight_decay=0.01,
)  # fmt: skip
ODD = replace(
    TINY, variant="paper", num_classes=7, feat_dim=18, ffn_dim=28, short_len=10, history_len=13,
    history_tokens=6, anchors=(2, 3, 5, 10), enc_layers=2, enc_heads=3, dec_layers=3, dec_heads=2,
    compress_layers=2, compress_heads=4, refine_layers=1, refine_heads=6, fuse_layers=2, fuse_heads=1,
    focal_base=0.5, focal_scale=1.0, alpha=0.9, beta=1.3, gamma=0.4, batch_size=7,
)  # fmt: skip
MODEL_CASES = {
    "model-released": TINY,
    "model-paper": ODD,
    "model-oat": replace(ODD, variant="released", history_len=0, focal_base=0.0, focal_scale=0.0),
    "model-avg-pool": replace(ODD, variant="released", integration="avg_pool"),
    "model-concat": replace(ODD, variant="released", integration="concat"),
    "model-nlb": replace(ODD, variant="released", integration="nlb"),
    "model-compressor-only": replace(ODD, variant="released", anticipation=False, refine_layers=0),
}


def exact(values: np.ndarray) -> Tensor:
    """Float64 values that float32 stores without loss."""
    return torch.from_numpy(values).float().double()


def randomise(module: nn.Module, rng: np.random.Generator) -> None:
    for key, weight in sorted(module.double().named_parameters()):
        noise = rng.standard_normal(weight.shape)
        if weight.ndim == 1:
            noise = 0.1 * noise + key.endswith("weight")
        elif weight.ndim == 2:  # weak residual branches keep the tokens of a deep stack distinct
            noise *= (0.35 if "out_proj" in key or "linear2" in key else 1.0) / math.sqrt(weight.shape[1])
        weight.data = exact(noise)


def write_golden(path: Path, cfg: Config, groups: dict[str, dict[str, Tensor]], **metadata: Any) -> None:
    flat = {
        f"{group}/{key}": value.detach().float().contiguous().clone()
        for group, tensors in groups.items()
        for key, value in tensors.items()
    }
    save_file(flat, path, {key: json.dumps(value) for key, value in (metadata | {"config": asdict(cfg)}).items()})


def golden_model(cfg: Config, rng: np.random.Generator, path: Path) -> None:
    model = Hat(cfg)
    randomise(model, rng)
    shape, classes = (cfg.batch_size, len(cfg.anchors)), cfg.num_classes
    windows = exact(rng.standard_normal((cfg.batch_size, cfg.window, cfg.feat_dim)))
    windows[0, :-3] = 0  # the third step of a video
    cls, snippet = np.zeros((*shape, classes + 1)), np.zeros((cfg.batch_size, classes + 1))
    regression = np.tile([0.0, NO_TARGET], (*shape, 1))
    for b in range(1, cfg.batch_size):  # window 0 is all background
        snippet[b, rng.choice(classes, 1 + b % 3, replace=False)] = 1
        for n, m in enumerate(rng.permutation(shape[1])[: shape[1] // 2 + b % 2]):
            cls[b, m, rng.choice(classes, 1 + (cfg.released and n == 0), replace=False)] = 1
            regression[b, m] = rng.normal(0, 0.4, 2)
    for table in (cls, snippet):
        table[..., -1] = ~table.any(-1)
    labels, trainer, trace = Labels(*map(exact, (cls, regression, snippet))), Trainer(model), defaultdict(list)
    groups = {
        "weight": copy.deepcopy(model.state_dict()),
        "input": {"features": windows} | {f"target_{k}": v for k, v in labels._asdict().items()},
    }
    for step in range(5):
        out, loss = trainer.step(windows, labels)
        if step == 0:
            logits = {f"grad_{k}": v.grad for k, v in out.items() if k.endswith("logits")}
            grads = {key: weight.grad.clone() for key, weight in model.named_parameters()}
            groups |= {"output": out | logits, "loss": {k: v[None] for k, v in loss.items()}, "grad": grads}
        trace["loss"].append(loss["total"].detach())
        trace["afl_ratio"].append(trainer.anchor_afl.ratio)
        trace["afl_ratio_snippet"].append(trainer.snippet_afl.ratio)
    write_golden(path, cfg, groups | {"trace": {k: torch.stack(v) for k, v in trace.items()}})


def golden_labels(database: Json, path: Path) -> None:
    names, groups = class_names(database), {}
    steps = {v: int(2 * database[v]["duration"]) for v in database}
    for variant in ("released", "paper"):
        for v in database:
            groups[f"{variant}/{v}"] = make_labels(Config(variant), database[v], steps[v], names)._asdict()
    write_golden(path, Config(), groups, steps=steps, classes=names)


def golden_online(database: Json, rng: np.random.Generator, path: Path) -> None:
    names, (video_name, video) = class_names(database), next(iter(database.items()))
    steps = int(2 * video["duration"])
    truth, unit = make_labels(Config(), video, steps, names), video["duration"] / steps
    logits = rng.standard_normal(truth.classes.shape) + 3.5 * truth.classes.numpy()
    logits[..., -1] += 1.0
    logits[..., :-1] += 4.0 * (rng.random((steps, 1, len(names))) < 0.005)  # false alarms on all anchors
    target = np.where(truth.regression[..., 1:] >= -100, truth.regression, [0.0, -1.2])
    prob = exact(torch.from_numpy(logits).softmax(-1).numpy())
    regression = exact(target + rng.normal(0, (0.15, 0.5), target.shape))
    groups, expected = {"input": {"prob": prob, "regression": regression}}, {}
    for variant in ("released", "paper"):
        cfg, arrays = Config(variant), (prob.numpy(), regression.numpy())
        osn = Osn(cfg)
        randomise(osn, rng)
        rows, labels = osn_tables(cfg, *arrays)
        buffers = Windows([rows], cfg.osn_len)[:]
        shift = math.log(1 / 9) - osn(buffers).logit()[rows > 0].median()  # about half pass the gate
        osn.mlp2.bias.data = (osn.mlp2.bias.data + shift.detach() + 0.01).float().double()
        loss = F.binary_cross_entropy(osn(buffers), labels)
        loss.backward()
        detector, found, online, gate = OnlineDetector(cfg, osn, unit), [], [], []
        for step in zip(*arrays):
            found += detector.push(*step)
            online.append(detector.buffer[-1])
            gate.append(detector.gate)
        groups[f"weight/{variant}"] = osn.state_dict()
        groups[f"grad/{variant}"] = {key: weight.grad for key, weight in osn.named_parameters()}
        groups[f"loss/{variant}"] = {"osn": loss[None]}
        groups[f"output/{variant}"] = {
            "train_rows": rows, "train_labels": labels,
            "online_rows": torch.stack(online), "online_gate": torch.tensor(gate, dtype=torch.float64),
        }  # fmt: skip
        offline = detect_offline(cfg, *arrays, unit)
        expected[variant] = {"nms": as_records(offline, names, unit), "osn": as_records(found, names, unit)}
    about = {"video": video_name, "duration": video["duration"], "steps": steps, "classes": names}
    write_golden(path, Config(), groups, **about)
    path.with_name(f"{path.stem}-expected.json").write_text(json.dumps(about | expected) + "\n")


def golden_annotations(rng: np.random.Generator, path: Path) -> None:
    """Made-up, unsorted, overlapping segments, from under a step to past the longest anchor, some past the ends."""
    database = {}
    for name, duration in (("first", 61.3), ("second", 47.9)):
        starts, lengths = rng.uniform(-1, duration, 36), np.exp(rng.uniform(-1.5, 2.7, 36))
        labels = [*range(Config.num_classes), *rng.integers(3, size=36 - Config.num_classes)]
        segments = [
            {"segment": [round(s, 2), round(s + n, 2)], "label": f"action {c}"}
            for s, n, c in zip(starts, lengths, labels)
        ]
        database[name] = {"subset": "test", "duration": duration, "annotations": segments}
    path.write_text(json.dumps({"database": database}) + "\n")


def golden_evaluation(database: Json, rng: np.random.Generator, path: Path) -> None:
    """Each true segment three times over, moved and at times mislabelled, with coarse scores that tie."""
    names, results = [*class_names(database), "unknown"], defaultdict(list)
    for name, video in database.items():
        for true in video["annotations"] * 3:
            start, end = (round(t + rng.normal(0, 0.8), 1) for t in true["segment"])
            label = true["label"] if rng.random() < 0.7 else str(rng.choice(names))
            record = {"segment": [start, end], "score": round(rng.random(), 1), "label": label, "gentime": end}
            results[name if rng.random() < 0.95 else "elsewhere"].append(record)
    path.write_text(json.dumps({"results": results}) + "\n")
    expected = evaluate(database, results, "test", Config.tious)
    path.with_name("hat-eval-expected.json").write_text(json.dumps(expected) + "\n")


def golden(args: argparse.Namespace) -> None:
    rng = np.random.default_rng(args.seed)
    if args.case in MODEL_CASES:
        golden_model(MODEL_CASES[args.case], rng, args.out)
    elif args.case == "checkpoint":  # the weights of model-released for the same seed
        model = Hat(TINY)
        randomise(model, rng)
        torch.save({"epoch": 5, "state_dict": model.float().state_dict()}, args.out)
    elif args.case == "annotations":
        golden_annotations(rng, args.out)
    elif args.case == "evaluation":
        golden_evaluation(json.loads(args.annotations.read_text())["database"], rng, args.out)
    elif args.case == "labels":
        golden_labels(json.loads(args.annotations.read_text())["database"], args.out)
    else:
        golden_online(json.loads(args.annotations.read_text())["database"], rng, args.out)


# --------------------------------------------------------------------------- bench


def bench(args: argparse.Namespace) -> None:
    cfg, device = Config(), torch.device(args.device)
    batch = 1 if args.what == "stream" else args.batch
    torch.manual_seed(cfg.seed)
    torch.set_float32_matmul_precision("high" if args.precision == "tf32" else "highest")
    model = Hat(cfg).to(device).train(args.what == "train")
    on_gpu = device.type == "cuda"  # there, as in foregrad, steps are replayed as graphs and inputs come from the host
    network = torch.compile(model, mode="reduce-overhead" if on_gpu else None) if args.compile else model
    windows = torch.randn(batch, cfg.window, cfg.feat_dim, device=device if args.what == "stream" else "cpu")

    def forward(x: Tensor) -> dict[str, Tensor]:
        with torch.autocast(device.type, torch.bfloat16, enabled=args.precision == "bf16"):
            return network(x, anticipate=model.training)

    if args.what == "train":
        kinds = torch.randint(2 * cfg.num_classes, (batch, len(cfg.anchors))).clamp_max(cfg.num_classes)
        classes = F.one_hot(kinds, cfg.num_classes + 1).float()
        labels = Labels(classes, classes[..., -1:] * classes.new_tensor([0, NO_TARGET]), classes[:, -1])
        trainer = Trainer(model, forward)
    detector, frame = OnlineDetector(cfg, Osn(cfg), 0.5), torch.randn(1, 1, cfg.feat_dim)

    def once() -> float:
        nonlocal windows
        began = time.perf_counter()
        torch.compiler.cudagraph_mark_step_begin()
        with torch.set_grad_enabled(model.training):
            if args.what == "train":
                trainer.step(windows.to(device), Labels(*(x.to(device) for x in labels)))
            elif args.what == "infer":
                forward(windows.to(device))["class_logits"].softmax(-1).cpu()
            else:  # a frame arrives from the host, detections return to it
                windows = torch.cat([windows[:, 1:], frame.to(device)], 1)
                out = forward(windows)
                prob, regression = out["class_logits"][0].float().softmax(-1), out["regression"][0].float()
                detector.push(prob.cpu().numpy(), regression.cpu().numpy())
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() - began

    times = [once() for _ in range(args.warmup + args.iters)][args.warmup :]
    print(json.dumps({
        "model": "hat", "what": args.what, "batch": batch, "precision": args.precision, "compile": args.compile,
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "threads": torch.get_num_threads(), "torch": torch.__version__, "iters": args.iters,
        "parameters": sum(p.numel() for p in model.parameters()),
        "median_ms": 1e3 * statistics.median(times), "mean_ms": 1e3 * statistics.mean(times), "min_ms": 1e3 * min(times),
        "windows_per_s": batch / statistics.median(times),
        "peak_tensor_bytes": torch.cuda.max_memory_reserved(device) if on_gpu else None,
    }))  # fmt: skip


def evaluate_files(args: argparse.Namespace) -> None:
    database, results = (json.loads(path.read_text()) for path in (args.annotations, args.results))
    print(json.dumps(evaluate(database["database"], results["results"], args.subset, args.tious)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)

    def command(name: str, run: Callable[[argparse.Namespace], None], *paths: str) -> Callable[..., Any]:
        sub = commands.add_parser(name)
        sub.set_defaults(run=run)
        sub.add_argument("--threads", type=int)
        for path in paths:
            sub.add_argument(path, type=Path, required=True)
        return sub.add_argument

    option = command("golden", golden, "--out")
    option("--case", required=True, choices=[*MODEL_CASES, "checkpoint", "annotations", "labels", "online", "evaluation"])
    option("--seed", type=int, default=1)
    option("--annotations", type=Path, default=ANNOTATIONS)
    option = command("bench", bench)
    option("--what", required=True, choices=["train", "infer", "stream"])
    option("--batch", type=int, default=128)
    option("--device", default="cpu")
    option("--compile", action="store_true")
    option("--precision", default="fp32", choices=["fp32", "tf32", "bf16"])
    option("--iters", type=int, default=10)
    option("--warmup", type=int, default=3)
    option = command("fit", fit, "--annotations", "--features", "--config", "--out")
    option("--device", default="cpu")
    option = command("evaluate", evaluate_files, "--annotations", "--results")
    option("--subset", default="test")
    option("--tious", type=float, nargs="+", default=Config.tious)
    args = parser.parse_args()
    if args.threads:
        torch.set_num_threads(args.threads)
    args.run(args)


if __name__ == "__main__":
    main()
