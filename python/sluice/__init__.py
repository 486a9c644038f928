"""Compiles MLIR with Sluice, and calls the result on DLPack tensors.

`sluice.torch` has what needs PyTorch. docs/python.md is the manual.
"""

from sluice._communicator import Communicator
from sluice._compiler import compile
from sluice._errors import CompileError, Error
from sluice._function import Function, Parameter
from sluice._library import Library, load
from sluice._table import Table

__all__ = [
    "Communicator",
    "CompileError",
    "Error",
    "Function",
    "Library",
    "Parameter",
    "Table",
    "compile",
    "load",
]
