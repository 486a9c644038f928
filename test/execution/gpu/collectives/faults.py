# UNSUPPORTED: sanitize
# RUN: %python %s %t
"""A kernel whose peer is missing, or has another shape, ends and says so."""

import sys
import time
from pathlib import Path

import torch
from support.collectives import Case, spell_grid, spell_program
from support.communicator import Communicator, run_as_threads
from support.device_call import Call
from support.library import COMMUNICATION_ERROR, Library

FUNCTIONS = {
    "small": Case("all_gather", (4, 8), "bf16"),
    "larger": Case("all_gather", (64, 800), "bf16"),
    "any": Case("all_gather", (4, 8), "bf16", dynamic=[1]),
}
source = Path(sys.argv[1] + ".mlir")
source.write_text(
    spell_grid([3])
    + "".join(spell_program([3], [case], name) for name, case in FUNCTIONS.items())
)
library = Library.compile(source, "sm_90a", sys.argv[1] + ".so")
torch.set_default_device("cuda")


def check(calls, message):
    """`calls` has a function's name and a shape for each rank that arrives."""
    ranks = run_as_threads(
        3, lambda _, fields: Communicator(library, "sm_90a", timeout=0.5, **fields)
    )
    inputs = [torch.ones(shape, dtype=torch.bfloat16) for _, shape in calls]
    work = [
        Call(library, name, [x], ["bf16"])
        for (name, _), x in zip(calls, inputs, strict=True)
    ]
    torch.cuda.synchronize()
    start = time.monotonic()
    for rank, call in zip(ranks, work, strict=False):
        rank.use()
        with torch.cuda.stream(torch.cuda.Stream()):
            # Those after the first failure do not wait again.
            for _ in range(20):
                call.enqueue()
    torch.cuda.synchronize()
    assert time.monotonic() - start < 3
    for rank in ranks[:2]:
        assert rank.check() == COMMUNICATION_ERROR and message in library.error(), (
            library.error()
        )
    ranks[0].use()
    assert work[0].enqueue() == COMMUNICATION_ERROR
    for rank in ranks:
        rank.destroy()


small, dynamic = ("small", (4, 8)), ("any", (4, 8))
check([small, small], "rank 2 did not arrive within 0.5 s at sluice.all_gather_start")
check([dynamic, dynamic], "rank 2 did not arrive within 0.5 s")
check([small, small, ("larger", (64, 800))], "rank 2 has another collective")
check([dynamic, dynamic, ("any", (4, 9000))], "rank 2 has another collective")
check([small, small, dynamic], "rank 2 did not arrive")
