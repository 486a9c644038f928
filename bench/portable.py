"""Times the portable schedule beside a loop of nothing but `mma.sync`."""

import statistics
from pathlib import Path

import cases
import ceiling
import torch
from library import Function
from problem import Bf16Operands, Operands, Problem
from timing import race


class Loop:
    """One of ceiling.py's kernels, on values like the matmul's."""

    def __init__(self, folder: Path, elements: str, warps: int) -> None:
        self.name = ceiling.function_name(elements, warps)
        runtime = folder.resolve() / cases.RUNTIME
        self.function = Function(runtime, folder / cases.CEILING, self.name)
        processors = torch.cuda.get_device_properties(0).multi_processor_count
        all_warps = processors * ceiling.WORKGROUPS_PER_PROCESSOR * warps
        self.flops = all_warps * ceiling.flops_per_warp(elements)

        lanes = all_warps * ceiling.WARP
        values = torch.randn(lanes, 4 * ceiling.WORDS).to(torch.float8_e4m3fn)
        if elements == "f16":
            values = values.half()[:, ::2].contiguous()
        self.words, self.totals = values.view(torch.int32), torch.empty(lanes)

    def __call__(self, _: int) -> None:
        self.function([self.words], [self.totals])


def find_fastest_loop(folder: Path) -> Loop:
    rates = {}
    for elements in ceiling.DEPTHS:
        for warps in ceiling.WARPS:
            loop = Loop(folder, elements, warps)
            rates[loop] = loop.flops / race({"alone": loop}, 1)["alone"] / 1e6
            print(f"{loop.name} alone: {rates[loop]:.0f} TFLOP/s")
    return max(rates, key=rates.__getitem__)


# For each shape, the TFLOP/s of the matmul and of the loop beside it.
Rates = dict[str, tuple[float, float]]


def measure(folder: Path, rows: int) -> dict[str, Rates]:
    loop = find_fastest_loop(folder)
    return {
        name: measure_library(folder / cases.PORTABLE[name], kind, rows, loop)
        for name, kind in (("FP8", Operands), ("bf16", Bf16Operands))
    }


def measure_library(
    library: Path, kind: type[Operands], rows: int, loop: Loop
) -> Rates:
    rates = {}
    print(
        f"| N x K | {library.stem}, TFLOP/s | mma.sync alone | share |\n|---|---|---|---|"
    )
    for n, k in cases.SHAPES:
        problem = Problem(rows, n, k, kind)
        matmul = problem.sluice(library)
        problem.check({"the portable schedule": matmul})
        times = race({"matmul": matmul, "loop": loop}, len(problem.sets))
        ours = 2 * rows * n * k / times["matmul"] / 1e6
        most = loop.flops / times["loop"] / 1e6
        rates[f"{n} x {k}"] = ours, most
        print(f"| {n} x {k} | {ours:.0f} | {most:.0f} | {ours / most:.1%} |")
    share = statistics.geometric_mean(ours / most for ours, most in rates.values())
    print(f"| geometric mean | | | {share:.1%} |")
    return rates
