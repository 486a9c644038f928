"""Calls a compiled library through its C interface, as docs/libraries.md gives it."""

import ctypes
import subprocess
from collections.abc import Sequence
from pathlib import Path

OK, INVALID_ARGUMENT, NO_DEVICE, DEVICE_ERROR, INCOMPATIBLE_LIBRARY = range(5)
COMMUNICATION_ERROR = 5
I8, I16, I32, I64, BF16, F32, F8E4M3FN = 2, 3, 4, 5, 7, 8, 10


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("type", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("shape", ctypes.c_int64 * 8),
    )


def tensor(address: int, element: int, *shape: int) -> Tensor:
    return Tensor(address, element, len(shape), (ctypes.c_int64 * 8)(*shape))


def _array(tensors: Sequence[Tensor]) -> ctypes.Array[Tensor]:
    return (Tensor * len(tensors))(*tensors)


class Library:
    def __init__(self, path: Path | str) -> None:
        self.native = ctypes.CDLL(str(path))
        self.native.sluiceLastError.restype = ctypes.c_char_p

    @classmethod
    def compile(cls, source: Path | str, target: str, path: Path | str) -> "Library":
        command = ["sluice-compile", str(source), f"--target={target}", "-o", str(path)]
        subprocess.run(command, check=True)
        return cls(path)

    def error(self) -> str:
        return str(self.native.sluiceLastError().decode())

    def shapes(
        self, name: str, arguments: Sequence[Tensor], count: int
    ) -> tuple[list[Tensor], int]:
        """The `count` results, without data, and the workspace's bytes."""
        results, size = (Tensor * count)(), ctypes.c_size_t()
        function = self.native[f"{name}_shapes"]
        status = function(_array(arguments), results, ctypes.byref(size))
        assert status == OK, self.error()
        return list(results), size.value

    def run(
        self,
        name: str,
        arguments: Sequence[Tensor],
        results: Sequence[Tensor],
        workspace: tuple[int, int] = (0, 0),
        stream: int = 0,
    ) -> int:
        """Gives the status. `workspace` is an address and a size."""
        status = self.native[name](
            ctypes.c_void_p(stream),
            _array(arguments),
            _array(results),
            ctypes.c_void_p(workspace[0]),
            ctypes.c_size_t(workspace[1]),
        )
        return int(status)
