# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && %python %s %t
"""Copies, forks, exits, threads and failed allocations lose no update."""

import os
import resource
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from ctypes import CDLL
from pathlib import Path

import numpy as np
from support.tables import Table, TableError, compile_table

folder = Path(sys.argv[1])
(folder / "tmp").mkdir()
os.environ["TMPDIR"] = str(folder / "tmp")
first, second = (compile_table(folder / name, 1 << 30, 64, 32) for name in "xy")
ROWS = np.arange(100)


def open_table(name="a", library=first, **options):
    return Table(library, folder / name, 64, **options)


def value(table):
    (found,) = np.unique(table.read(ROWS))
    return found


def saved(name="a"):
    copy = open_table(name, second, is_copy=True)
    found = value(copy)
    copy.close()
    return found


def error_of(action, *arguments):
    try:
        action(*arguments)
    except TableError as error:
        return str(error)
    raise AssertionError("it has worked")


def in_child(work):
    """The child ends as a C program would, with the status that `work` gives."""
    if (child := os.fork()) == 0:
        try:
            CDLL(None).exit(work())
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


# Only a clean exit is a checkpoint.
for status in (0, 1):
    assert in_child(lambda s=status: open_table().add_one(ROWS) or s) == status
assert in_child(lambda: int(saved())) == 1

# A copy keeps its checkpoint while the writer goes on, and changes nothing.
table, copy = open_table(), open_table(library=second, is_copy=True)
for _ in range(2):
    table.add_one(ROWS)
    table.flush()
copy.add_one(ROWS)
assert value(copy) == 2
copy.close()
assert saved() == 3 and not list((folder / "tmp").iterdir())
assert "cannot open a table" in error_of(saved, "missing")

table.add_one(ROWS)
table.discard()
table = open_table()
assert value(table) == 3 and len(list(folder.glob("a/checkpoint-*"))) == 1

with ThreadPoolExecutor(4) as pool:
    list(pool.map(table.add_one, [ROWS] * 200))
assert value(table) == 203

# Scratch for this list would take 4.8 GB.
many, limits = np.arange(1 << 24), resource.getrlimit(resource.RLIMIT_AS)
pages = int(Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * 4096 + (1 << 30), limits[1]))
assert "cannot allocate" in error_of(table.prefetch, many)
resource.setrlimit(resource.RLIMIT_AS, limits)
assert value(table) == 203

# A forked process cannot use the table, and does not keep its lock.
source, sink = os.pipe()
if (child := os.fork()) == 0:
    os.close(sink)
    os.read(source, 1)
    os._exit("after a fork" not in error_of(table.read, ROWS))
table.close()
open_table().close()
os.close(sink)
assert os.waitpid(child, 0)[1] == 0 and saved() == 203

# These folders are as a kill amid a flush of several tables leaves them.
shutil.copytree(folder / "a", folder / "old")
table = open_table()
table.add_one(ROWS)
table.close()
(newer,) = folder.glob("a/checkpoint-*")
(folder / "a/decision-1").touch()
for name, decision, expected in (
    ("decided", "../a/decision-1", 204),
    ("undecided", "../a/decision-2", 203),
    ("parted", "../moved/decision-1", None),
):
    shutil.copytree(folder / "old", folder / name)
    shutil.copytree(newer, folder / name / newer.name)
    (folder / name / newer.name.replace("checkpoint", "pending")).symlink_to(decision)
    if expected is None:
        assert "was being saved with the one in" in error_of(open_table, name)
        continue
    assert saved(name) == expected
    open_table(name).close()
    assert saved(name) == expected and len(list((folder / name).iterdir())) == 2
