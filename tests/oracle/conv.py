"""Convolution, pooling, BatchNorm and ResNets in PyTorch, for tests/autograd/conv_test.cpp and tests/models/resnet_test.cpp.

    python conv.py tiny FOLDER                               # the goldens that the suite keeps
    python conv.py steps --weights FILE --out FILE IMAGE...  # ten SGD steps from timm/resnet18.a1_in1k's model.safetensors
    python conv.py bench --what train|infer                  # the twins of `foregrad bench resnet-train` and `resnet-infer`

To check foregrad against `steps`, name its file in FOREGRAD_RESNET_GOLDEN and run the tests `ResNet.*`.
Both sides then run in float64. In float32, rounding flips a few ReLUs and each step magnifies the difference, so that even
PyTorch's own two layouts part ways within ten steps. --float32 has foregrad run in that type, to show by how much.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from torch import nn

RESNET18 = {"bottleneck": False, "depths": [2, 2, 2, 2], "widths": [64, 128, 256, 512], "stem_width": 64, "classes": 1000}
RESNET50 = RESNET18 | {"bottleneck": True, "depths": [3, 4, 6, 3], "widths": [256, 512, 1024, 2048]}


def conv(inputs, outputs, size, stride=1):
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


class Block(nn.Module):
    def __init__(self, inputs, outputs, stride, bottleneck):
        super().__init__()
        narrow = outputs // 4
        shapes = [(inputs, outputs, 3, stride), (outputs, outputs, 3)]
        if bottleneck:
            shapes = [(inputs, narrow, 1), (narrow, narrow, 3, stride), (narrow, outputs, 1)]
        self.steps = [(conv(*shape), nn.BatchNorm2d(shape[1])) for shape in shapes]
        for i, (convolution, norm) in enumerate(self.steps, 1):
            self.add_module(f"conv{i}", convolution)
            self.add_module(f"bn{i}", norm)
        self.downsample = nn.Identity()
        if stride != 1 or inputs != outputs:
            self.downsample = nn.Sequential(conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs))

    def forward(self, x):
        y = x
        for convolution, norm in self.steps[:-1]:
            y = norm(convolution(y)).relu_()
        convolution, norm = self.steps[-1]
        return norm(convolution(y)).add_(self.downsample(x)).relu_()


class ResNet(nn.Module):
    def __init__(self, bottleneck, depths, widths, stem_width, classes):
        super().__init__()
        self.conv1, self.bn1 = conv(3, stem_width, 7, 2), nn.BatchNorm2d(stem_width)
        self.stages, channels = [], stem_width
        for i, (depth, width) in enumerate(zip(depths, widths)):
            first = Block(channels, width, 2 if i else 1, bottleneck)
            self.stages.append(nn.Sequential(first, *(Block(width, width, 1, bottleneck) for _ in range(depth - 1))))
            self.add_module(f"layer{i + 1}", self.stages[-1])
            channels = width
        self.fc = nn.Linear(channels, classes)

    def forward(self, images):
        x = F.max_pool2d(self.bn1(self.conv1(images)).relu_(), 3, 2, 1)
        for stage in self.stages:
            x = stage(x)
        return self.fc(x.mean((2, 3)))


def write(tensors, out, dtype=torch.float32):
    save_file({name: torch.as_tensor(x, dtype=dtype).detach().contiguous() for name, x in tensors.items()}, out)


def ops_golden(out):
    """Each case's inputs, its output, a random gradient of that, and the gradients of the inputs."""
    cases = {
        "conv1d": (lambda *a: F.conv1d(*a, stride=2, padding=3, dilation=2, groups=2), [2, 4, 11], [6, 2, 3], [6]),
        "conv2d": (lambda *a: F.conv2d(*a, stride=2, padding=1), [2, 3, 8, 7], [5, 3, 3, 2], [5]),
        "grouped": (lambda *a: F.conv2d(*a, padding=2, dilation=2, groups=2), [2, 4, 5, 6], [6, 2, 2, 3]),
        "depthwise": (lambda *a: F.conv2d(*a, stride=2, padding=1, groups=5), [2, 5, 6, 7], [5, 1, 3, 3], [5]),
        "max_pool2d": (lambda x: F.max_pool2d(x, 3, 2, 1), [2, 3, 7, 8]),
        "max_pool2d_ties": (lambda x: F.max_pool2d(x, 3, 1, 1), [2, 3, 5, 4]),
        "avg_pool2d": (lambda x: F.avg_pool2d(x, 3, 2, 1), [2, 3, 7, 8]),
        "batch_norm": (lambda x, w, b: F.batch_norm(x, None, None, w, b, training=True), [3, 4, 5], [4], [4]),
        "batch_norm_eval": (lambda x, w, b: F.batch_norm(x, x.new_ones(4), x.new_full([4], 2), w, b), [3, 4], [4], [4]),
    }
    tensors = {}
    for name, (op, *shapes) in cases.items():
        inputs = [torch.randn(shape).double().requires_grad_() for shape in shapes]
        if name.endswith("ties"):
            inputs[0].data.round_().sub_(2)
        y = op(*inputs)
        dy = torch.randn(y.shape).double()
        y.backward(dy)
        tensors |= {f"{name}/y": y, f"{name}/dy": dy}
        for i, x in enumerate(inputs):
            tensors |= {f"{name}/x{i}": x, f"{name}/dx{i}": x.grad}
    write(tensors, out)


