"""Times Hopper's schedule of the matmul beside cuBLASLt, and without each pass."""

from pathlib import Path

import cases
from problem import Problem
from timing import Candidate, Duels, duel, print_duels

PEER = "cuBLASLt"


def measure_shape(problem: Problem, folder: Path) -> Duels:
    candidates: dict[str, Candidate] = {PEER: problem.cublas}
    for name, path in cases.require_variants(folder, "matmul").items():
        candidates[name] = problem.sluice(path)
    problem.check(candidates)
    ours = candidates.pop(cases.DEFAULT)
    return duel(ours, candidates, len(problem.sets))


def measure(folder: Path, rows: int) -> dict[str, Duels]:
    print(f"M = {rows}")
    times = {
        f"{n} x {k}": measure_shape(Problem(rows, n, k), folder)
        for n, k in cases.SHAPES
    }
    print_duels(times)
    return times
