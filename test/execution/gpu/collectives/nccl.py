# UNSUPPORTED: sanitize
# RUN: %python %s %t
"""NCCL with one rank, which is all that it allows on a card: ours and a host's."""

import ctypes
import sys
from pathlib import Path

import torch
from support.collectives import Case, spell_grid, spell_program
from support.communicator import NCCL, Communicator
from support.device_call import Call
from support.library import OK, Library

CASES = [
    Case("all_gather", (1, 8, 32, 128), "bf16", 1),
    Case("all_gather", (1, 1, 32, 1001), "bf16", 3, dynamic=[3]),
    Case("all_reduce", (32, 960), "bf16", reduction="average"),
    Case("reduce_scatter", (5, 7), "bf16", 1),
]
source = Path(sys.argv[1] + ".mlir")
source.write_text(spell_grid([1]) + spell_program([1], CASES, "step"))
library = Library.compile(source, "sm_90a", sys.argv[1] + ".so")
torch.set_default_device("cuda")


class Id(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_char * 128),)


def check(communicator):
    inputs = [torch.randn(case.shape).bfloat16() for case in CASES]
    call = Call(library, "step", inputs, ["bf16"] * len(CASES))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    for run in (call, graph.replay, call, graph.replay):
        for x in inputs:
            x.normal_()
        run()
        assert all(map(torch.equal, call.results, inputs))
        assert communicator.check() == OK, library.error()
    del graph, run
    communicator.destroy()


torch.cuda.init()
check(Communicator(library, "sm_90a", engine=NCCL))

nccl, name, hosts = ctypes.CDLL("libnccl.so.2"), Id(), ctypes.c_void_p()
assert nccl.ncclGetUniqueId(ctypes.byref(name)) == 0
assert nccl.ncclCommInitRank(ctypes.byref(hosts), 1, name, 0) == 0
check(Communicator(library, "sm_90a", engine=NCCL, nccl=hosts))
assert nccl.ncclCommDestroy(hosts) == 0, "the host's communicator is left to it"
