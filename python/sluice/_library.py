"""Loads a compiled library."""

import contextlib
import ctypes
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from sluice import _abi
from sluice._errors import Error
from sluice._function import Function
from sluice._table import Table
from sluice._toolchain import find_prefix

# Which file each path named when it was loaded.
_loaded: dict[Path, tuple[int, int, int]] = {}


class Library(Mapping[str, Function]):
    """A module's public functions, by name. It stays loaded until the process ends."""

    path: Path
    target: str

    def __init__(self, path: Path, native: _abi.Library) -> None:
        self.path, self.target, self._native = path, native.target.decode(), native
        natives = native.functions[: native.numFunctions]
        functions = (Function(function, self.target) for function in natives)
        self._functions = {function.name: function for function in functions}

    def __getitem__(self, name: str) -> Function:
        return self._functions[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._functions)

    def __len__(self) -> int:
        return len(self._functions)

    def __repr__(self) -> str:
        return f"<sluice.Library {list(self)} for {self.target}>"

    def open_table(
        self,
        name: str,
        folder: str | os.PathLike[str],
        *,
        cache_rows: int | None = None,
        is_copy: bool = False,
    ) -> Table:
        """Gives the functions their embedding table `name`, on the current GPU."""
        size = ctypes.sizeof(_abi.TableOptions)
        options = _abi.TableOptions(size, cache_rows or 0, is_copy)
        return Table(self._native, name, folder, options)


def _load_runtimes() -> None:
    """Loads this package's own, so that a library need not know where they are."""
    if prefix := find_prefix():
        _abi.get_runtime()
        # It needs Boost.Context, and only simulated targets need it.
        with contextlib.suppress(OSError):
            ctypes.CDLL(f"{prefix}/lib/libSluiceSimulator.so.{_abi.VERSION}")


def load(path: str | os.PathLike[str]) -> Library:
    """Loads what `sluice-compile` wrote. This needs no MLIR, and runs native code."""
    file = Path(path).resolve()
    status = file.stat()
    identity = status.st_dev, status.st_ino, status.st_mtime_ns
    if _loaded.get(file, identity) != identity:
        # The system's loader knows a library by its path, and would give the old one.
        raise Error(f"{path} has changed since this process loaded it")
    _load_runtimes()
    try:
        native = _abi.Library.in_dll(ctypes.CDLL(str(file)), "sluice_library")
    except (OSError, ValueError) as error:
        raise Error(f"cannot load {path} as a library of Sluice's: {error}") from None
    _loaded[file] = identity
    if native.abiVersion != _abi.VERSION:
        raise Error(
            f"{path} has ABI version {native.abiVersion}, "
            f"but this package has {_abi.VERSION}"
        )
    return Library(file, native)
