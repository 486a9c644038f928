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
