"""Checks the matmuls that compile.py made, then times them beside cuBLASLt."""

import argparse
import json
import statistics
import sys
from pathlib import Path

import cases
import portable
import torch
from problem import Problem
from timing import Candidate, race

PEER = "cuBLASLt"


# For each rival, its microseconds and those of the default schedule beside it.
Duels = dict[str, tuple[float, float]]


def measure(problem: Problem, libraries: dict[str, Path]) -> Duels:
    candidates: dict[str, Candidate] = {PEER: problem.cublas}
    candidates |= {name: problem.sluice(path) for name, path in libraries.items()}
    problem.check(candidates)

    ours, duels = candidates.pop(cases.DEFAULT), {}
    for name, rival in candidates.items():
        times = race({name: rival, cases.DEFAULT: ours}, len(problem.sets))
        duels[name] = (times[name], times[cases.DEFAULT])
    return duels


def print_table(times: dict[str, Duels]) -> None:
    print("Each cell: the rival's microseconds / ours, in a race of the two.")
    print(f"| rival | {' | '.join(times)} | our speed |")
    print("|---" * (len(times) + 2) + "|")
    for rival in next(iter(times.values())):
        pairs = [duels[rival] for duels in times.values()]
        cells = " | ".join(f"{theirs:.0f} / {ours:.0f}" for theirs, ours in pairs)
        speed = statistics.geometric_mean(theirs / ours for theirs, ours in pairs)
        print(f"| {rival} | {cells} | {speed:.3f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=4096, help="M, a multiple of 4")
    parser.add_argument("--json", type=Path, help="also write the times here")
    options = parser.parse_args()

    pattern = cases.library_path(options.folder, "*").name
    libraries = {
        path.name.split(".")[0]: path for path in sorted(options.folder.glob(pattern))
    }
    if cases.DEFAULT not in libraries:
        sys.exit(f"no libraries in {options.folder}: run compile.py first")
    if not torch.cuda.is_available():
        sys.exit("PyTorch finds no GPU")
    torch.set_default_device("cuda")
    torch.manual_seed(0)

    device = torch.cuda.get_device_name()
    print(f"{device}, PyTorch {torch.__version__}, M = {options.rows}")
    times = {
        f"{n} x {k}": measure(Problem(options.rows, n, k), libraries)
        for n, k in cases.SHAPES
    }
    print_table(times)
    rates = portable.measure(options.folder, options.rows)
    if options.json:
        report = {"version": 1, "device": device, "rows": options.rows}
        report |= {"microseconds": times, "portable_tflops": rates}
        options.json.write_text(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
