"""Checks and times all-gathers, with the ranks as streams on one card."""

import ctypes
import statistics
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import cases
import torch
from collective_cases import (
    GATHERS,
    PRODUCTS,
    RANKS,
    Gather,
    describe,
    function_name,
    gathered_shape,
    library_path,
)
from communicator import create_in_one_process
from library import Function
from timing import ROUNDS
from torch import Tensor

CALLS, REPLAYS, DEVICE_TO_DEVICE = 100, 5, 3
# Graph number n belongs to rank n's stream. All run together.
Graphs = list[torch.cuda.CUDAGraph]


class Ranks:
    def __init__(self, folder: Path) -> None:
        self.folder, self.runtime = folder, folder.resolve() / cases.RUNTIME
        self.streams = [torch.cuda.Stream() for _ in range(RANKS)]
        self.communicators = create_in_one_process(self.runtime, RANKS)

    def capture(
        self,
        variant: str,
        name: str,
        arguments: Sequence[Sequence[Tensor]],
        results: Sequence[Sequence[Tensor]],
    ) -> Graphs:
        library = library_path(self.folder, variant, RANKS)
        function, graphs = Function(self.runtime, library, name), []
        for rank, stream in enumerate(self.streams):
            self.communicators[rank].use()
            graphs.append(torch.cuda.CUDAGraph())
            with torch.cuda.graph(graphs[-1], stream=stream):
                for _ in range(CALLS):
                    function(arguments[rank], results[rank])
        return graphs

    def capture_pushes(self, push: Callable[[int, int], None]) -> Graphs:
        """Each rank copies its shard to all, and waits for the others' copies."""
        graph, first = torch.cuda.CUDAGraph(), self.streams[0]
        with torch.cuda.graph(graph, stream=first):
            for stream in self.streams[1:]:
                stream.wait_stream(first)
            for _ in range(CALLS):
                for rank, stream in enumerate(self.streams):
                    with torch.cuda.stream(stream):
                        for peer in range(RANKS):
                            push(rank, peer)
                events = [stream.record_event() for stream in self.streams]
                for rank, stream in enumerate(self.streams):
                    for event in events[:rank] + events[rank + 1 :]:
                        stream.wait_event(event)
        return [graph]

    def replay(self, graphs: Graphs) -> float:
        """Microseconds for a call, on the slowest rank."""
        torch.cuda.synchronize()
        spans: list[list[torch.cuda.Event]] = [[] for _ in graphs]
        for turn in range(1 + REPLAYS):
            for graph, stream, span in zip(graphs, self.streams, spans, strict=False):
                with torch.cuda.stream(stream):
                    graph.replay()
                    if turn in (0, REPLAYS):
                        span.append(torch.cuda.Event(enable_timing=True))
                        span[-1].record()
        torch.cuda.synchronize()
        for communicator in self.communicators:
            communicator.check()
        longest = max(float(start.elapsed_time(end)) for start, end in spans)
        return longest * 1e3 / (CALLS * REPLAYS)

    def race(self, candidates: Mapping[str, Graphs]) -> dict[str, float]:
        rounds = [list(map(self.replay, candidates.values())) for _ in range(ROUNDS)]
        medians = map(statistics.median, zip(*rounds, strict=True))
        return dict(zip(candidates, medians, strict=True))


class Shards:
    def __init__(self, gather: Gather) -> None:
        shape, self.axis = gather
        self.inputs = [torch.randn(shape).bfloat16() for _ in range(RANKS)]
        whole = gathered_shape(gather, RANKS)
        self.outputs = [torch.empty(whole).bfloat16() for _ in range(RANKS)]
        major = str(torch.version.cuda).split(".")[0]
        self._cuda = ctypes.CDLL(f"libcudart.so.{major}")

    def push_whole(self, rank: int, peer: int) -> None:
        """One cudaMemcpyAsync, which leaves the shards end to end."""
        self.outputs[peer].view(RANKS, -1)[rank].copy_(self.inputs[rank].flatten())

    def push_rows(self, rank: int, peer: int) -> None:
        rows = self.inputs[rank].flatten(0, self.axis - 1).flatten(1)
        width = rows[0].nbytes
        words = [self.outputs[peer].data_ptr() + rank * width, RANKS * width]
        words += [rows.data_ptr(), width, width, len(rows), DEVICE_TO_DEVICE]
        words += [torch.cuda.current_stream().cuda_stream]
        if status := self._cuda.cudaMemcpy2DAsync(*map(ctypes.c_size_t, words)):
            sys.exit(f"cudaMemcpy2DAsync failed with status {status}")

    def check(self, ranks: Ranks, name: str, graphs: Graphs) -> None:
        for output in self.outputs:
            output.zero_()
        ranks.replay(graphs)
        expected = torch.cat(self.inputs, 0 if name == "copies" else self.axis)
        if not all(torch.equal(y.flatten(), expected.flatten()) for y in self.outputs):
            sys.exit(f"{name} gathers wrongly")


