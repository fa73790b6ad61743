"""Golden files of pretrained models, computed in float64 by transformers and timm. `foregrad verify` reads them.

    python pretrained.py vit --model google/vit-base-patch16-224 --size 224 --out FILE IMAGE...
    python pretrained.py mpnet --model sentence-transformers/all-mpnet-base-v2 --out FILE [SENTENCE...]
    python pretrained.py tiny FOLDER    # random models of every kind, small enough to keep
    python pretrained.py compare --model microsoft/resnet-50 [--size 224] VIDEO    # checks `extract` itself
"""

import argparse
import json
import shutil
import string
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import timm
import torch
import transformers as hf
from PIL import Image
from safetensors.torch import save_file
from transformers import AutoTokenizer, MPNetConfig, MPNetModel, ViTConfig, ViTForImageClassification, ViTModel

IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}

SENTENCES = [
    "take plastic wrap",
    "Pick-up measuring JUG",
    "Crème brûlée, s'il vous plaît!",
    "Inspect/Read (the) recipe: 2.5 cups…",
    "ÜBERGIESSEN Straße İstanbul ÅNGSTRÖM",
    "cut  the\ttomato\u00a0“thinly” — $5 + 10%",
    "切る tomato 🍅 ΣΟΦΟΣ",
    "unbelievably overcomplicated " * 12,
]


def write(out, tensors, config):
    save_file({k: v.float().contiguous() for k, v in tensors.items()}, out, metadata={"config": json.dumps(config)})


def vit_golden(model, name, images, out):
    vit = ViTModel.from_pretrained(model, add_pooling_layer=False).double().eval()
    tokens = vit(images.double(), interpolate_pos_encoding=True).last_hidden_state
    write(out, {"input/images": images, "output/tokens": tokens}, {"backbone": name})


def features_of(model, frames):
    """A ViT's class token or a ResNet's pooled output, for levels of 0 to 255 in [n, side, side, 3]."""
    config, _ = hf.PretrainedConfig.get_config_dict(model)
    if "architecture" in config:
        source = "local-dir" if Path(model).is_dir() else "hf-hub"
        network = timm.create_model(f"{source}:{model}", pretrained=True, num_classes=0).double().eval()
        mean, std = network.pretrained_cfg["mean"], network.pretrained_cfg["std"]
    else:
        network = hf.AutoModel.from_pretrained(model).double().eval()
        processor, _ = hf.ImageProcessingMixin.get_image_processor_dict(model)
        mean, std = processor["image_mean"], processor["image_std"]
    images = ((frames.double() / 255 - torch.tensor(mean)) / torch.tensor(std)).permute(0, 3, 1, 2)
    return network(images) if "architecture" in config else network(images).pooler_output.flatten(1)


def compare(foregrad, model, video, side):
    """How far `extract` is from PyTorch on a frame for each second of a video, as a share of the largest feature."""
    filters = f"fps=1,scale={side}:{side}:flags=area"
    pixels = subprocess.check_output(["ffmpeg", "-v", "error", "-i", video, "-vf", filters, "-pix_fmt", "rgb24", "-f", "rawvideo", "-"])
    theirs = features_of(model, torch.frombuffer(bytearray(pixels), dtype=torch.uint8).view(-1, side, side, 3)).numpy()
    with tempfile.TemporaryDirectory() as work:
        Path(work, "videos").mkdir()
        shutil.copy(video, f"{work}/videos")
        command = [foregrad, "extract", "--videos", f"{work}/videos", "--out", f"{work}/features", "--backbone", model]
        subprocess.check_output([*command, "--rate", "1", "--set", "motion_cues=false", "--set", f"image_size={side}"])
        ours = np.load(f"{work}/features/{Path(video).stem}.npy")
    return np.abs(ours - theirs).max() / np.abs(theirs).max()


def mpnet_golden(model, name, sentences, out):
    mpnet = MPNetModel.from_pretrained(model, add_pooling_layer=False).double().eval()
    batch = AutoTokenizer.from_pretrained(model)(sentences, padding=True, return_tensors="pt")
    mask = batch["attention_mask"][..., None]
    means = (mpnet(**batch).last_hidden_state * mask).sum(1) / mask.sum(1)
    write(out, {"output/embeddings": means}, {"encoder": name, "sentences": sentences})


