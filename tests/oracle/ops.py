"""Values and gradients of the general ops from PyTorch, in float64, with ties, infinities and NaN among the inputs.

    python ops.py tests/golden/ops.safetensors

tests/autograd/golden_test.cpp has a line for each case here.
"""

import sys
from math import inf, nan

import torch
import torch.nn.functional as F
from safetensors.torch import save_file

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
tensor, randn, randint = torch.tensor, torch.randn, torch.randint


def attention(q, k, v, mask, causal=False):
    """With two heads."""
    if causal:
        mask = mask + torch.full((q.shape[1], k.shape[1]), -inf).triu(1)
    q, k, v = (x.unflatten(2, (2, -1)).transpose(1, 2) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v, attn_mask=mask).transpose(1, 2).flatten(2)


def cross_entropy(logits, labels):
    return F.cross_entropy(logits.movedim(-1, 1), labels.clamp(min=-1), ignore_index=-1, reduction="none")


def cases():
    wide = tensor([-100, -9, -1, -1e-6, 0, 0.5, 1, 2, 9, 100])
    left = tensor([[1, 2, nan, -inf, 0, inf], [3, 2, 1, -inf, -1, 5]])
    right = tensor([2, 2, 0, -inf, nan, 5])
    ranked = tensor([[1, 7, 7, -2, -2], [inf, nan, 3, nan, -inf], [-inf] * 5, [1, 7, 0, 8, -2]])
    logits = randn(2, 3, 5) * 3
    logits[0, 1, 2] = -inf
    logits[1, 2] += 1000
    mask = randn(2, 1, 3, 5)
    mask[0, 0, 1] = mask[1, 0, :, 0] = -inf
    qkv = [randn(2, 3, 4), randn(2, 5, 4), randn(2, 5, 4)]
    return {
        "tanh": ([wide], torch.tanh),
        "silu": ([wide], F.silu),
        "pow": ([tensor([-2, 0, 0.5, 3])], lambda x: torch.stack([x**0, x**1, x**2, x**3])),
        "pow_fraction": ([tensor([-2, 0, 0.5, 3])], lambda x: x**0.5),
        "clamp": ([tensor([-inf, -3, -1, 0, 2, 5, inf, nan])], lambda x: x.clamp(-1, 2)),
        "root_of_gates": ([tensor([-1.0, 4])], lambda x: x.clamp(min=0).sqrt() + x.relu().sqrt()),
        "maximum": ([left, right], torch.maximum),
        "minimum": ([left, right], torch.minimum),
        "greater": ([left, right], lambda a, b: (a > b).double()),
        "equal": ([left, right], lambda a, b: (a == b).double()),
        "where": ([tensor([[[1]], [[0]]]), left, right], lambda m, a, b: torch.where(m != 0, a, b)),
        "max": ([ranked], lambda x: x.max(-1, keepdim=True).values),
        "min": ([ranked], lambda x: x.min(1, keepdim=True).values),
        "max_of_columns": ([ranked], lambda x: x.max(0, keepdim=True).values),
        "argmax": ([ranked], lambda x: x.argmax(1, keepdim=True)),
        "softmax": ([logits], lambda x: x.softmax(1)),
        "log_softmax": ([logits], lambda x: x.log_softmax(-1)),
        "log_softmax_axis": ([randn(2, 3, 4)], lambda x: x.log_softmax(-3)),
        "permute": ([randn(2, 3, 4)], lambda x: x.permute(-1, 0, 1)),
        "stack": ([randn(2, 3), randn(2, 3)], lambda a, b: torch.stack([a, b, a], -2)),
        "squeeze": ([randn(2, 1, 3)], lambda x: x.squeeze(-2).squeeze(0).unsqueeze(-1).unsqueeze(0)),
        "pad": ([randn(2, 4)], lambda x: F.pad(x, (-1, 2, 1, 3))),
        "gather": ([randn(4, 3), randint(4, (2, 3))], lambda table, i: table[i]),
        "take_along": ([randn(3, 4, 3), randint(4, (2, 6, 3))], lambda x, i: x.gather(-2, i)),
        "one_hot": ([randint(4, (2, 3))], lambda i: F.one_hot(i, 4).float()),
        "cross_entropy": ([logits, tensor([[4, 0, -1], [-100, 2, 1]])], cross_entropy),
        "mse_loss": ([randn(2, 3), randn(2, 3)], lambda a, b: F.mse_loss(a, b, reduction="none")),
        "attention": ([*qkv, mask], attention),
        "attention_causal": ([*qkv, mask], lambda *x: attention(*x, causal=True)),
        "attention_by_head": ([*qkv, randn(2, 1, 5)], attention),
    }


def main():
    golden = {}
    for name, (given, function) in cases().items():
        # Rounded to float32, so that both types start from the same numbers.
        inputs = [x.float().double().requires_grad_() if x.is_floating_point() else x for x in given]
        y = golden[f"{name}/output"] = function(*inputs)
        if y.requires_grad:
            golden[f"{name}/dy"] = randn(y.shape)
            y.backward(golden[f"{name}/dy"])
        for i, x in enumerate(inputs):
            golden[f"{name}/input/{i}"] = x
            if x.grad is not None:
                golden[f"{name}/grad/{i}"] = x.grad
    save_file({name: x.detach().contiguous().clone() for name, x in golden.items()}, sys.argv[1], {"torch": torch.__version__})


if __name__ == "__main__":
    main()
