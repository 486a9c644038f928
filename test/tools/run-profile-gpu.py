# REQUIRES: gpu, ptxas
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""A kernel's time in the table is near that of a program that has only it."""

import re
from pathlib import Path

from support.commands import succeeds
from support.reports import read_trace

# From a couple of microseconds to tens, and together within the L2 cache.
SIZES = 1 << 10, 1 << 16, 1 << 19, 1 << 21


def benchmark(sizes):
    types = [f"tensor<{size}xf32>" for size in sizes]
    arguments = ", ".join(f"%x{i}: {t}" for i, t in enumerate(types))
    body = "".join(f"%y{i} = math.erf %x{i} : {t}\n" for i, t in enumerate(types))
    results, listed = ", ".join(f"%y{i}" for i in range(len(types))), ", ".join(types)
    Path("p.mlir").write_text(
        f"func.func @main({arguments}) -> ({listed}) {{\n{body}"
        f"return {results} : {listed}\n}}"
    )
    text = succeeds("sluice-run", "p.mlir", "--random", "--benchmark", "--trace=t.json")
    print(text.decode())
    return float(re.search(rb"benchmark: ([\d.]+) us", text)[1]), read_trace("t.json")


whole, slices = benchmark(SIZES)
assert [s["args"]["bytes"] for s in slices] == [8 * size for size in SIZES], slices
assert abs(sum(s["dur"] for s in slices) - whole) < 0.15 * whole, (whole, slices)
for size, one in zip(SIZES, slices, strict=True):
    alone, _ = benchmark([size])
    assert abs(one["dur"] - alone) < 1 + 0.15 * alone, (alone, one)
