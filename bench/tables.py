"""Checks and times lookups in an embedding table, and their prefetch."""

import ctypes
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import cases
import torch
from library import Function
from table_cases import (
    BAG_SIZE,
    BAGS,
    CACHE_ROWS,
    DENSE,
    INDICES,
    RATE,
    ROWS,
    SMALL_CACHE_ROWS,
    WIDTH,
    ZIPF,
    library_path,
)
from torch import Tensor
from torch.nn import functional

COUNTERS = ("cache hits", "scratch-pad hits", "disk reads")
STEPS, RUNS, CALLS = 24, 3, 30


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("cache_rows", ctypes.c_int64),
        ("is_copy", ctypes.c_int32),
    )


class Table:
    def __init__(
        self, folder: Path, variant: str, storage: str, cache_rows: int = CACHE_ROWS
    ) -> None:
        runtime = folder.resolve() / cases.RUNTIME
        library = library_path(folder, variant).resolve()
        self.fill, self.pool, self.train = (
            Function(runtime, library, name) for name in ("fill", "pool", "train")
        )
        self._native, self._handle = ctypes.CDLL(str(library)), ctypes.c_void_p()
        self._native.sluiceLastError.restype = ctypes.c_char_p
        descriptor, handle = self._native.sluice_library, ctypes.byref(self._handle)
        options = ctypes.byref(Options(ctypes.sizeof(Options), cache_rows))
        self._check(
            self._native.sluiceOpenTable(
                descriptor, b"items", storage.encode(), options, handle
            )
        )

    def _check(self, status: int) -> None:
        if status != 0:
            sys.exit(self._native.sluiceLastError().decode())

    def fill_with(self, weights: Tensor) -> None:
        for rows in torch.arange(ROWS).split(CACHE_ROWS):
            self.fill([rows, weights[rows]], [])

    def read(self, rows: Tensor) -> Tensor:
        result = torch.empty(len(rows), WIDTH)
        self.pool([rows, torch.arange(len(rows) + 1)], [result])
        return result

    def count(self) -> list[int]:
        values = (ctypes.c_int64 * len(COUNTERS))()
        size = ctypes.c_size_t(ctypes.sizeof(values))
        self._check(self._native.sluiceGetTableCounters(self._handle, values, size))
        return list(values)

    def close(self) -> None:
        self._check(self._native.sluiceCloseTable(self._handle))


def draw_indices(steps: int) -> Tensor:
    """The frequent rows are spread over the table, and are the same at each call."""
    sums = (torch.arange(1, ROWS + 1).double() ** -ZIPF).cumsum(0)
    ranks = torch.searchsorted(sums, torch.rand(steps, INDICES).double() * sums[-1])
    order = torch.randperm(ROWS, generator=torch.Generator("cuda").manual_seed(0))
    return order[ranks]


def time_call(call: Callable[[], object]) -> float:
    """In milliseconds, on the host's clock."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    call()
    torch.cuda.synchronize()
    return (time.perf_counter() - start) * 1e3


def time_kernels(call: Callable[[int], object]) -> dict[str, float]:
    """Median microseconds by the profiler, as no graph can capture a table's ops."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as p:
        for number in range(CALLS):
            call(number)
            torch.cuda.synchronize()
    times = defaultdict(list)
    for event in p.events():
        if event.device_type.name == "CUDA" and not event.name.startswith("Mem"):
            times[event.name[:60]].append(event.device_time)
    return {name: statistics.median(each) for name, each in times.items()}


