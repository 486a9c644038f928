# REQUIRES: mpi, mpi4py
# UNSUPPORTED: sanitize
# RUN: %python %s %t streams 2 4 8
# RUN: %mpiexec -n 2 %python %s %t processes
"""Collectives stay bit-exact over 10,000 rounds in which ranks dawdle at random.

Each round has new bits, and overwrites its inputs as soon as the last one has
returned. Every other hundred rounds are replays of a CUDA graph.
"""

import random
import sys
from pathlib import Path

import torch
from support.collectives import Case, spell_grid, spell_program
from support.communicator import Communicator, over_mpi, run_as_threads
from support.device_call import Call
from support.library import OK, Library

ROUNDS = 10_000
GATHERS = [
    Case("all_gather", (1, 1, 32, 960), "bf16", 3),
    Case("all_gather", (1, 8, 32, 128), "bf16", 1),
    Case("all_gather", (1, 1, 32, 72), "bf16", 3),
    Case("all_gather", (1, 1, 32, 1001), "bf16", 3, dynamic=[3]),
]
# Of integers, since any bits are summed.
SUMS = [Case("all_reduce", (8, 960), "i16"), Case("reduce_scatter", (8, 333), "i16")]
CASES = GATHERS + SUMS


def compile_library(stem, ranks):
    source = Path(f"{stem}.mlir")
    source.write_text(spell_grid([ranks]) + spell_program([ranks], CASES, "step"))
    return Library.compile(source, "sm_90a", f"{stem}.so")


class Rank:
    def __init__(self, library, rank, ranks, communicator):
        self.rank, self.communicator = rank, communicator
        self.stream, self.draw = torch.cuda.Stream(), random.Random(rank)
        torch.manual_seed(0)
        # Each rank knows what all send: these bits, plus the round's number.
        self.bits = [
            torch.randint(-(2**15), 2**15, (ranks, *c.shape), dtype=torch.int16)
            for c in CASES
        ]
        self.expected = [
            torch.cat(bits.unbind(), case.axis)
            for bits, case in zip(self.bits, GATHERS, strict=False)
        ]
        sums = [bits.sum(0, dtype=torch.int16) for bits in self.bits[-2:]]
        self.expected += [sums[0], sums[1].chunk(ranks)[rank]]
        self.steps = [1] * len(GATHERS) + [ranks] * len(SUMS)
        self.wrong = torch.zeros((), dtype=torch.int64)
        self.inputs = [bits[rank].clone() for bits in self.bits]
        types = [case.element for case in CASES]
        self.call = Call(library, "step", self.inputs, types)
        # A kernel's first launch waits for the whole card, and so for the peers.
        self.play(lambda: None)
        self.wrong.zero_()
        torch.cuda._sleep(1)
        communicator.use()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=self.stream):
            self.play(self.call)

    def play(self, call):
        torch._foreach_add_(self.inputs, 1)
        call()
        torch._foreach_add_(self.expected, self.steps)
        got, wanted = (
            torch.cat([t.flatten() for t in tensors])
            for tensors in (self.call.results, self.expected)
        )
        self.wrong += (got != wanted).sum()

    def play_round(self, number):
        self.communicator.use()
        with torch.cuda.stream(self.stream):
            if self.draw.random() < 0.3:
                torch.cuda._sleep(int(self.draw.expovariate(1e-5)))
            self.graph.replay() if number // 100 % 2 else self.play(self.call)

    def finish(self):
        self.stream.synchronize()
        assert self.communicator.check() == OK, self.call.library.error()
        assert self.wrong == 0, f"rank {self.rank}: {self.wrong} wrong elements"
        assert torch.equal(self.inputs[0], self.bits[0][self.rank] + (ROUNDS + 1))


def play(players):
    torch.cuda.synchronize()
    for number in range(ROUNDS):
        for player in random.sample(players, len(players)):
            player.play_round(number)
    for player in players:
        player.finish()
    print(f"{ROUNDS} rounds are exact", flush=True)


def play_as_streams(stem, ranks):
    library = compile_library(f"{stem}-{ranks}", ranks)
    communicators = run_as_threads(
        ranks, lambda _, fields: Communicator(library, "sm_90a", timeout=20, **fields)
    )
    play([Rank(library, rank, ranks, c) for rank, c in enumerate(communicators)])


def play_as_process(stem):
    from mpi4py import MPI

    world = MPI.COMM_WORLD
    library = compile_library(f"{stem}-rank{world.rank}", world.size)
    communicator = Communicator(library, "sm_90a", timeout=20, **over_mpi(world))
    play([Rank(library, world.rank, world.size, communicator)])


stem, mode, *counts = sys.argv[1:]
torch.set_default_device("cuda")
if mode == "processes":
    play_as_process(stem)
for count in counts:
    play_as_streams(stem, int(count))
