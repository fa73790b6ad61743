"""GPT-2 in PyTorch.

gpt2.py golden FOLDER [--tiny]   writes FOLDER/expected.safetensors, from transformers' model of the checkpoint in FOLDER.
                                 With --tiny it first puts a small random checkpoint there.
                                 `build/api/gpt2 FOLDER` then compares docs/examples/gpt2.cpp with it.
gpt2.py bench --what WHAT        times the work of `foregrad bench gpt2-WHAT`.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import nn

PROMPT, GENERATED, LENGTH = 16, 32, 64  # tokens


def write_tiny(folder):
    from safetensors.torch import save_file
    from transformers import GPT2Config, GPT2Model

    sizes = {"vocab_size": 53, "n_positions": 24, "n_embd": 12, "n_layer": 2, "n_head": 3}
    weights = GPT2Model(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0)).state_dict()
    weights = {name: weight + 0.3 * torch.randn_like(weight) for name, weight in weights.items()}
    weights["h.0.attn.bias"] = torch.ones(1, 1, 24, 24).tril()  # the published checkpoint has its masks too
    folder.mkdir(exist_ok=True)
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(sizes | {"model_type": "gpt2"}, indent=2) + "\n")


def golden(args):
    from safetensors.torch import save_file
    from transformers import GPT2LMHeadModel

    if args.tiny:
        write_tiny(args.folder)
    model = GPT2LMHeadModel.from_pretrained(args.folder).eval()  # no dropout
    batches = torch.randint(model.config.vocab_size, (10, 2, 17))
    with torch.no_grad():
        logits, text = model(batches[0]).logits, batches[0, :1, :5]
        for _ in range(12):
            text = torch.cat([text, model(text).logits[:, -1:].argmax(-1)], 1)
    lr, losses = 1e-2 if args.tiny else 1e-4, []
    optimiser = torch.optim.AdamW(model.parameters(), lr, weight_decay=0.1)
    for batch in batches:
        loss = F.cross_entropy(model(batch[:, :-1]).logits.flatten(0, 1), batch[:, 1:].flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    expected = {"batches": batches, "logits": logits, "text": text, "lr": torch.tensor(lr), "losses": torch.tensor(losses)}
    save_file(expected, args.folder / "expected.safetensors")


class Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.norm1, self.norm2 = heads, nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.proj = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x, cache):
        q, k, v = (part.unflatten(-1, (self.heads, -1)).transpose(1, 2) for part in self.qkv(self.norm1(x)).chunk(3, -1))
        if cache is not None:
            k, v = torch.cat([cache[0], k], 2), torch.cat([cache[1], v], 2)
        x = x + self.proj(F.scaled_dot_product_attention(q, k, v, is_causal=cache is None).transpose(1, 2).flatten(2))
        return x + self.down(F.gelu(self.up(self.norm2(x)), approximate="tanh")), (k, v)


class Gpt(nn.Module):
    """Without transformers' own overheads, so that the peer is as fast as it can plainly be."""

    def __init__(self, vocabulary=50257, context=1024, width=768, depth=12, heads=12):
        super().__init__()
        self.words, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(context, width)
        self.blocks, self.norm = nn.ModuleList(Block(width, heads) for _ in range(depth)), nn.LayerNorm(width)
        for name, weight in self.named_parameters():
            if name.endswith("weight") and weight.dim() == 2:
                nn.init.normal_(weight, std=0.02)

    def forward(self, tokens, caches=None):
        seen = caches[0][0].size(2) if caches else 0
        x, kept = self.words(tokens) + self.positions.weight[seen : seen + tokens.size(1)], []
        for i, block in enumerate(self.blocks):
            x, cache = block(x, caches[i] if caches else None)
            kept.append(cache)
        return self.norm(x), kept

    def loss(self, tokens):
        logits = F.linear(self(tokens[:, :-1])[0], self.words.weight)
        return F.cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())

    def next_token(self, tokens, caches):
        hidden, caches = self(tokens, caches)
        return F.linear(hidden[:, -1], self.words.weight).argmax(-1, keepdim=True), caches


def bench(args):
    if args.threads:
        torch.set_num_threads(args.threads)
    torch.backends.cuda.matmul.allow_tf32 = args.precision != "fp32"
    model, train = Gpt().to(args.device), args.what == "train"
    tokens = torch.randint(50257, (args.batch or (4 if train else 1), LENGTH + 1 if train else PROMPT))
    on_gpu = args.device != "cpu"  # there, as in foregrad, training is replayed as a graph and tokens come from the host
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    forward = model.loss if train else model.next_token
    if args.compile:
        forward = torch.compile(forward, mode="reduce-overhead" if on_gpu and train else None)
    lower_precision = torch.autocast(torch.device(args.device).type, torch.bfloat16, args.precision == "bf16")

    def step():
        torch.compiler.cudagraph_mark_step_begin()
        with lower_precision:
            loss = forward(tokens.to(args.device))
        loss.backward()
        optimiser.step()
        optimiser.zero_grad()

    @torch.no_grad()
    def generate():
        newest, caches = tokens.to(args.device), None
        with lower_precision:
            for _ in range(GENERATED):
                newest, caches = forward(newest, caches)

    times, cpu_times = [], []
    for _ in range(args.warmup + args.iters):
        start, cpu_start = time.perf_counter(), time.process_time()
        step() if train else generate()
        if on_gpu:
            torch.cuda.synchronize()
        times.append(1e3 * (time.perf_counter() - start))
        cpu_times.append(1e3 * (time.process_time() - cpu_start))
    times, cpu_times = times[args.warmup :], cpu_times[args.warmup :]
    report = {"median_ms": statistics.median(times), "mean_ms": statistics.mean(times), "cpu_ms": statistics.median(cpu_times)}
    report["peak_tensor_bytes"] = torch.cuda.max_memory_reserved() if on_gpu else None
    print(json.dumps(report | {"threads": torch.get_num_threads(), "torch": torch.__version__}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    command = commands.add_parser("golden")
    command.set_defaults(action=golden)
    command.add_argument("folder", type=Path)
    command.add_argument("--tiny", action="store_true")
    command = commands.add_parser("bench")
    command.set_defaults(action=bench)
    command.add_argument("--what", choices=["train", "generate"], required=True)
    for flag, default in {"batch": 0, "iters": 3, "warmup": 2, "threads": 0, "device": "cpu", "precision": "fp32"}.items():
        command.add_argument(f"--{flag}", type=type(default), default=default)
    command.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    args.action(args)


if __name__ == "__main__":
    main()
