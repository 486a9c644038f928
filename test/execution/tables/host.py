# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && %python %s %t
"""A host that owns the loop, and folders that it must not open."""

import resource
import shutil
import sys
from ctypes import c_int64, c_void_p
from pathlib import Path

import numpy as np
from support.library import INVALID_ARGUMENT, OK
from support.tables import Table, TableError, compile_table, describe

folder = Path(sys.argv[1])
library = compile_table(folder / "small", 1000, 4, 32)
other = compile_table(folder / "other", 1000, 8, 32)


def refuses(message, action, *arguments):
    try:
        action(*arguments)
    except TableError as error:
        assert message in str(error), error
    else:
        raise AssertionError(message)


empty = [describe(np.zeros(n, np.int64)) for n in (0, 1)]
result = describe(np.zeros((0, 4), np.float32))
assert library.run("pool", empty, [result]) == INVALID_ARGUMENT
assert "the table 'items' is not open" in library.error()
assert "rocksdb" not in Path("/proc/self/maps").read_text()

table = Table(library, folder / "a/b", 4)
refuses("is open already", Table, library, folder / "c", 4)
refuses("is open elsewhere", Table, other, folder / "a/b", 8)

# Each step's rows are announced a step ahead, and are fetched only then.
random, expected = np.random.default_rng(0), np.zeros(1000)
steps = [random.integers(0, 100, 80) for _ in range(20)]
table.prefetch(steps[0])
for step, following in zip(steps, [*steps[1:], None], strict=True):
    if following is not None:
        table.prefetch(following)
    table.add_one(step)
    np.add.at(expected, step, 1)
counts = table.count()
found = counts["cache_hits"] + counts["scratch_hits"] + counts["disk_reads"]
assert found == sum(len(set(step)) for step in steps), counts
assert counts["scratch_hits"] > 0 and counts["held"] == 0, counts

# Announcements that no call takes up, even wrong ones, do no harm.
for row in range(995, 1005):
    table.prefetch(np.array([row - 900, row]))
refuses("index 1004", table.add_one, np.array([104, 1004]))
assert np.array_equal(table.read(np.arange(1000))[:, 3], expected)

# Copies to and from the host see and replace what the cache holds.
some, native = np.arange(90, 110), library.native
table.add_one(some)
copy = np.zeros((20, 4), np.float32)
arguments = table.handle, c_int64(90), c_int64(20), c_void_p(copy.ctypes.data), None
assert native.sluiceReadRows(*arguments) == OK
assert np.array_equal(copy[:, 1], expected[some] + 1)
copy[:] = expected[some] = 7
assert native.sluiceWriteRows(*arguments) == OK
assert (table.read(some) == 7).all()
assert native.sluiceReadRows(table.handle, c_int64(981), *arguments[2:]) != OK
assert "20 rows from row 981 on are outside a table of 1000" in library.error()

writes = table.count()["disk_writes"]
table.flush()
assert table.count()["disk_writes"] - writes <= 32
writes = table.count()["disk_writes"]
for number in range(1200):
    if number == 200:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    table.read(random.integers(0, 1000, 500))
assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak < 2048, "KiB"
assert table.count()["held"] == 0 and table.count()["disk_writes"] == writes
table.close()

refuses("is '1000x4xf32', and not '1000x8xf32'", Table, other, folder / "a/b", 8)
refuses("holds files, but no table", Table, library, folder, 4)
refuses("cannot open a table", Table, library, folder / "small.so", 4)


def damage(name, change, message):
    copy = shutil.copytree(folder / "a/b", folder / name)
    change(copy)
    refuses(message, lambda: Table(library, copy, 4).read(np.arange(1000)))


def write_format(text):
    return lambda copy: (copy / "FORMAT").write_text(text)


assert (folder / "a/b/FORMAT").read_text() == "sluice-table 1\n1000x4xf32\n"
damage(
    "newer", write_format("sluice-table 2\n"), "has format 2, but this Sluice reads 1"
)
damage("text", write_format("hello"), "does not describe a table")
damage(
    "lost", lambda copy: next(copy.glob("*/*.sst")).unlink(), "cannot open the table"
)
damage(
    "bare", lambda copy: next(copy.glob("*/CURRENT")).unlink(), "cannot open the table"
)

damage("none", lambda copy: shutil.rmtree(next(copy.glob("check*"))), "has lost its")
damage("half", lambda copy: (copy / "checkpoint-99").mkdir(), "cannot open the table")
(folder / "half/checkpoint-99").rmdir()

for name in ("a/b", "half"):
    table = Table(library, folder / name, 4, cache_rows=1000)
    assert np.array_equal(table.read(np.arange(1000))[:, 0], expected)
    assert table.count()["conflict_misses"] == 0
    table.close()
refuses("'cacheRows' must be", lambda: Table(library, folder / "a/b", 4, cache_rows=-1))