def read_images(files, side):
    """The files as two batches, normalised as for ImageNet."""
    import numpy as np
    from PIL import Image

    pixels = torch.tensor(np.stack([Image.open(file).convert("RGB").resize((side, side)) for file in files])) / 255
    images = (pixels - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])
    return images[: len(files) // 2 * 2].permute(0, 3, 1, 2).reshape(2, -1, 3, side, side)


def steps_golden(config, images, out, weights=None, lr=0.01, dtype=torch.float32):
    """Ten steps of SGD on two batches in turn, in float64. Before and after, the logits of evaluation mode."""
    model = ResNet(**config)
    if weights:
        model.load_state_dict(load_file(weights))
    else:
        for norm in (m for m in model.modules() if isinstance(m, nn.BatchNorm2d)):
            for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
                values.data.uniform_(0.2, 1)
    tensors = {f"config/{name}": value for name, value in config.items()}
    tensors |= {f"state/{name}": x.clone() for name, x in model.state_dict().items() if "num_batches" not in name}
    images, labels = images.double(), torch.randint(config["classes"], images.shape[:2])
    tensors |= {"images": images, "labels": labels, "before": model.double().eval()(images[0])}

    sgd, losses = torch.optim.SGD(model.train().parameters(), lr=lr, momentum=0.9, weight_decay=1e-4), []
    for step in range(10):
        loss = F.cross_entropy(model(images[step % 2]), labels[step % 2])
        sgd.zero_grad()
        loss.backward()
        sgd.step()
        losses.append(loss.item())
    write(tensors | {"lr": lr, "losses": losses, "after": model.eval()(images[0])}, out, dtype)


def bench(args):
    torch.set_num_threads(args.threads)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = args.precision != "fp32"
    train, device = args.what == "train", torch.device(args.device)
    layout = torch.channels_last  # PyTorch's faster one
    model = ResNet(**(RESNET18 if train else RESNET50)).to(device, memory_format=layout).train(train)
    images = torch.randn(args.batch, 3, args.image_size, args.image_size).to(device, memory_format=layout)
    labels = torch.randint(1000, (args.batch,), device=device)
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9, fused=True)

    def forward():
        return F.cross_entropy(model(images), labels) if train else model(images)

    work, times = torch.compile(forward) if args.compile else forward, []
    for _ in range(args.warmup + args.iters):
        start = time.perf_counter()
        with torch.set_grad_enabled(train), torch.autocast(device.type, torch.bfloat16, args.precision == "bf16"):
            result = work()
        if train:
            result.backward()
            sgd.step()
            sgd.zero_grad()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(1e3 * (time.perf_counter() - start))
    times = times[args.warmup :]
    peak = torch.cuda.max_memory_reserved(device) if device.type == "cuda" else None
    print(json.dumps({"median_ms": statistics.median(times), "mean_ms": statistics.mean(times), "peak_tensor_bytes": peak}))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("tiny").add_argument("folder", type=Path)
    steps = commands.add_parser("steps")
    steps.add_argument("--weights", required=True)
    steps.add_argument("--out", required=True)
    steps.add_argument("--lr", type=float, default=0.01)
    steps.add_argument("--float32", action="store_true")
    steps.add_argument("images", nargs="+")
    timing = commands.add_parser("bench")
    timing.add_argument("--what", choices=["train", "infer"], required=True)
    timing.add_argument("--device", default="cpu")
    timing.add_argument("--precision", default="fp32")
    timing.add_argument("--compile", action="store_true")
    for sized in (steps, timing):
        sized.add_argument("--image-size", type=int, default=224)
    for flag, default in (("--batch", 8), ("--iters", 5), ("--warmup", 2), ("--threads", torch.get_num_threads())):
        timing.add_argument(flag, type=int, default=default)
    args = parser.parse_args()

    torch.manual_seed(11)
    if args.command == "bench":
        bench(args)
    elif args.command == "steps":
        dtype = torch.float32 if args.float32 else torch.float64
        steps_golden(RESNET18, read_images(args.images, args.image_size), args.out, args.weights, args.lr, dtype)
    else:
        ops_golden(args.folder / "conv-ops.safetensors")
        # 32 channels of 7 x 7 pixels are enough for Winograd's method.
        basic = {"bottleneck": False, "depths": [1, 2], "widths": [32, 8], "stem_width": 32, "classes": 5}
        steps_golden(basic, torch.randn(2, 3, 3, 28, 28), args.folder / "resnet-basic.safetensors")
        bottleneck = basic | {"bottleneck": True, "depths": [2, 1], "widths": [16, 24], "stem_width": 6}
        steps_golden(bottleneck, torch.randn(2, 3, 3, 19, 19), args.folder / "resnet-bottleneck.safetensors")


if __name__ == "__main__":
    main()
