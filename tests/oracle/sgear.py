"""S-GEAR in PyTorch: it writes the golden files, and is the peer in benchmarks. docs/sgear.md describes the model.

    python sgear.py golden --case frames-paper --seed 4 --out FILE
    python sgear.py bench --what features-train [--device cuda] [--compile]
"""

from __future__ import annotations

import argparse
import json
import math
import statistics
import time
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class Config:
    """The defaults are the EPIC-Kitchens-100 end-to-end model."""

    variant: Literal["released", "paper"] = "paper"
    path: Literal["frames", "features"] = "frames"
    num_frames: int = 15
    num_classes: int = 3806
    dim: int = 768
    head_dim: int = 64  # TCA, and the released PA
    feature_dim: int = 1024  # features path only
    image_size: int = 384  # this and the next six: frames path only
    patch_size: int = 16
    vit_depth: int = 12
    vit_heads: int = 12
    vit_eps: float = 1e-6
    tca_depth: int = 2
    use_pa: bool = True  # off for the recognition run that seeds the prototypes
    pa_k: int = 1  # prototypes for each frame, in the paper's variant
    decoder_dim: int = 2048
    decoder_depth: int = 6
    decoder_heads: int = 4
    decoder_positions: int = 1024
    decoder_dropout: float = 0.1
    head_dropout: float = 0.2
    w_sem: float = 4.0
    w_reg: float = 1.0
    w_cls: float = 1.0
    w_past: float = 1.0
    w_feat: float = 1.0
    lr: float = 1e-4
    momentum: float = 0.9
    weight_decay: float = 1e-5
    nesterov: bool = False

    def __post_init__(self) -> None:
        if self.variant not in ("released", "paper") or self.path not in ("frames", "features"):
            raise ValueError(f"unknown variant or path: {self.variant}, {self.path}")
        if self.path == "features" and not self.use_pa:
            raise ValueError("the features path is defined with PA only")
        if self.num_frames < 2 or (self.released and self.num_frames > self.num_classes):
            raise ValueError("num_frames must be at least 2 and, in the released variant, at most num_classes")

    @classmethod
    def of_run(cls, config: dict[str, Any]) -> Config:
        """From a run's config.json, whose other settings concern foregrad's inputs and training loop."""
        return cls(**{f.name: config["settings"][f.name] for f in fields(cls)})

    @property
    def released(self) -> bool:
        return self.variant == "released"


