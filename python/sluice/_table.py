"""An embedding table that is open."""

import ctypes
import os
from typing import Any, Self

from sluice import _abi
from sluice._memory import choose_memory


class Table:
    """Made by `Library.open_table`. Leaving a `with` block saves and closes it,
    or after an exception forgets what has not been flushed."""

    def __init__(
        self,
        library: _abi.Library,
        name: str,
        folder: str | os.PathLike[str],
        options: _abi.TableOptions,
    ) -> None:
        self._runtime, self._handle = _abi.get_runtime(), ctypes.c_void_p()
        self._target = library.target.decode()
        with choose_memory(self._target).activate():
            status = self._runtime.sluiceOpenTable(
                ctypes.byref(library),
                _abi.encode(name),
                _abi.encode(os.fsencode(folder)),
                ctypes.byref(options),
                ctypes.byref(self._handle),
            )
        _abi.check(status)

    def _get_handle(self) -> ctypes.c_void_p:
        if not self._handle:
            raise ValueError("the table is closed")
        return self._handle

    def prefetch(self, indices: Any) -> None:
        """Starts to fetch the rows that a later call with these indices will use."""
        memory = choose_memory(self._target, indices)
        address, code, shape, _owner = memory.view("indices", indices)
        if len(shape) != 1:
            raise ValueError(f"'indices' must have rank 1, but has {len(shape)}")
        tensor = ctypes.byref(_abi.Tensor(address, code, 1, tuple(shape)))
        stream = ctypes.c_void_p(memory.stream)
        with memory.activate():
            status = self._runtime.sluicePrefetchRows(
                self._get_handle(), stream, tensor
            )
        _abi.check(status)

    def flush(self, *others: "Table") -> None:
        """Makes a checkpoint of this table and the others: of all, or of none."""
        tables = [table._get_handle() for table in (self, *others)]
        handles = (ctypes.c_void_p * len(tables))(*tables)
        _abi.check(
            self._runtime.sluiceFlushTables(handles, ctypes.c_size_t(len(tables)))
        )

    def close(self) -> None:
        """Flushes the table, and closes it even if that fails."""
        handle, self._handle = self._handle, ctypes.c_void_p()
        if handle:
            _abi.check(self._runtime.sluiceCloseTable(handle))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception: type[BaseException] | None, *_: object) -> None:
        if exception and self._handle:
            self._runtime.sluiceDiscardTable(self._handle)
            self._handle = ctypes.c_void_p()
        self.close()
