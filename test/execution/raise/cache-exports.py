# REQUIRES: torch-mlir
# RUN: %python %s %source/examples/export cpu
"""Runs the exported cache writes and attention against PyTorch.

usage: cache-exports.py EXAMPLES TARGET
"""

import sys
from pathlib import Path

import torch
from support.harness import assert_close, assert_identical
from support.pytorch import run_quietly, to_numpy, widen

examples, target = sys.argv[1:]
sys.path.append(examples)
from caches import CACHES  # noqa: E402

EXAMPLE_TOKENS = 5
# --check compares with the foreign ops' expansion, and so shows that right too.
CHECKED = {"page_and_offset", "scattered", "paged_decode"}


def check(step, source, tokens, flags):
    arguments = step.make_arguments(tokens)
    expected = step.forward(*map(widen, arguments.values()))
    expected = expected if isinstance(expected, tuple) else (expected,)
    results = run_quietly(source, arguments, target, flags)
    caches = [t.shape for name, t in arguments.items() if name.endswith("cache")]
    for result, tensor in zip(results, expected, strict=True):
        if tensor.shape in caches:
            assert_identical(result, to_numpy(tensor.bfloat16()))
        else:
            assert_close(result, tensor.numpy(), 1e-2)


torch.manual_seed(0)
for name, step in CACHES.items():
    source = (Path(examples) / "fixtures" / f"{name}.mlir").read_text()
    for tokens in (1, 37) if step.dynamic else (EXAMPLE_TOKENS,):
        print(name, tokens, flush=True)
        check(step, source, tokens, ["--check"] if name in CHECKED else [])
