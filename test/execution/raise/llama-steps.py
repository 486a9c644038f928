# REQUIRES: torch-mlir
# RUN: %python %s %source/examples/export cpu
"""Exports and runs steps of Hugging Face's Llama against the model in PyTorch.

usage: llama-steps.py EXAMPLES TARGET
"""

import sys

import torch
from support.harness import assert_close, assert_identical, opt
from support.pytorch import run_quietly, to_numpy, widen

examples, target = sys.argv[1:]
# The models are made on import.
torch.manual_seed(0)
sys.path.append(examples)
from export import export  # noqa: E402
from llama import LAYERS, STEPS  # noqa: E402

for name, step in STEPS.items():
    source = export(step, step.make_arguments(5))
    raised = opt(source, "--allow-unregistered-dialect", "--sluice-raise")
    assert raised.count("sluice.cache_update") == 2 * LAYERS
    assert raised.count("sluice.paged_attention") == LAYERS
    assert "tm_tensor" not in raised
    assert "matmul ins" not in raised

    arguments = step.make_arguments(7)
    logits, *caches = step.forward(*map(widen, arguments.values()))
    results = run_quietly(source, arguments, target)
    # The export rounds to bf16 after each of its steps.
    assert_close(results[0], logits.numpy(), 3e-2)
    first = int(arguments["cached"])
    new = slice(first, first + arguments["ids"].shape[1])
    for result, cache in zip(results[1:], caches, strict=True):
        assert_close(result[:, :, new], cache[:, :, new].numpy(), 3e-2)
        expected = to_numpy(cache.bfloat16()).copy()
        expected[:, :, new] = result[:, :, new]
        assert_identical(result, expected)
    print(name, "is right")