def measure_gathers(folder: Path) -> dict[str, object]:
    ranks, figures = Ranks(folder), dict[str, object]()
    print(f"Microseconds, with {RANKS} ranks as streams on one card.")
    print("| shard | copies | 2D copies | generic | minimal | speed against copies |")
    print("|---" * 6 + "|")
    for gather in GATHERS:
        x = Shards(gather)
        operands = [[t] for t in x.inputs], [[t] for t in x.outputs]
        candidates = {
            "copies": ranks.capture_pushes(x.push_whole),
            "2D copies": ranks.capture_pushes(x.push_rows),
            "generic": ranks.capture("generic", function_name(gather), *operands),
            "minimal": ranks.capture("sluice", function_name(gather), *operands),
        }
        for name, graphs in candidates.items():
            x.check(ranks, name, graphs)
        figures[describe(gather)] = times = ranks.race(candidates)
        cells = " | ".join(f"{time:.2f}" for time in times.values())
        speed = min(times["copies"], times["2D copies"]) / times["minimal"]
        print(f"| {describe(gather)} | {cells} | {speed:.2f} |", flush=True)
    return figures


def time_overlap(
    ranks: Ranks, gather: Gather, product: tuple[int, int, int]
) -> dict[str, float]:
    x, (m, n, k) = Shards(gather), product
    factors = [[torch.randn(r, k).bfloat16() for r in (m, n)] for _ in range(RANKS)]
    products = [[torch.empty(m, n).bfloat16()] for _ in range(RANKS)]
    shards, wholes = [[t] for t in x.inputs], [[t] for t in x.outputs]
    both = (
        function_name(gather, product),
        [a + b for a, b in zip(shards, factors, strict=True)],
        [a + b for a, b in zip(wholes, products, strict=True)],
    )
    candidates = {
        "gather": ranks.capture("sluice", function_name(gather), shards, wholes),
        "product": ranks.capture(
            "scheduled", function_name(None, product), factors, products
        ),
        "serial": ranks.capture("serial", *both),
        "scheduled": ranks.capture("scheduled", *both),
        "early": ranks.capture("sluice", *both),
    }
    x.check(ranks, "the scheduled program", candidates["scheduled"])
    for (a, b), (c,) in zip(factors, products, strict=True):
        expected = a.double() @ b.double().T
        if not (c - expected).norm() < 4e-3 * expected.norm():
            sys.exit("the scheduled program multiplies wrongly")
    return ranks.race(candidates)


def measure_overlap(folder: Path) -> dict[str, object]:
    ranks, figures = Ranks(folder), dict[str, object]()
    print("Microseconds. Hidden is 1 - (scheduled - product) / gather. A star marks")
    print("the product that is nearest to the gather in length. Early is scheduled")
    print("with overlap-launches, which the other columns are without.")
    columns = "gather | product | serial | scheduled | early | hidden"
    print(f"| shard | M, N, K | {columns} |\n" + "|---" * 8 + "|")
    for gather in GATHERS[:2]:
        rows = {product: time_overlap(ranks, gather, product) for product in PRODUCTS}
        nearest = min(rows.values(), key=lambda t: abs(t["product"] - t["gather"]))
        for product, times in rows.items():
            figures[f"{describe(gather)}, {product}"] = times
            cells = " | ".join(f"{time:.2f}" for time in times.values())
            hidden = 1 - (times["scheduled"] - times["product"]) / times["gather"]
            star = " *" if times is nearest else ""
            print(f"| {describe(gather)} | {product}{star} | {cells} | {hidden:.0%} |")
    return figures
