# REQUIRES: torch-mlir
# RUN: rm -rf %t && %python %source/examples/export/export.py -o %t
# RUN: %python %s %source/examples/export %t cpu
# RUN: diff -r %t %source/examples/export/fixtures
"""Exports each layer afresh, and runs it, raised, against PyTorch.

usage: exports.py EXAMPLES FIXTURES TARGET
"""

import sys
from pathlib import Path

import torch
from support.harness import assert_close, opt, run
from support.pytorch import to_numpy

examples, fixtures, target = sys.argv[1:]
sys.path.append(examples)
from layers import LAYERS  # noqa: E402

# PyTorch rounds these layers' dequantised operands to bf16, and Sluice does not.
ROUNDED = {"expand_bf16", "weight_only"}
# These multiply by a rounded reciprocal, so a few values round the other way.
RECIPROCAL = {"flattened", "row_wise"}
EXAMPLE_TOKENS = 5


def bound(name, result):
    if name in ROUNDED | RECIPROCAL:
        return 8e-3
    # Tensor cores add FP8 products with fewer bits than f32 has.
    exact = 1e-5 if target == "cpu" else 1e-3
    return 2e-3 if result.dtype.itemsize == 2 else exact


torch.manual_seed(0)
for name, layer in LAYERS.items():
    raised = opt((Path(fixtures) / f"{name}.mlir").read_text(), "--sluice-raise")
    assert "sluice.scaled_matmul" in raised or "sluice.quantize" in raised
    for tokens in (1, 37) if layer.dynamic else (EXAMPLE_TOKENS,):
        print(name, tokens, flush=True)
        arguments = layer.make_arguments(tokens)
        expected = layer.forward(*arguments.values())
        expected = expected if isinstance(expected, tuple) else (expected,)
        inputs = {key: to_numpy(tensor) for key, tensor in arguments.items()}
        results = run(raised, inputs, target).results
        for result, tensor in zip(results, expected, strict=True):
            assert_close(result, to_numpy(tensor), bound(name, result))
