"""Runs exported functions beside PyTorch."""

import re
from collections.abc import Mapping, Sequence

import torch

from support.harness import DTYPES, Array, run

_NUMPY_TYPES = {
    torch.int64: DTYPES["i64"],
    torch.float32: DTYPES["f32"],
    torch.float16: DTYPES["f16"],
    torch.bfloat16: DTYPES["bf16"],
    torch.float8_e4m3fn: DTYPES["f8E4M3FN"],
    torch.float8_e8m0fnu: DTYPES["f8E8M0FNU"],
}


def to_numpy(tensor: torch.Tensor) -> Array:
    data = tensor.contiguous().flatten().view(torch.uint8).numpy()
    typed: Array = data.view(_NUMPY_TYPES[tensor.dtype])
    return typed.reshape(tensor.shape)


def widen(tensor: torch.Tensor) -> torch.Tensor:
    """`bf16` as `float64`, for an oracle without roundings."""
    return tensor.double() if tensor.dtype == torch.bfloat16 else tensor


def run_quietly(
    source: str,
    arguments: Mapping[str, torch.Tensor],
    target: str,
    flags: Sequence[str] = (),
) -> list[Array]:
    """Asserts that all is raised and that no cache is copied: both would show."""
    inputs = {name: to_numpy(tensor) for name, tensor in arguments.items()}
    done = run(source, inputs, target, flags)
    assert not re.search("remark: (?!not fused)", done.stderr), done.stderr
    assert "warning" not in done.stderr, done.stderr
    return done.results
