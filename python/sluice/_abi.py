"""sluice/Runtime/Abi.h, for ctypes."""

import ctypes
import functools
import struct
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_size_t, c_void_p
from typing import NamedTuple

from sluice._errors import Error
from sluice._toolchain import find_prefix

VERSION, MAX_RANK, DYNAMIC = 1, 8, -1
INVALID_ARGUMENT = 1
ON_HOST, DONATED = 1, 2
ENGINES = ("auto", "kernels", "nccl")
RUNTIME = f"libSluiceRuntime.so.{VERSION}"


class ElementType(NamedTuple):
    code: int
    # In PyTorch, and in NumPy or ml_dtypes.
    name: str
    mlir: str
    # DLPack's code and bits.
    dlpack: tuple[int, int]


TYPES = (
    ElementType(1, "bool", "i1", (6, 8)),
    ElementType(2, "int8", "i8", (0, 8)),
    ElementType(3, "int16", "i16", (0, 16)),
    ElementType(4, "int32", "i32", (0, 32)),
    ElementType(5, "int64", "i64", (0, 64)),
    ElementType(6, "float16", "f16", (2, 16)),
    ElementType(7, "bfloat16", "bf16", (4, 16)),
    ElementType(8, "float32", "f32", (2, 32)),
    ElementType(9, "float64", "f64", (2, 64)),
    ElementType(10, "float8_e4m3fn", "f8E4M3FN", (10, 8)),
    ElementType(11, "float8_e5m2", "f8E5M2", (12, 8)),
    ElementType(12, "float8_e4m3fnuz", "f8E4M3FNUZ", (11, 8)),
    ElementType(13, "float8_e5m2fnuz", "f8E5M2FNUZ", (13, 8)),
    ElementType(14, "float8_e8m0fnu", "f8E8M0FNU", (14, 8)),
)
TYPE_OF_CODE = {element.code: element for element in TYPES}
TYPE_OF_NAME = {element.name: element for element in TYPES}


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
    )


TENSOR_BYTES = ctypes.sizeof(Tensor)
# By rank. These write a Tensor several times faster than its fields do.
PACK_TENSOR = [struct.Struct(f"Pii{n}q").pack_into for n in range(MAX_RANK + 1)]


class Parameter(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("type", c_int32),
        ("rank", c_int32),
        ("shape", c_int64 * MAX_RANK),
        ("flags", ctypes.c_uint32),
        ("partner", c_int32),
    )


class Function(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("numArguments", c_int32),
        ("numResults", c_int32),
        ("arguments", POINTER(Parameter)),
        ("results", POINTER(Parameter)),
        ("shapes", ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p, POINTER(c_size_t))),
        ("run", ctypes.CFUNCTYPE(c_int32, *[c_void_p] * 4, c_size_t)),
        ("ranks", c_int32),
    )


class Library(ctypes.Structure):
    _fields_ = (
        ("abiVersion", c_int32),
        ("numFunctions", c_int32),
        ("target", c_char_p),
        ("functions", POINTER(Function)),
        ("numTables", c_int32),
        ("tables", c_void_p),
        ("internals", c_void_p),
    )


Exchange = ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p, c_size_t)


class CommunicatorOptions(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("target", c_char_p),
        ("mpi", c_void_p),
        ("nccl", c_void_p),
        ("exchange", Exchange),
        ("context", c_void_p),
        ("rank", c_int32),
        ("ranks", c_int32),
        ("engine", c_int32),
        ("timeoutSeconds", ctypes.c_double),
    )


class TableOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("cacheRows", c_int64), ("isCopy", c_int32))


@functools.cache
def get_runtime() -> ctypes.CDLL:
    """Libraries that are loaded afterwards use this copy, wherever they were made."""
    prefix = find_prefix()
    try:
        runtime = ctypes.CDLL(f"{prefix}/lib/{RUNTIME}" if prefix else RUNTIME)
    except OSError as error:
        raise Error(f"cannot load Sluice's runtime: {error}") from None
    runtime.sluiceLastError.restype = runtime.sluiceCpuFeatures.restype = c_char_p
    runtime.sluiceSetCommunicator.restype = c_void_p
    return runtime


def check(status: int) -> None:
    if status:
        message = get_runtime().sluiceLastError().decode(errors="replace")
        raise (ValueError if status == INVALID_ARGUMENT else Error)(message)


def encode(text: str | bytes) -> bytes:
    """As a C string, which would silently end at a NUL."""
    encoded = text.encode() if isinstance(text, str) else text
    if b"\0" in encoded:
        raise ValueError(f"{text!r} has a NUL character")
    return encoded
