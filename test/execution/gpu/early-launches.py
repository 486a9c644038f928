# REQUIRES: gpu
# RUN: %python %s
"""Kernels that start early give the bits of those that do not.

Each reads what the last wrote, as either operand, and overwrites what that read.
With few rows, the products copy the shared weights before they wait.
"""

import numpy as np
from support.harness import DTYPES, assert_identical, run

LAYERS = 24
random = np.random.default_rng(0)
for rows, width in (16, 4096), (2048, 2048):
    x, q, s = (
        f"tensor<{rows}x{t}>" for t in (f"{width}xbf16", f"{width}xf8E4M3FN", "1xf32")
    )
    w, square = f"tensor<{width}x{width}xf8E4M3FN>", f"tensor<{rows}x{rows}xf32>"
    lines = []
    for i in range(LAYERS):
        lines += [
            f"%q{i}, %s{i} = sluice.quantize %x{i} block [1, -1] : ({x}) -> ({q}, {s})",
            f"%g{i} = sluice.scaled_matmul %q0, %q{i} : ({q}, {q}) -> {square}",
            f"%sum{i + 1} = arith.addf %sum{i}, %g{i} : {square}",
            f"%x{i + 1} = sluice.scaled_matmul %q{i} scale(%s{i}) block [1, -1], %w"
            f" : ({q}, {s}, {w}) -> {x}",
        ]
    body = "\n".join(lines)
    source = f"""
    func.func @main(%x0: {x}, %w: {w}, %sum0: {square}) -> ({x}, {square}) {{
      {body}
      return %x{LAYERS}, %sum{LAYERS} : {x}, {square}
    }}"""
    inputs = [
        random.normal(size=(rows, width)).astype(DTYPES["bf16"]),
        random.normal(0, width**-0.5, (width, width)).astype(DTYPES["f8E4M3FN"]),
        np.zeros((rows, rows), np.float32),
    ]
    expected = run(source, inputs, "sm_90a", ["--disable=overlap-launches"]).results
    assert all(np.isfinite(y.astype(np.float32)).all() and y.any() for y in expected)
    for flags in [], ["--benchmark"]:
        results = run(source, inputs, "sm_90a", flags).results
        for actual, wanted in zip(results, expected, strict=True):
            assert_identical(actual, wanted)