def measure_lookup(folder: Path) -> dict[str, object]:
    weights, offsets = torch.randn(ROWS, WIDTH), torch.arange(BAGS + 1) * BAG_SIZE
    lists, pooled = draw_indices(CALLS), torch.empty(BAGS, WIDTH)

    def theirs(number: int) -> Tensor:
        return functional.embedding_bag(
            lists[number], weights, offsets, mode="sum", include_last_offset=True
        )

    with tempfile.TemporaryDirectory(dir=folder) as storage:
        table = Table(folder, "pipelined", storage, ROWS)

        def ours(number: int) -> None:
            table.pool([lists[number], offsets], [pooled])

        table.fill_with(weights)
        ours(0)
        if not torch.allclose(pooled, theirs(0), atol=1e-4):
            sys.exit("the lookup is wrong")
        kernels = {"PyTorch": time_kernels(theirs), "Sluice": time_kernels(ours)}
        whole = statistics.median(time_call(lambda: ours(0)) for _ in range(CALLS))
        idle = [offsets, torch.eye(DENSE).bfloat16(), torch.empty(0, dtype=torch.int8)]
        result = torch.empty_like(idle[1])
        step = time_kernels(lambda n: table.train([lists[n][None], *idle], [result]))
        kernels["Sluice's update"] = {
            name: each for name, each in step.items() if "sgd" in name or "bags" in name
        }
        table.close()
    print("| whose | kernel | microseconds |\n|---|---|---|")
    for owner, times in kernels.items():
        for name, microseconds in times.items():
            print(f"| {owner} | {name} | {microseconds:.1f} |")
    print(f"Sluice's whole call, with its prefetch, takes {whole:.1f} ms.")
    return {"kernels": kernels, "milliseconds": whole}


def measure_prefetch(folder: Path) -> dict[str, object]:
    offsets = torch.arange(BAGS + 1) * BAG_SIZE
    dense = torch.eye(DENSE).bfloat16()
    result = torch.empty_like(dense)

    def time_step(table: Table, products: int, steps: int = STEPS) -> float:
        work = torch.empty(products, dtype=torch.int8)
        arguments = [draw_indices(steps), offsets, dense, work]
        return time_call(lambda: table.train(arguments, [result])) / steps

    def check(table: Table) -> None:
        lists = draw_indices(3)
        rows, places = lists.unique(return_inverse=True)
        before = table.read(rows)
        table.train([lists, offsets, dense, torch.empty(0, dtype=torch.int8)], [result])
        expected = before.double()
        for step in places:
            pooled = expected[step].view(BAGS, BAG_SIZE, WIDTH).sum(1)
            shares = pooled.repeat_interleave(BAG_SIZE, 0)
            expected.index_add_(0, step, shares, alpha=-RATE)
        errors = (table.read(rows) - expected).norm(dim=1)
        if (errors > 0.1 * (before - expected).norm(dim=1)).any():
            sys.exit("a row has not taken its update")

    figures: dict[str, dict[str, float]] = {}
    with tempfile.TemporaryDirectory(dir=folder) as storage:
        table = Table(folder, "unpipelined", storage)
        table.fill_with(torch.randn(ROWS, WIDTH))
        time_step(table, 0)
        fetch = time_step(table, 0)
        product = (time_step(table, 1200, 2) - time_step(table, 200, 2)) / 1000
        products = round(fetch / product)
        table.close()
        for variant, cache_rows in (
            ("unpipelined", CACHE_ROWS),
            ("pipelined", CACHE_ROWS),
            ("pipelined", SMALL_CACHE_ROWS),
        ):
            table = Table(folder, variant, storage, cache_rows)
            check(table)
            time_step(table, 0)
            before = table.count()
            step = statistics.median(time_step(table, products) for _ in range(RUNS))
            counts = zip(COUNTERS, table.count(), before, strict=True)
            label = variant if cache_rows == CACHE_ROWS else f"cache of {cache_rows}"
            figures[label] = {"ms": step} | {
                name: (new - old) / (RUNS * STEPS) for name, new, old in counts
            }
            table.close()
    print(f"A step without dense work takes {fetch:.1f} ms, as do {products} products.")
    print(f"| for each step | ms | {' | '.join(COUNTERS)} |\n" + "|---" * 5 + "|")
    for variant, row in figures.items():
        print(f"| {variant} | {' | '.join(f'{x:.1f}' for x in row.values())} |")
    print(f"Speed: {figures['unpipelined']['ms'] / figures['pipelined']['ms']:.2f}")
    return {"without work": fetch, **figures}
