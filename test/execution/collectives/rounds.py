# REQUIRES: mpi4py
# UNSUPPORTED: sanitize
# RUN: %mpiexec -n 2 %python %s %t cpu sim:sm_90a sim:gfx942
# RUN: %mpiexec -n 3 %python %s %t cpu sim:gfx1201
# RUN: %mpiexec -n 4 %python %s %t cpu sim:sm_80
# RUN: %mpiexec -n 8 %python %s %t cpu
"""Skewed ranks call one library, through a host's own MPI communicators."""

import random
import sys
import time
from pathlib import Path

import numpy as np
from mpi4py import MPI
from support.collectives import Case, spell_grid, spell_program
from support.communicator import Communicator, over_mpi
from support.library import I32, OK, Library, tensor

world = MPI.COMM_WORLD
# The first has the minimal kernel, and the second the generic one.
FUNCTIONS = {
    "fixed": Case("all_gather", (2, 3), "i32", 1),
    "dynamic": Case("all_gather", (2, 3), "i32", 1, dynamic=[1]),
}


def shard(rank, number):
    return np.random.default_rng([rank, number]).integers(-2, 3, (2, 3), np.int32)


class Buffers:
    def __init__(self, library, group):
        self.library, self.group = library, group
        self.x, self.y = (
            np.zeros((2, 3), np.int32),
            np.zeros((2, 3 * group.size), np.int32),
        )

    def gather(self, name, number):
        """Overwrites its input as soon as the call has returned."""
        self.x[:] = shard(self.group.rank, number)
        x, y = (tensor(t.ctypes.data, I32, *t.shape) for t in (self.x, self.y))
        assert self.library.run(name, [x], [y]) == OK, self.library.error()
        self.x[:] = 99
        expected = np.hstack([shard(rank, number) for rank in range(self.group.size)])
        assert np.array_equal(self.y, expected), (name, number, self.y)


def check(stem, target):
    source, library = Path(f"{stem}.mlir"), f"{stem}-{target[-4:]}.so"
    if world.rank == 0:
        functions = [spell_program([world.size], [c], n) for n, c in FUNCTIONS.items()]
        source.write_text(spell_grid([world.size]) + "".join(functions))
        Library.compile(source, target, library)
    world.Barrier()
    library = Library(library)
    first, buffers = (
        Communicator(library, target, **over_mpi(world)),
        Buffers(library, world),
    )

    for name in FUNCTIONS:
        for number in range(3):
            time.sleep(0.05 * (world.rank == 1))
            buffers.gather(name, number)

    # The minimal kernel's tags come round again after 256.
    draw = random.Random(world.rank)
    for number in range(1000):
        if draw.random() < 0.1:
            time.sleep(draw.expovariate(1000))
        buffers.gather("fixed" if number % 3 else "dynamic", number)

    # In the new communicator, the ranks are in the opposite order.
    group = world.Split(0, -world.rank)
    second, others = (
        Communicator(library, target, **over_mpi(group)),
        Buffers(library, group),
    )
    before = buffers.y.copy()
    for name in FUNCTIONS:
        others.gather(name, 1000)
    assert np.array_equal(buffers.y, before)
    first.use()
    buffers.gather("fixed", 1001)
    first.destroy()
    second.use()
    others.gather("fixed", 1002)
    second.destroy()


stem, *targets = sys.argv[1:]
try:
    for target in targets:
        check(stem, target)
except BaseException:
    sys.excepthook(*sys.exc_info())
    world.Abort(1)
