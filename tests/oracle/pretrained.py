"""Golden files of the ViT and MPNet, computed by Hugging Face's transformers. `foregrad verify` reads them.

    python pretrained.py vit --model google/vit-base-patch16-224 --size 224 --out FILE IMAGE...
    python pretrained.py mpnet --model sentence-transformers/all-mpnet-base-v2 --out FILE [SENTENCE...]
    python pretrained.py tiny FOLDER    # random models of both kinds, small enough to keep
"""

import argparse
import json
import string
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file
from transformers import AutoTokenizer, MPNetConfig, MPNetModel, ViTConfig, ViTForImageClassification, ViTModel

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


@torch.no_grad()
def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("kind", choices=["vit", "mpnet", "tiny"])
    parser.add_argument("inputs", nargs="*")
    parser.add_argument("--model")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--out")
    args = parser.parse_intermixed_args()
    if args.kind == "tiny":
        tiny(Path(args.inputs[0]))
    elif args.kind == "mpnet":
        mpnet_golden(args.model, args.model, args.inputs or SENTENCES, args.out)
    else:
        pixels = np.stack([Image.open(file).convert("RGB").resize((args.size, args.size)) for file in args.inputs])
        vit_golden(args.model, args.model, torch.tensor(pixels).permute(0, 3, 1, 2) / 127.5 - 1, args.out)


if __name__ == "__main__":
    main()