def randomised(model):
    for name, p in model.named_parameters():
        p.normal_(1.0 if "norm" in name.lower() and name.endswith("weight") else 0.0, 0.2)
    return model


def with_statistics(network):
    """BatchNorm's stored statistics and scales must differ from the 0 and 1 that they start with."""
    randomised(network)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.weight.uniform_(0.5, 1.5)
            layer.running_mean.normal_(0, 0.3)
            layer.running_var.uniform_(0.5, 2)
    return network


def tiny_backbones(folder):
    torch.manual_seed(1)
    size = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    randomised(hf.Dinov2Model(hf.Dinov2Config(image_size=36, patch_size=4, **size))).save_pretrained(folder / "dinov2")
    config = hf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 16, 16], depths=[1, 2, 1], layer_type="bottleneck")
    with_statistics(hf.ResNetForImageClassification(config)).save_pretrained(folder / "resnet")
    processors = {"dinov2": {"size": {"shortest_edge": 24}, "crop_size": {"height": 20, "width": 20}}, "resnet": {"size": 32}}
    for name, sizes in processors.items():
        (folder / name / "preprocessor_config.json").write_text(json.dumps(sizes | IMAGENET) + "\n")

    arguments = {"layers": [1, 2, 1, 1], "channels": [4, 4, 8, 8], "num_classes": 2}
    network = with_statistics(timm.create_model("resnet18", **arguments))
    preprocessing = {"input_size": [3, 32, 32], "mean": [0.4, 0.5, 0.6], "std": [0.3, 0.2, 0.1], "num_classes": 2}
    preprocessing |= {"first_conv": "conv1", "classifier": "fc"}
    (folder / "timm-resnet").mkdir(exist_ok=True)
    save_file(network.state_dict(), folder / "timm-resnet/model.safetensors")
    config = {"architecture": "resnet18", "model_args": arguments, "pretrained_cfg": preprocessing}
    (folder / "timm-resnet/config.json").write_text(json.dumps(config) + "\n")

    for name, side in (("dinov2", 20), ("resnet", 32), ("timm-resnet", 37)):
        frames = torch.randint(256, (2, side, side, 3))
        tensors = {"input/frames": frames, "output/features": features_of(str(folder / name), frames)}
        write(folder / f"{name}.safetensors", tensors, {"backbone": name})


def tiny(folder):
    torch.manual_seed(0)
    size = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    randomised(ViTForImageClassification(ViTConfig(image_size=16, patch_size=4, **size))).save_pretrained(folder / "vit")
    for side in (16, 28):
        vit_golden(folder / "vit", "vit", torch.randn(2, 3, side, side), folder / f"vit-{side}.safetensors")

    letters = string.ascii_lowercase + string.digits + "ßσοφς"
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "[UNK]", "<mask>", "take", "cut", "the", "tom", "##ato", "##ing", "切"]
    pieces += [*letters, *("##" + letter for letter in letters), *"-,'!/():.$%“”"]
    config = MPNetConfig(vocab_size=len(pieces), max_position_embeddings=400, **size)
    randomised(MPNetModel(config)).save_pretrained(folder / "mpnet")
    (folder / "mpnet/vocab.txt").write_text("\n".join(pieces) + "\n")
    mpnet_golden(folder / "mpnet", "mpnet", SENTENCES, folder / "mpnet.safetensors")
    tiny_backbones(folder)


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["vit", "mpnet", "tiny", "compare"])
    parser.add_argument("inputs", nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--out")
    parser.add_argument("--foregrad", default="build/foregrad")
    args = parser.parse_intermixed_args()
    if args.kind == "tiny":
        tiny(Path(args.inputs[0]))
    elif args.kind == "compare":
        error = compare(args.foregrad, args.model, args.inputs[0], args.size)
        print(f"{error:.1e} of the largest feature")
        sys.exit(0 if error <= 1e-4 else 1)
    elif args.kind == "mpnet":
        mpnet_golden(args.model, args.model, args.inputs or SENTENCES, args.out)
    else:
        pixels = np.stack([Image.open(file).convert("RGB").resize((args.size, args.size)) for file in args.inputs])
        vit_golden(args.model, args.model, torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1, args.out)


if __name__ == "__main__":
    main()
