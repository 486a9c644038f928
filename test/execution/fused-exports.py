# REQUIRES: torch-mlir
# RUN: %python %s sim:sm_90a
"""Hugging Face's rotary embedding, FP8 and both cache writes are one launch."""

import re
import sys

import numpy as np
import torch
from support.harness import opt, run
from support.pytorch import to_numpy
from torch_mlir import fx
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

TARGET = sys.argv[1]
FP8, HEADS, WIDTH, LENGTH = torch.float8_e4m3fn, 2, 128, 64


class Step(torch.nn.Module):
    def forward(self, k, v, cos, sin, positions, k_scale, v_scale, k_cache, v_cache):
        k, v = (x.view(1, -1, HEADS, WIDTH).transpose(1, 2) for x in (k, v))
        _, k = apply_rotary_pos_emb(k, k, cos, sin)
        k = (k.float() / k_scale).clamp(-448, 448).to(FP8)
        v = (v.float() * v_scale.reciprocal()).clamp(-448, 448).to(FP8)
        # PyTorch has no index_copy of FP8 on the CPU.
        k_cache, v_cache = k_cache.clone(), v_cache.clone()
        k_cache[:, :, positions], v_cache[:, :, positions] = k, v
        return k_cache, v_cache


def make_arguments(tokens):
    rows = [torch.randn(1, tokens, n * WIDTH).bfloat16() for n in (HEADS, HEADS, 1, 1)]
    caches = [torch.randn(1, HEADS, LENGTH, WIDTH).to(FP8) for _ in range(2)]
    scales = torch.tensor(0.007), torch.tensor(0.3)
    return (*rows, torch.randperm(LENGTH)[:tokens], *scales, *caches)


torch.manual_seed(0)
tokens = torch.export.Dim("tokens", max=LENGTH - 1)
source = fx.export_and_import(
    Step(),
    *make_arguments(5),
    dynamic_shapes=({1: tokens},) * 4 + ({0: tokens},) + (None,) * 4,
    output_type="linalg-on-tensors",
).operation.get_asm(print_generic_op_form=True)

lowered = opt(source, "--allow-unregistered-dialect", "--sluice-lower=target=sm_90a")
assert len(re.findall(r"llvm\.call @sluice\w*[lL]aunch", lowered)) == 1

arguments = make_arguments(37)
done = run(source, [to_numpy(x) for x in arguments], TARGET)
assert "warning" not in done.stderr, done.stderr
for result, expected in zip(done.results, Step()(*arguments), strict=True):
    steps = result.view(np.uint8).astype(int) - to_numpy(expected).view(np.uint8)
    assert np.abs(steps).max() <= 1 and np.mean(steps != 0) < 0.01

# Fused ops trust their sizes as any others do.
short = [to_numpy(x) for x in arguments]
short[2] = short[2][:, :-1]
assert "error: " in run(source, short, TARGET, status=1).stderr