def cosine(x: Tensor, rows: Tensor) -> Tensor:
    """[..., d] against [K, d], giving [..., K]."""
    return F.normalize(x, dim=-1, eps=1e-8) @ F.normalize(rows, dim=-1, eps=1e-8).T


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[..., n, heads * e] to [..., heads, n, e]."""
    return x.unflatten(-1, (heads, -1)).transpose(-2, -3)


def merge_heads(x: Tensor) -> Tensor:
    """[..., heads, n, e] to [..., n, heads * e]."""
    return x.transpose(-2, -3).flatten(-2)


def blend(gate: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return gate * a + (1 - gate) * b


def linear(n_in: int, n_out: int, bias: bool = True) -> nn.Linear:
    layer = nn.Linear(n_in, n_out, bias=bias)
    nn.init.normal_(layer.weight, std=0.01)
    if bias:
        nn.init.zeros_(layer.bias)
    return layer


def filled(value: float, *shape: int) -> nn.Parameter:
    return nn.Parameter(torch.full(shape, value))


class Block(nn.Module):
    """Pre-norm transformer block, shared by the ViT and TCA."""

    def __init__(self, dim: int, attn: nn.Module, eps: float) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(dim, eps=eps)
        self.attn = attn
        self.norm2 = nn.LayerNorm(dim, eps=eps)
        self.mlp = nn.ModuleDict({"fc1": linear(dim, 4 * dim), "fc2": linear(4 * dim, dim)})

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.attn(self.norm1(x))
        return x + self.mlp["fc2"](F.gelu(self.mlp["fc1"](self.norm2(x))))


class ImageAttention(nn.Module):
    def __init__(self, dim: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.qkv = linear(dim, 3 * dim)
        self.proj = linear(dim, dim)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (split_heads(part, self.heads) for part in self.qkv(x).chunk(3, -1))
        return self.proj(merge_heads(F.scaled_dot_product_attention(q, k, v)))


class ViT(nn.Module):
    """[n, 3, S, S] to [n, N, d]."""

    def __init__(self, c: Config) -> None:
        super().__init__()
        tokens = 1 + (c.image_size // c.patch_size) ** 2
        self.cls_token = filled(0.0, 1, 1, c.dim)
        self.pos_embed = nn.Parameter(0.02 * torch.randn(1, tokens, c.dim))
        self.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, c.dim, c.patch_size, c.patch_size)})
        self.blocks = nn.Sequential(
            *(Block(c.dim, ImageAttention(c.dim, c.vit_heads), c.vit_eps) for _ in range(c.vit_depth))
        )
        self.norm = nn.LayerNorm(c.dim, eps=c.vit_eps)

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patch_embed["proj"](images).flatten(2).mT
        x = torch.cat([self.cls_token.expand(len(images), 1, -1), patches], 1)
        return self.norm(self.blocks(x + self.pos_embed))


class ContextAttention(nn.Module):
    """The attention of a TCA block. [B, T, N, d] to the same."""

    def __init__(self, c: Config) -> None:
        super().__init__()
        self.released = c.released
        self.heads = c.dim // c.head_dim
        self.qkv = linear(c.dim, 3 * c.dim, bias=False)
        self.proj = linear(c.dim, c.dim)
        self.tmp_weighting = filled(1.0, c.num_frames if c.released else c.num_frames - 1)
        if c.released:
            self.alpha = filled(0.5, 1)  # stored in checkpoints, never read

    def accumulate(self, x: Tensor) -> Tensor:
        if self.released:
            constant = x.detach()
            return (x - constant) + (self.tmp_weighting[:, None, None] * constant).cumsum(1)
        states = list(x.unbind(1))
        for t in range(1, len(states)):
            states[t] = states[t] + self.tmp_weighting[t - 1] * states[t - 1]
        return torch.stack(states, 1)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(x).chunk(3, -1)
        q, k, v = (
            split_heads(part.flatten(0, 1), self.heads)  # [B * T, H, N, e]
            for part in (q, self.accumulate(k).to(q.dtype), self.accumulate(v).to(q.dtype))
        )
        if not self.released:
            return self.proj(merge_heads(F.scaled_dot_product_attention(q, k, v)).reshape(x.shape))
        # Scores above the diagonal become 0, not -inf, so no fused kernel applies.
        y = ((q / math.sqrt(q.shape[-1])) @ k.mT).tril().softmax(-1) @ v
        head_major = y.unflatten(0, x.shape[:2]).movedim(2, 1)  # [B, H, T, N, e]
        return self.proj(head_major.reshape(x.shape))  # reread, not merged


class PrototypeAttention(nn.Module):
    """Returns the attended prototypes [B, T, d] and their indices [B, T]."""

    def __init__(self, c: Config) -> None:
        super().__init__()
        self.released, self.k = c.released, c.pa_k
        self.gate = filled(0.5, 1)
        if c.released:
            self.tpl_weights = filled(0.5, c.dim // c.head_dim, c.num_frames)
            self.proj = linear(c.dim, c.dim)
        else:
            self.tpl_weights = filled(1 / c.num_frames, 2 * c.num_frames - 1)

    def forward(self, cls: Tensor, context: Tensor, prototypes: Tensor) -> tuple[Tensor, Tensor]:
        batch, frames, dim = cls.shape
        step = torch.arange(frames, device=cls.device)
        lag = step[None, :] - step[:, None]  # column minus row
        if not self.released:
            index = cosine(cls.detach(), prototypes.detach()).topk(self.k).indices.flatten(1)
            chosen = prototypes[index]
            order = self.tpl_weights[torch.where(lag >= 0, lag, frames - 1 - lag)]
            order = order.repeat_interleave(self.k, -1) / self.k
            return blend(self.gate, (cls @ chosen.mT / dim).softmax(-1), order) @ chosen, index

        heads = len(self.tpl_weights)
        ranked = cosine(cls.detach().mean(1), prototypes.detach()).topk(frames).indices
        index = ranked.reshape(frames, batch).T  # deals the lists across the batch
        chosen = split_heads(prototypes.detach()[index], heads)
        scores = chosen @ split_heads(context, heads).mT / math.sqrt(dim // heads)
        angle = self.tpl_weights[:, lag.abs()]
        group = torch.arange(heads, device=cls.device)[:, None, None] // 3
        order = torch.where((group == 0) | (group == 2), angle.cos(), angle.sin())
        y = blend(self.gate.sigmoid(), scores.softmax(-1), order) @ chosen
        return self.proj(y.reshape(cls.shape)), index  # reread, not merged


class InOutLinear(nn.Module):
    """An affine map whose weight is stored [in, out], as in GPT-2 checkpoints."""

    def __init__(self, n_in: int, n_out: int, std: float = 0.02) -> None:
        super().__init__()
        self.weight = nn.Parameter(std * torch.randn(n_in, n_out))
        self.bias = filled(0.0, n_out)

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight.T, self.bias)


class CausalBlock(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        w, small = c.decoder_dim, 0.02 / math.sqrt(2 * c.decoder_depth)
        self.heads = c.decoder_heads
        self.ln_1 = nn.LayerNorm(w)
        self.attn = nn.ModuleDict({"c_attn": InOutLinear(w, 3 * w), "c_proj": InOutLinear(w, w, small)})
        self.ln_2 = nn.LayerNorm(w)
        self.mlp = nn.ModuleDict({"c_fc": InOutLinear(w, 4 * w), "c_proj": InOutLinear(4 * w, w, small)})
        self.drop = nn.Dropout(c.decoder_dropout)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (split_heads(p, self.heads) for p in self.attn["c_attn"](self.ln_1(x)).chunk(3, -1))
        rate = self.drop.p if self.training else 0.0
        y = F.scaled_dot_product_attention(q, k, v, dropout_p=rate, is_causal=True)
        x = x + self.drop(self.attn["c_proj"](merge_heads(y)))
        y = F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh")
        return x + self.drop(self.mlp["c_proj"](y))


class CausalStack(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.wpe = nn.Embedding(c.decoder_positions, c.decoder_dim)
        nn.init.normal_(self.wpe.weight, std=0.02)
        self.drop = nn.Dropout(c.decoder_dropout)
        self.h = nn.Sequential(*(CausalBlock(c) for _ in range(c.decoder_depth)))
        self.ln_f = nn.LayerNorm(c.decoder_dim)

    def forward(self, x: Tensor) -> Tensor:
        return self.ln_f(self.h(self.drop(x + self.wpe.weight[: x.shape[1]])))


class Decoder(nn.Module):
    """[B, T, d] to [B, T + steps - 1, d]; row t predicts step t + 1."""

    def __init__(self, c: Config) -> None:
        super().__init__()
        self.encoder = linear(c.dim, c.decoder_dim, bias=False)
        self.gpt_model = CausalStack(c)
        self.decoder = linear(c.decoder_dim, c.dim, bias=False)

    def forward(self, x: Tensor, steps: int = 1) -> Tensor:
        x = self.encoder(x)
        for _ in range(steps - 1):  # roll-out is for inference; no cache, for clarity
            x = torch.cat([x, self.gpt_model(x)[:, -1:]], 1)
        return self.decoder(self.gpt_model(x))


class SGear(nn.Module):
    def __init__(self, c: Config) -> None:
        super().__init__()
        self.config = c
        if c.path == "frames":
            self.backbone = nn.ModuleDict({"model": ViT(c)})
            self.TCA = nn.ModuleList(Block(c.dim, ContextAttention(c), 1e-5) for _ in range(c.tca_depth))
        elif c.released and c.feature_dim == c.dim:
            self.mapper_to_inter: nn.Module = nn.Identity()
        else:
            self.mapper_to_inter = linear(c.feature_dim, c.dim, bias=False)
        self.vis_prototypes = nn.Parameter(torch.randn(c.num_classes, c.dim), c.path == "frames")
        if c.use_pa:
            self.ProtAttn = PrototypeAttention(c)
        self.alpha = filled(0.5, 1)
        self.future_predictor = Decoder(c)
        self.balancer = filled(0.5, 1)
        self.drop = nn.Dropout(c.head_dropout)
        self.classifiers = nn.ModuleDict({"action": linear(c.dim, c.num_classes)})

    def encode(self, x: Tensor) -> Tensors:
        """Everything before PA."""
        if self.config.path == "features":
            cls = (self.mapper_to_inter(x) - self.vis_prototypes.mean()) / self.vis_prototypes.std()
            return {"cls": cls, "context": cls}
        tokens = self.backbone["model"](x.flatten(0, 1)).unflatten(0, x.shape[:2])
        out = {"tokens": tokens, "cls": tokens[:, :, 0]}
        for i, block in enumerate(self.TCA):
            out[f"tca_{i}"] = tokens = block(tokens)
        return out | {"context": tokens[:, :, 0]}

    def mix(self, u: Tensor, similarity: Tensor) -> Tensor:
        """Blend u with a similarity-weighted mean of the prototypes."""
        c = self.config
        temperature = math.sqrt(c.dim if c.path == "frames" else c.feature_dim)
        summary = (similarity / temperature).softmax(-1) @ self.vis_prototypes.detach()
        return blend(self.balancer.sigmoid(), u, summary)

    def forward(self, x: Tensor, steps: int = 1, recalled: Tensor | None = None) -> Tensors:
        """x is [B, T, 3, S, S] or [B, T, feature_dim]; steps > 1 looks further ahead.

        foregrad's memory gives `recalled` [dim], which is added to each frame that the decoder reads.
        """
        c, prototypes = self.config, self.vis_prototypes
        out = self.encode(x)
        fused = out["context"]
        if c.use_pa:
            out["pa"], out["pa_index"] = self.ProtAttn(out["cls"], fused, prototypes)
            fused = blend(self.alpha.sigmoid(), fused, out["pa"])
        z = self.future_predictor(fused if recalled is None else fused + recalled, steps)
        future = z[:, -1]
        past = torch.cat([fused[:, :1], z[:, : c.num_frames - 1]], 1)
        similarity = cosine(future if c.path == "frames" else future.detach(), prototypes)
        mixed = self.mix(future, similarity)
        past_mixed = self.mix(past, cosine(past, prototypes))
        return out | {
            "fused": fused,
            "z": z,
            "similarity": similarity,
            "mixed": mixed,
            "logits": self.classifiers["action"](self.drop(mixed)),
            "past_logits": self.classifiers["action"](self.drop(past_mixed)),
        }

    def losses(self, out: Tensors, label: Tensor, past_labels: Tensor, language: Tensor) -> Tensors:
        """label [B]; past_labels [B, T], -1 if unlabelled; language [K, any]."""
        seen = F.normalize(out["similarity"], p=1, dim=-1)
        told = F.normalize(cosine(language[label], language), p=1, dim=-1)
        z, anchor = out["z"], self.vis_prototypes.detach()[label]
        past = F.cross_entropy(
            out["past_logits"].flatten(0, 1), past_labels.flatten(), ignore_index=-1, reduction="sum"
        )
        terms = {
            "sem": (seen - told).abs().sum(-1).mean(),
            "reg": (F.normalize(z[:, -1], dim=-1) - F.normalize(anchor, dim=-1)).square().sum(-1).mean(),
            "cls": F.cross_entropy(out["logits"], label),
            "past": past / past_labels.numel(),
            "feat": (z[:, :-1] - out["fused"][:, 1:]).square().mean(),
        }
        weights = {name: getattr(self.config, f"w_{name}") for name in terms}
        total = torch.stack([w * terms[name] for name, w in weights.items() if w > 0]).sum()
        return terms | {"total": total}


def make_optimiser(model: SGear, fused: bool = False) -> torch.optim.SGD:
    c = model.config
    trained = [p for p in model.parameters() if p.requires_grad]
    return torch.optim.SGD(
        trained, c.lr, c.momentum, weight_decay=c.weight_decay, nesterov=c.nesterov, fused=fused
    )


def make_batch(c: Config, size: int, language_dim: int) -> Tensors:
    shape = (3, c.image_size, c.image_size) if c.path == "frames" else (c.feature_dim,)
    past_labels = torch.randint(c.num_classes, (size, c.num_frames))
    past_labels.view(-1)[1::4] = -1
    # The offset per clip keeps the clips' frame means, and so their prototypes, apart.
    return {
        c.path: torch.randn(size, c.num_frames, *shape) + 0.5 * torch.randn(size, 1, *shape),
        "label": torch.randint(c.num_classes, (size,)),
        "past_labels": past_labels,
        "language_prototypes": torch.randn(c.num_classes, language_dim) + 0.3,
    }


def run(model: SGear, batch: Tensors) -> tuple[Tensors, Tensors]:
    out = model(batch[model.config.path])
    return out, model.losses(out, batch["label"], batch["past_labels"], batch["language_prototypes"])


# Golden files.

_SMALL = Config(
    num_frames=5, num_classes=23, dim=48, head_dim=4, feature_dim=40,
    image_size=32, patch_size=8, vit_depth=2, vit_heads=3,
    decoder_dim=64, decoder_depth=2, decoder_heads=4, decoder_positions=16,
    decoder_dropout=0.0, head_dropout=0.0,
    w_sem=4.0, w_reg=0.7, w_cls=1.1, w_past=0.6, w_feat=1.3, lr=0.004, weight_decay=0.05,
)  # fmt: skip
_SMALL_FEATURES = replace(_SMALL, path="features", dim=96, head_dim=8, w_sem=0.0)
CASES = {
    "features-released": replace(_SMALL_FEATURES, variant="released"),
    "features-paper": replace(_SMALL_FEATURES, variant="paper", nesterov=True),
    "frames-released": replace(_SMALL, variant="released"),
    "frames-paper": replace(_SMALL, variant="paper", nesterov=True),
}


@torch.no_grad()
def randomise(model: SGear) -> None:
    """Move every weight off its initial value, keeping activations near unit size."""
    for module in model.modules():
        for name, p in module.named_parameters(recurse=False):
            if name in ("alpha", "balancer", "gate", "tmp_weighting"):
                p.uniform_(0.15, 0.85)
            elif name == "tpl_weights":
                p.normal_(0.0, 1.0 if model.config.released else 0.4)
            elif name == "vis_prototypes":
                p.normal_(0.15, 1.3)
            elif name != "weight" or isinstance(module, nn.Embedding):
                p.normal_(0.0, 0.2)
            elif isinstance(module, nn.LayerNorm):
                p.normal_(1.0, 0.2)
            else:
                fan_in = len(p) if isinstance(module, InOutLinear) else p[0].numel()
                p.normal_(0.0, fan_in**-0.5)


def golden(c: Config, seed: int, dtype: torch.dtype = torch.float64) -> Tensors:
    """Weights and inputs are drawn in float32, so storing them loses nothing."""
    model = SGear(c)
    torch.manual_seed(seed)
    randomise(model)
    batch = make_batch(c, size=3, language_dim=20)
    batch = {k: v.to(dtype) if v.is_floating_point() else v for k, v in batch.items()}
    model.to(dtype)
    record: Tensors = {}

    def keep(prefix: str, tensors: Tensors) -> None:
        record.update({f"{prefix}/{k}": v.detach().clone() for k, v in tensors.items()})

    keep("weight", model.state_dict())
    keep("input", batch)
    keep("output", {"rollout_logits": model(batch[c.path], steps=3)["logits"]})
    optimiser, trace = make_optimiser(model), []
    for step in range(5):
        optimiser.zero_grad()
        out, losses = run(model, batch)
        losses["total"].backward()
        if step == 0:
            keep("output", out)
            keep("loss", {k: v.reshape(1) for k, v in losses.items()})
            keep("grad", {k: p.grad for k, p in model.named_parameters() if p.grad is not None})
        trace.append(losses["total"])
        optimiser.step()
    keep("trace", {"loss": torch.stack(trace)})
    return record


def write_golden(args: argparse.Namespace) -> None:
    c = CASES[args.case]
    record = golden(c, args.seed)
    stored = {k: (v.float() if v.is_floating_point() else v).contiguous() for k, v in record.items()}
    save_file(stored, args.out, metadata={"config": json.dumps(asdict(c) | {"seed": args.seed})})


# Timing at the size of the EPIC-Kitchens-100 model, on random data.

BENCH_BATCH = {"features-train": 16, "features-infer": 16, "vit-infer": 15, "e2e-train": 3}


def bench(args: argparse.Namespace) -> None:
    torch.manual_seed(0)
    if args.threads:
        torch.set_num_threads(args.threads)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = args.precision != "fp32"
    device, size = torch.device(args.device), args.batch or BENCH_BATCH[args.what]
    train, on_gpu = args.what.endswith("train"), device.type == "cuda"
    c = Config(variant=args.variant, image_size=args.image_size, num_frames=args.frames)
    if args.what.startswith("features"):
        c = replace(c, path="features", w_sem=0.0)

    net: nn.Module
    if args.what == "vit-infer":
        net = ViT(c).to(device)
        batch = {"frames": torch.randn(size, 3, c.image_size, c.image_size)}
    else:
        net = model = SGear(c).to(device)
        batch = make_batch(c, size, 768)
        optimiser = make_optimiser(model, fused=True)
    net.train(train)

    def forward(batch: dict[str, Tensor]) -> Tensor:
        if args.what == "vit-infer":
            return net(batch["frames"])
        return run(model, batch)[1]["total"] if train else model(batch[c.path])["logits"]

    # On a GPU, as in foregrad, steps are replayed as graphs, and all but the language prototypes comes from the host.
    batch = {k: v.to(device) if k == "language_prototypes" else v for k, v in batch.items()}
    work = torch.compile(forward, mode="reduce-overhead" if on_gpu else None) if args.compile else forward
    times = []
    for _ in range(args.warmup + args.iters):
        if on_gpu:
            torch.cuda.synchronize(device)
        start = time.perf_counter()
        torch.compiler.cudagraph_mark_step_begin()
        with torch.set_grad_enabled(train), torch.autocast(device.type, torch.bfloat16, args.precision == "bf16"):
            result = work({k: v.to(device) for k, v in batch.items()})
        if train:
            result.backward()
            optimiser.step()
            optimiser.zero_grad()
        if on_gpu:
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
    median = statistics.median(times[args.warmup :])
    report: dict[str, Any] = {k: v for k, v in vars(args).items() if k not in ("action", "command")}
    report |= {
        "batch": size,
        "threads": torch.get_num_threads(),
        "torch": torch.__version__,
        "parameters": sum(p.numel() for p in net.parameters()),
        "median_ms": round(1000 * median, 3),
        "mean_ms": round(1000 * statistics.mean(times[args.warmup :]), 3),
        "samples_per_s": round(size / median, 3),  # images for vit-infer, clips otherwise
    }
    if on_gpu:
        report |= {"gpu": torch.cuda.get_device_name(device), "peak_tensor_bytes": torch.cuda.max_memory_reserved(device)}
    print(json.dumps(report))


def main() -> None:
    parser = argparse.ArgumentParser(description="Reference model of S-GEAR.")
    commands = parser.add_subparsers(dest="command", required=True)
    p = commands.add_parser("golden", help="write a golden file")
    p.add_argument("--case", choices=CASES, required=True)
    p.add_argument("--seed", type=int, default=0)
    p.add_argument("--out", required=True)
    p.set_defaults(action=write_golden)
    p = commands.add_parser("bench", help="time the full-size model and print one JSON line")
    p.add_argument("--what", choices=BENCH_BATCH, required=True)
    p.add_argument("--variant", choices=["paper", "released"], default="paper")
    p.add_argument("--device", default="cpu")
    p.add_argument("--compile", action="store_true")
    p.add_argument("--precision", choices=["fp32", "tf32", "bf16"], default="fp32")
    p.add_argument("--batch", type=int)
    p.add_argument("--frames", type=int, default=15)
    p.add_argument("--image-size", type=int, default=384)
    p.add_argument("--threads", type=int)
    p.add_argument("--warmup", type=int, default=3)
    p.add_argument("--iters", type=int, default=10)
    p.set_defaults(action=bench)
    args = parser.parse_args()
    if args.command == "bench" and (args.iters < 1 or args.warmup < 0):
        parser.error("--iters must be positive and --warmup not negative")
    args.action(args)


if __name__ == "__main__":
    main()
