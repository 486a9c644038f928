"""Times Hopper's schedule of the matmul beside its peers, and without each pass."""

from collections.abc import Mapping
from pathlib import Path

import cases
from problem import Problem
from timing import Candidate, Duels, duel, print_duels

Shapes = Mapping[str, tuple[int, int, int]]


def race_rivals(problem: Problem, ours: Path, rivals: dict[str, Candidate]) -> Duels:
    sluice = problem.sluice(ours)
    problem.check({"Sluice": sluice} | rivals)
    return duel(sluice, rivals, len(problem.sets))


def race_peers(library: Path, shapes: Shapes) -> dict[str, Duels]:
    times = {}
    for name, shape in shapes.items():
        problem = Problem(*shape)
        times[name] = race_rivals(problem, library, problem.find_peers())
    print_duels(times, decimals=1)
    return times


def get_shapes(rows: int) -> Shapes:
    return {f"{rows} x {n} x {k}": (rows, n, k) for n, k in cases.SHAPES}


def find_library(folder: Path) -> Path:
    return cases.require_variants(folder, "matmul")[cases.DEFAULT]


def measure(folder: Path, rows: int) -> dict[str, Duels]:
    return race_peers(find_library(folder), get_shapes(rows))


def measure_few_rows(folder: Path) -> dict[str, Duels]:
    tables = [measure(folder, rows) for rows in cases.FEW_ROWS]
    return {name: duels for table in tables for name, duels in table.items()}


def measure_other_shapes(folder: Path) -> dict[str, Duels]:
    return race_peers(folder / cases.OTHER_MATMULS, cases.OTHER_SHAPES)


def measure_clusters(folder: Path) -> dict[str, Duels]:
    """A tile without a cluster races the same tile in each."""
    times = {}
    for shape, tile in cases.CLUSTERS:
        alone, *pairs = cases.CLUSTER_SHAPES
        problem = Problem(*shape)
        paths = cases.find_variants(folder, f"cluster-{shape[0]}")
        rivals = {cluster: problem.sluice(paths[cluster]) for cluster in pairs}
        name = f"{' x '.join(map(str, shape))} by {tile}"
        times[name] = race_rivals(problem, paths[alone], rivals)
    print_duels(times, decimals=1)
    return times


def measure_passes(folder: Path, rows: int) -> dict[str, Duels]:
    times = {}
    for name, shape in get_shapes(rows).items():
        problem, others = Problem(*shape), cases.find_variants(folder, "schedule")
        rivals = {variant: problem.sluice(path) for variant, path in others.items()}
        times[name] = race_rivals(problem, find_library(folder), rivals)
    print_duels(times, decimals=1)
    return times
