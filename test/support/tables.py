"""Embedding tables through the C interface, as docs/tables.md gives it."""

import ctypes
from pathlib import Path

import numpy as np

from support.harness import Array
from support.library import F32, I32, I64, OK, Library, Tensor, tensor

COUNTERS = (
    "cache_hits",
    "scratch_hits",
    "disk_reads",
    "conflict_misses",
    "disk_writes",
    "held",
)

# `add` raises rows by `rate` for each time that they are named.
SOURCE = """
sluice.table @items : tensor<{rows}x{width}xf32> {{cache_rows = {cache_rows}}}
!list = tensor<?xi64>
!rows = tensor<?x{width}xf32>
func.func @add(%i: !list, %o: !list, %g: !rows) {{
  %rate = arith.constant -1.0 : f32
  sluice.embedding_update @items indices(%i) offsets(%o) grad(%g) rate(%rate)
    : (!list, !list, !rows, f32) -> ()
  return
}}
func.func @pool(%i: !list, %o: !list) -> !rows {{
  %p = sluice.embedding_bag @items indices(%i) offsets(%o) : (!list, !list) -> !rows
  return %p : !rows
}}"""


def describe(array: Array) -> Tensor:
    types = {"float32": F32, "int32": I32, "int64": I64}
    return tensor(array.ctypes.data, types[array.dtype.name], *array.shape)


def compile_table(
    path: Path, rows: int, width: int, cache_rows: int, target: str = "cpu"
) -> Library:
    source = path.with_suffix(".mlir")
    source.write_text(SOURCE.format(rows=rows, width=width, cache_rows=cache_rows))
    return Library.compile(source, target, path.with_suffix(".so"))


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("cache_rows", ctypes.c_int64),
        ("is_copy", ctypes.c_int32),
    )


class TableError(Exception):
    pass


class Table:
    """The table of a library that was compiled from `SOURCE`."""

    def __init__(
        self, library: Library, folder: Path, width: int, **options: int
    ) -> None:
        self.library, self.width, self.handle = library, width, ctypes.c_void_p()
        self.native = library.native
        self._check(
            self.native.sluiceOpenTable(
                self.native.sluice_library,
                b"items",
                bytes(folder),
                ctypes.byref(Options(ctypes.sizeof(Options), **options)),
                ctypes.byref(self.handle),
            )
        )

    def _check(self, status: int) -> None:
        if status != OK:
            raise TableError(self.library.error())

    def add_one(self, rows: Array) -> None:
        arrays = rows, np.array([0, len(rows)]), np.ones((1, self.width), np.float32)
        self._check(self.library.run("add", list(map(describe, arrays)), []))

    def read(self, rows: Array) -> Array:
        offsets = np.arange(len(rows) + 1)
        result = np.empty((len(rows), self.width), np.float32)
        arguments = [describe(rows), describe(offsets)]
        self._check(self.library.run("pool", arguments, [describe(result)]))
        return result

    def prefetch(self, rows: Array) -> None:
        indices = ctypes.byref(describe(rows))
        self._check(self.native.sluicePrefetchRows(self.handle, None, indices))

    def count(self) -> dict[str, int]:
        values = (ctypes.c_int64 * len(COUNTERS))()
        size = ctypes.c_size_t(ctypes.sizeof(values))
        self._check(self.native.sluiceGetTableCounters(self.handle, values, size))
        return dict(zip(COUNTERS, values, strict=True))

    def flush(self, *others: "Table") -> None:
        handles = [table.handle for table in (self, *others)]
        array = (ctypes.c_void_p * len(handles))(*handles)
        self._check(self.native.sluiceFlushTables(array, ctypes.c_size_t(len(array))))

    def discard(self) -> None:
        self.native.sluiceDiscardTable(self.handle)

    def close(self) -> None:
        self._check(self.native.sluiceCloseTable(self.handle))
