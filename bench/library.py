"""Calls a compiled Sluice library on PyTorch's GPU tensors. Needs no MLIR."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

import torch

MAX_RANK = 8
# The SluiceType numbers of sluice/Runtime/Abi.h.
TYPES = {torch.int32: 4, torch.bfloat16: 7, torch.float32: 8, torch.float8_e4m3fn: 10}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * MAX_RANK),
    )


def describe(tensors: Sequence[torch.Tensor]) -> "ctypes.Array[Tensor]":
    return (Tensor * len(tensors))(
        *(Tensor(t.data_ptr(), TYPES[t.dtype], t.dim(), (*t.shape,)) for t in tensors)
    )


class Function:
    """One function of a library. It must need no workspace."""

    def __init__(self, runtime: Path, library: Path, name: str) -> None:
        self._last_error = ctypes.CDLL(str(runtime)).sluiceLastError
        self._last_error.restype = ctypes.c_char_p
        self._run = ctypes.CDLL(str(library.resolve()))[name]

    def __call__(
        self, arguments: Sequence[torch.Tensor], results: Sequence[torch.Tensor]
    ) -> None:
        status = self._run(
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
            describe(arguments),
            describe(results),
            None,
            ctypes.c_size_t(0),
        )
        if status != 0:
            raise RuntimeError(self._last_error().decode())
