"""Times the grouped matmul beside DeepGEMM's, and a call of cuBLASLt for each expert."""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import cases
import torch
from library import Function
from peers import find_deep_gemm
from problem import MAX_ERROR, Operands
from timing import Candidate, Duels, duel, print_duels


class Experts:
    """Equal groups. One set of operands is far larger than the L2 cache."""

    def __init__(self, count: int, rows: int) -> None:
        self.each = [Operands(rows, *cases.EXPERT_SHAPE) for _ in range(count)]
        a, sa, b, sb = zip(*(x.arguments() for x in self.each), strict=True)
        self.a, self.sa = torch.cat(a), torch.cat(sa)
        self.b, self.sb = torch.stack(b), torch.stack(sb)
        self.sizes = torch.full((count,), rows, dtype=torch.int32)
        self.out = torch.cat([x.out for x in self.each])
        # DeepGEMM needs these, which is not timed.
        self.sa_by_column = self.sa.T.contiguous().T
        self.owners = torch.repeat_interleave(self.sizes)

    def sluice(self, function: Function, _: int) -> None:
        function((self.a, self.sa, self.b, self.sb, self.sizes), [self.out])

    def deep_gemm(self, package: Callable[[], Any], _: int) -> None:
        package().m_grouped_fp8_gemm_nt_contiguous(
            (self.a, self.sa_by_column), (self.b, self.sb), self.out, self.owners
        )

    def cublas(self, _: int) -> None:
        for x, out in zip(self.each, self.out.chunk(len(self.each)), strict=True):
            x.multiply_with_cublas(out)

    def check(self, name: str, candidate: Candidate) -> None:
        self.out.fill_(float("nan"))
        candidate(0)
        for x, out in zip(self.each, self.out.chunk(len(self.each)), strict=True):
            if not (error := x.measure_error(out)) <= MAX_ERROR:
                sys.exit(f"{name} is wrong with {len(self.each)} experts: {error}")


def measure(folder: Path) -> dict[str, Duels]:
    times = {}
    for count, rows in cases.GROUPS:
        experts, runtime = Experts(count, rows), folder.resolve() / cases.RUNTIME
        function = Function(runtime, folder / cases.GROUPED, f"experts{count}")
        ours = partial(experts.sluice, function)
        rivals: dict[str, Candidate] = {"cuBLASLt": experts.cublas}
        for name, package in find_deep_gemm().items():
            rivals[name] = partial(experts.deep_gemm, package)
        for name, candidate in ({"Sluice": ours} | rivals).items():
            experts.check(name, candidate)
        times[f"{count} x {rows}"] = duel(ours, rivals, 1)
    print_duels(times)
    return times
