"""Calls a compiled Sluice library on PyTorch's GPU tensors. Needs no MLIR."""

import ctypes
from collections.abc import Sequence
from pathlib import Path

import torch

MAX_RANK = 8
# The SluiceType numbers of sluice/Runtime/Abi.h.
TYPES = {
    torch.int8: 2,
    torch.int32: 4,
    torch.int64: 5,
    torch.bfloat16: 7,
    torch.float32: 8,
    torch.float8_e4m3fn: 10,
}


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
    """One function of a library, with the workspaces that its calls need."""

    def __init__(self, runtime: Path, library: Path, name: str) -> None:
        self._last_error = ctypes.CDLL(str(runtime)).sluiceLastError
        self._last_error.restype = ctypes.c_char_p
        native = ctypes.CDLL(str(library.resolve()))
        self._run, self._shapes = native[name], native[f"{name}_shapes"]
        # None is freed, since a CUDA graph may hold its address.
        self._workspaces: dict[int, torch.Tensor] = {}

    def __call__(
        self, arguments: Sequence[torch.Tensor], results: Sequence[torch.Tensor]
    ) -> None:
        size = ctypes.c_size_t()
        self._check(
            self._shapes(describe(arguments), describe(results), ctypes.byref(size))
        )
        if size.value not in self._workspaces:
            self._workspaces[size.value] = torch.empty(size.value, dtype=torch.int8)
        status = self._run(
            ctypes.c_void_p(torch.cuda.current_stream().cuda_stream),
            describe(arguments),
            describe(results),
            ctypes.c_void_p(self._workspaces[size.value].data_ptr()),
            size,
        )
        self._check(status)

    def _check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(self._last_error().decode())
