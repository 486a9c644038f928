# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && %python %s %t %build/lib/libSluiceStore.so
"""After a kill or a full disk, two tables open whole at one checkpoint, and lose none.

A step raises every row by one, through a small cache, and each third is flushed.
"""

import ctypes
import os
import random
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np
from support.tables import Table, TableError, compile_table

ROWS, WIDTH, STEPS = 600, 16, 3
folder = Path(sys.argv[1])
libraries = {name: compile_table(folder / name, ROWS, WIDTH, 64) for name in "ab"}
# Each child would otherwise load it anew.
ctypes.CDLL(sys.argv[2])


def in_child(work, kill=None):
    """Gives the numbers that `work` has reported, before its end or its kill."""
    source, sink = os.pipe()
    if (child := os.fork()) == 0:
        try:
            work(lambda number: os.write(sink, b"%d\n" % number))
            os._exit(0)
        except TableError as error:
            os._exit(0 if "cannot" in str(error) else print(error, flush=True) or 1)
        finally:
            os._exit(1)
    os.close(sink)
    with os.fdopen(source) as reports:
        numbers = kill(child, reports) if kill else []
        numbers += map(int, reports)
    assert os.waitpid(child, 0)[1] == (signal.SIGKILL if kill else 0)
    return numbers


def inspect(report):
    # Each finds its checkpoint alone, before or after the other.
    names = random.SystemRandom().sample(list(libraries), 2)
    tables = [Table(libraries[name], folder / name, WIDTH) for name in names]
    (value,) = np.unique([table.read(np.arange(ROWS)) for table in tables])
    report(int(value))
    return tables, int(value)


def train(report):
    tables, value = inspect(report)
    try:
        while True:
            for table in tables * STEPS:
                for part in np.split(np.random.permutation(ROWS), 4):
                    table.add_one(part)
            Table.flush(*tables)
            value += STEPS
            report(value)
    finally:
        # After a failed write, this must not save half a step.
        Table.flush(*tables)


def train_until_full(limit):
    def work(report):
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        train(report)

    return work


class Killer:
    """Strikes while the table opens, or while it trains and flushes."""

    def __init__(self):
        self.draw, self.period = random.Random(0), 0.05

    def __call__(self, child, reports):
        numbers = []
        for _ in range(self.draw.choice([0, 1, 1, 2])):
            start = time.monotonic()
            numbers.append(int(next(reports)))
            self.period = time.monotonic() - start
        time.sleep(self.draw.uniform(0, 1.5 * self.period))
        os.kill(child, signal.SIGKILL)
        return numbers


def check(saved, reports):
    saved = max([saved, *reports])
    (found,) = in_child(inspect)
    assert found in (saved, saved + STEPS), (found, saved)
    return found


saved, killer = 0, Killer()
for _ in range(100):
    saved = check(saved, in_child(train, killer))
assert saved > 10 * STEPS, "the kills came too early to test anything"

# No file may outgrow the limit, so writes fail in one place after another.
for limit in (0, 20, 200, 5000, 10_000, 40_000):
    saved = check(saved, in_child(train_until_full(limit)))
assert len(list((folder / "a").glob("checkpoint-*"))) == 1
