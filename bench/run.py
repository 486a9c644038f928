"""Checks the matmuls that compile.py made, then times them beside cuBLASLt."""

import argparse
import json
import statistics
import sys
from pathlib import Path

import cases
import ceiling
import torch
from library import Function
from timing import Candidate, race

PEER = "cuBLASLt"
MAX_ERROR = 4e-3
# Operands rotate over at least this many bytes, well beyond the 50 MB of L2.
ROTATED_BYTES = 128 << 20


class Operands:
    """One set of random inputs, and a buffer for their product."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.a = torch.randn(m, k).to(torch.float8_e4m3fn)
        self.b = torch.randn(n, k).to(torch.float8_e4m3fn)
        self.sa = torch.rand(m, cases.blocks(k)) + 0.5
        self.sb = torch.rand(cases.blocks(n), cases.blocks(k)) + 0.5
        # cuBLASLt needs these transposed, which is not timed.
        self.sa_by_column = self.sa.T.contiguous().T
        self.out = torch.empty(m, n, dtype=torch.bfloat16)

    def reference(self) -> torch.Tensor:
        sa = self.sa.double().repeat_interleave(cases.BLOCK, 1)
        sb = self.sb.double().repeat_interleave(cases.BLOCK, 1)
        sb = sb.repeat_interleave(cases.BLOCK, 0)[: len(self.b)]
        return (self.a.double() * sa) @ (self.b.double() * sb).T


class Problem:
    """Operands of one shape, and the ways to multiply them."""

    def __init__(self, m: int, n: int, k: int) -> None:
        self.n, self.k = n, k
        count = max(2, -(-ROTATED_BYTES // ((m + n) * k)))
        self.sets = [Operands(m, n, k) for _ in range(count)]

    def cublas(self, index: int) -> None:
        x = self.sets[index]
        torch._scaled_mm(
            x.a, x.b.T, x.sa_by_column, x.sb.T, out_dtype=x.out.dtype, out=x.out
        )

    def sluice(self, library: Path) -> Candidate:
        runtime = library.resolve().parent / cases.RUNTIME
        function = Function(runtime, library, cases.function_name(self.n, self.k))

        def call(index: int) -> None:
            x = self.sets[index]
            function((x.a, x.sa, x.b, x.sb), [x.out])

        return call


# For each rival, its microseconds and those of the default schedule beside it.
Duels = dict[str, tuple[float, float]]


def measure(problem: Problem, libraries: dict[str, Path]) -> Duels:
    candidates: dict[str, Candidate] = {PEER: problem.cublas}
    candidates |= {name: problem.sluice(path) for name, path in libraries.items()}
    out, expected = problem.sets[0].out, problem.sets[0].reference()
    for name, candidate in candidates.items():
        out.fill_(float("nan"))
        candidate(0)
        error = float((out.double() - expected).norm() / expected.norm())
        if not error <= MAX_ERROR:
            sys.exit(f"{name} is wrong at {problem.n} x {problem.k}: error {error}")

    ours, duels = candidates.pop(cases.DEFAULT), {}
    for name, rival in candidates.items():
        times = race({name: rival, cases.DEFAULT: ours}, len(problem.sets))
        duels[name] = (times[name], times[cases.DEFAULT])
    return duels


def measure_ceiling(folder: Path, elements: str, warps: int) -> float:
    """The TFLOP/s of a loop of `mma.sync`, on values like the matmul's."""
    name = ceiling.function_name(elements, warps)
    function = Function(folder.resolve() / cases.RUNTIME, folder / cases.CEILING, name)
    processors = torch.cuda.get_device_properties(0).multi_processor_count
    all_warps = processors * ceiling.WORKGROUPS_PER_PROCESSOR * warps
    lanes = all_warps * ceiling.WARP
    values = torch.randn(lanes, 4 * ceiling.WORDS).to(torch.float8_e4m3fn)
    if elements == "f16":
        values = values[:, ::2].half().contiguous()
    words, totals = values.view(torch.int32), torch.empty(lanes)
    times = race({name: lambda _: function([words], [totals])}, 1)
    return all_warps * ceiling.flops_per_warp(elements) / times[name] / 1e6


def print_portable(times: dict[str, Duels], rows: int, rates: dict[str, float]) -> None:
    print("TFLOP/s of mma.sync alone:", *(f"{k} {v:.0f}" for k, v in rates.items()))
    print("| N x K | portable, us | TFLOP/s | of the ceiling |\n|---|---|---|---|")
    shares = []
    for (n, k), duels in zip(cases.SHAPES, times.values(), strict=True):
        time = duels[cases.PORTABLE][0]
        rate = 2 * rows * n * k / time / 1e6
        shares.append(rate / max(rates.values()))
        print(f"| {n} x {k} | {time:.0f} | {rate:.0f} | {shares[-1]:.1%} |")
    print(f"| geometric mean | | | {statistics.geometric_mean(shares):.1%} |")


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
    rates = {
        ceiling.function_name(elements, warps): measure_ceiling(
            options.folder, elements, warps
        )
        for elements in ceiling.DEPTHS
        for warps in ceiling.WARPS
    }
    print_portable(times, options.rows, rates)
    if options.json:
        report = {"version": 1, "device": device, "rows": options.rows}
        report |= {"microseconds": times, "ceiling_tflops": rates}
        options.json.write_text(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
