"""Runs examples/generate.py, and transformers beside it."""

import re
import sys
from collections import Counter
from pathlib import Path

import torch
from torch.nn import functional

from support.commands import run, succeeds

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
GENERATE = sys.executable, EXAMPLES / "generate.py"
PROMPT = "The purpose of a sluice gate is"


def generate(model, *flags):
    """Gives the text, and the messages."""
    done = run(*GENERATE, model, f"--prompt={PROMPT}", *flags, timeout=1500, text=True)
    assert done.returncode == 0, done.stderr
    assert "warning: " not in done.stderr, done.stderr
    return done.stdout.removesuffix("\n"), done.stderr


def continue_greedily(model, tokenizer, count):
    """transformers' own text, with exactly `count` more tokens."""
    prompt = tokenizer(PROMPT, return_tensors="pt").input_ids
    ids = model.generate(prompt, do_sample=False, max_new_tokens=count)[0]
    assert len(ids) == prompt.numel() + count
    return tokenizer.decode(ids)


def assert_raised(source, layers, *, is_fp8=False, ranks=1):
    """Every projection, write to a cache, attention and sum over ranks."""
    flags = "--allow-unregistered-dialect", "--sluice-raise"
    raised = succeeds("sluice-opt", *flags, input=source.encode(), timeout=600).decode()
    counts = Counter(re.findall(r"= (sluice\.\w+|linalg\.\w*matmul|\"t\w+)", raised))
    # Projections of one input may share its quantisation.
    quantized = counts.pop("sluice.quantize", 0)
    assert 4 * layers <= quantized <= 7 * layers if is_fp8 else not quantized, quantized
    sums = 2 * layers if ranks > 1 else 0
    expected = {
        "sluice.scaled_matmul": 7 * layers + 1,
        "sluice.cache_update": 2 * layers,
        "sluice.paged_attention": layers,
        "sluice.all_reduce_start": sums,
        "sluice.wait": sums,
    }
    assert counts == Counter(expected), counts


def round_to_fp8(x, rows):
    """What is left of a matrix in blocks of `rows` by 128. Shares no code with the example."""
    result = torch.empty_like(x, dtype=torch.float32)
    for top in range(0, len(x), rows):
        for left in range(0, x.shape[1], 128):
            at = slice(top, top + rows), slice(left, left + 128)
            scale = x[at].float().abs().max().clamp(min=1e-4) / 448
            result[at] = (x[at].float() / scale).to(torch.float8_e4m3fn).float() * scale
    return result


def quantize_model(model):
    """Makes transformers' model round each projection's weights and input."""
    for name, linear in model.named_modules():
        if name.endswith("_proj"):
            weight = round_to_fp8(linear.weight, 128)

            def forward(x, weight=weight, bias=linear.bias):
                rows = round_to_fp8(x.flatten(0, -2), 1)
                y = functional.linear(rows, weight).to(x.dtype).view(*x.shape[:-1], -1)
                return y if bias is None else y + bias

            linear.forward = forward
    return model
