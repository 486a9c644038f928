# UNSUPPORTED: sanitize
# RUN: %python %s %t
"""The C interface of communicators, with threads as the ranks of a simulated GPU."""

import sys
import threading
from pathlib import Path

import numpy as np
from support.collectives import Case, spell_grid, spell_program
from support.communicator import (
    EXCHANGE,
    KERNELS,
    NCCL,
    Communicator,
    Refusal,
    run_as_threads,
)
from support.library import (
    COMMUNICATION_ERROR,
    F32,
    INVALID_ARGUMENT,
    OK,
    Library,
    tensor,
)

TARGET = "sim:sm_90a"
FUNCTIONS = {
    "sum": Case("all_reduce", (4,)),
    "twin": Case("all_reduce", (4,)),
    "max": Case("all_reduce", (4,), reduction="max"),
}
source = Path(sys.argv[1] + ".mlir")
source.write_text(
    spell_grid([2])
    + "".join(spell_program([2], [case], name) for name, case in FUNCTIONS.items())
)
library = Library.compile(source, TARGET, sys.argv[1] + ".so")


def call(name, value=1):
    x, y = np.full(4, value, np.float32), np.zeros(4, np.float32)
    status = library.run(name, *([tensor(t.ctypes.data, F32, 4)] for t in (x, y)))
    return (status, y[0] if status == OK else library.error())


def refuses(message, target=TARGET, status=INVALID_ARGUMENT, **fields):
    try:
        Communicator(library, target, **fields)
    except Refusal as refusal:
        assert refusal.args[0] == status and message in refusal.args[1], refusal
    else:
        raise AssertionError(message)


broken = EXCHANGE(lambda *_: 7)
refuses("the options' size must be", size=8)
refuses("'tpu' is no target", "tpu")
refuses("the time-out must be from 0", timeout=-1)
refuses("9 is no engine", engine=9)
refuses("NCCL needs a GPU", engine=NCCL)
refuses("the CPU target has no kernels", "cpu", engine=KERNELS)
refuses("there is no rank 2 of 2", exchange=broken, rank=2, ranks=2)
refuses("2 ranks need 'mpi', 'exchange' or 'nccl'", ranks=2)
refuses("2 ranks need an MPI communicator", "cpu", exchange=broken, ranks=2)
refuses("failed with 7", status=COMMUNICATION_ERROR, exchange=broken, ranks=2)

assert "this thread has no communicator" in call("sum")[1]
alone = Communicator(library, TARGET)
assert "it runs on 2 ranks, but the communicator has 1" in call("sum")[1]
finaliser = threading.Thread(target=alone.destroy)
finaliser.start()
finaliser.join()
assert "this thread has no communicator" in call("sum")[1]


def disagree(rank, fields):
    communicator = Communicator(library, TARGET, **fields)
    assert call("sum", rank + 1) == (OK, 3) and communicator.check() == OK
    status, message = call(("sum", "max")[rank])
    assert status == COMMUNICATION_ERROR, message
    assert f"rank {1 - rank} has another collective" in message, message
    # The failure is final, but another communicator works.
    assert call("sum")[0] == communicator.check() == COMMUNICATION_ERROR
    communicator.destroy()
    communicator = Communicator(library, TARGET, **fields)
    assert call("max", rank + 1) == (OK, 2)
    communicator.destroy()


def leave(rank, fields):
    """The other rank's kernel still writes to this one's inbox."""
    communicator = Communicator(library, TARGET, timeout=1, **fields)
    assert call("sum") == (OK, 2)
    if rank == 0:
        late = "rank 1 did not arrive within 1 s at sluice.all_reduce_start"
        assert f"{late} ({source}:7:9) on f32 [4]" in call("twin")[1], library.error()
    communicator.destroy()


def stumble(rank, fields):
    """After a refused call, a rank's next one would meet its peer's earlier one."""
    communicator = Communicator(library, TARGET, timeout=0.2, **fields)
    if rank == 1:
        null = [tensor(0, F32, 4)]
        assert library.run("sum", null, null) == INVALID_ARGUMENT
    status, message = call("sum")
    assert status == COMMUNICATION_ERROR, message
    assert ("rank 1 did not arrive", "out of step after an earlier call")[
        rank
    ] in message
    communicator.destroy()


run_as_threads(2, disagree)
run_as_threads(2, leave)
run_as_threads(2, stumble)
