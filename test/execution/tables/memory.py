# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && %python %s %t 400000 4000000
"""The host's memory does not grow with a table, all of whose rows are written.

usage: memory.py FOLDER ROWS...
"""

import os
import shutil
import sys
from ctypes import c_int64, c_void_p
from pathlib import Path

import numpy as np
from support.library import OK
from support.tables import Table, compile_table

WIDTH, PART = 64, 10_000
folder = Path(sys.argv[1])


def fill_and_train(library, rows):
    table, random = Table(library, folder / "table", WIDTH), np.random.default_rng(0)
    ones = np.ones((PART, WIDTH), np.float32)
    for first in range(0, rows, PART):
        part = c_int64(first), c_int64(PART), c_void_p(ones.ctypes.data), None
        assert library.native.sluiceWriteRows(table.handle, *part) == OK
    for _ in range(20):
        indices = random.integers(0, rows, PART)
        table.add_one(indices)
    assert table.read(indices).min() == 2
    table.close()


def measure_peak(rows):
    """In MiB, of a process of its own."""
    library = compile_table(folder / f"rows{rows}", rows, WIDTH, 16384)
    if (child := os.fork()) == 0:
        fill_and_train(library, rows)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    shutil.rmtree(folder / "table")
    assert status == 0
    print(f"{rows} rows: {usage.ru_maxrss / 1024:.0f} MiB")
    return usage.ru_maxrss / 1024


peaks = [measure_peak(int(rows)) for rows in sys.argv[2:]]
assert max(peaks) < 1.25 * peaks[0], peaks
