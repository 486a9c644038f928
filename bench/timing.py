"""Times GPU work as replays of CUDA graphs."""

import statistics
from collections.abc import Callable, Mapping

import torch

ROUNDS = 15
MIN_CALLS = 8

# Launches the work once, on the input set of this number.
Candidate = Callable[[int], object]


def race(candidates: Mapping[str, Candidate], sets: int) -> dict[str, float]:
    """The median microseconds per call of each candidate.

    A graph goes through all the input sets, so that none is in the L2 cache when
    its turn comes. Candidates take turns, so that all meet the same clocks. Race
    only two: the card limits its power, so one that follows a slow, cool candidate
    runs faster than it otherwise would.
    """
    calls = max(sets, MIN_CALLS)
    graphs = {}
    for name, candidate in candidates.items():
        graphs[name] = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graphs[name]):
            for call in range(calls):
                candidate(call % sets)

    samples: dict[str, list[float]] = {name: [] for name in graphs}
    for _ in range(ROUNDS):
        for name in graphs:
            start = torch.cuda.Event(enable_timing=True)
            end = torch.cuda.Event(enable_timing=True)
            graphs[name].replay()
            start.record()
            graphs[name].replay()
            end.record()
            end.synchronize()
            samples[name].append(start.elapsed_time(end) * 1e3 / calls)
    return {name: statistics.median(times) for name, times in samples.items()}


# For each rival, its microseconds and ours beside it.
Duels = dict[str, tuple[float, float]]


def duel(ours: Candidate, rivals: Mapping[str, Candidate], sets: int) -> Duels:
    duels = {}
    for name, rival in rivals.items():
        times = race({"rival": rival, "ours": ours}, sets)
        duels[name] = (times["rival"], times["ours"])
    return duels


def print_duels(times: Mapping[str, Duels], decimals: int = 0) -> None:
    """A column for each shape, and the geometric mean."""
    print("Each cell: the rival's microseconds / ours, in a race of the two.")
    print(f"| rival | {' | '.join(times)} | our speed |")
    print("|---" * (len(times) + 2) + "|")
    for rival in dict.fromkeys(name for duels in times.values() for name in duels):
        pairs = [duels.get(rival) for duels in times.values()]
        cells = (
            " / ".join(f"{time:.{decimals}f}" for time in pair or ()) for pair in pairs
        )
        speed = statistics.geometric_mean(a / b for a, b in filter(None, pairs))
        print(f"| {rival} | {' | '.join(cells)} | {speed:.3f} |", flush=True)
