# RUN: %python %s cpu %t.so
# RUN: %python %s cpu %t.so --disable=raise,fuse-elementwise
# RUN: sluice-compile %S/Inputs/buffers.mlir --target=sm_90a -o %t.so
"""Results, temporaries and control flow, on small integers so that all is exact."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from support.harness import DTYPES, assert_identical, run

target, library, *flags = sys.argv[1:]
source = Path(__file__).parent / "Inputs/buffers.mlir"
subprocess.run(
    ["sluice-compile", source, f"--target={target}", "-o", library, *flags], check=True
)
random = np.random.default_rng(0)


def draw(*shape):
    return random.integers(-2, 3, shape).astype(np.float32)


def check(name, inputs, *expected):
    print(name, flush=True)
    inputs = [np.asarray(value) for value in inputs]
    results = run(Path(library), inputs, target, [f"--entry={name}"]).results
    for result, wanted in zip(results, expected, strict=True):
        # Adding zero makes all zeros positive.
        if result.dtype == np.float32:
            result, wanted = result + np.float32(0), wanted + np.float32(0)
        assert_identical(np.asarray(result), np.asarray(wanted))


a, b, x, y, z = draw(7, 4), draw(4, 4), draw(5), draw(5), draw(5)

table, splat = np.array([1, -2, 3], np.int32), np.full((2, 2), 1.5, np.float32)
check("copies", [x], x, 2 * x, 2 * x, table, splat)
check(
    "constants",
    [],
    np.array([1, 2, 3], np.float32),
    np.array([1, 0, 1, 1, 0, 0, 0, 0, 1], bool),
    np.array([2, -448], DTYPES["f8E4M3FN"]),
    np.array(0.5, DTYPES["bf16"]),
)
check("accumulate", [a, b], a + a @ b, a)
for rows in (a, a[:0]):
    check("chain", [rows, b], rows @ b + rows @ b @ b @ b @ b)

check("power", [a, b, 0], a)
check("power", [a, b, 2], ((a + a @ b) @ b @ b + a @ b) @ b @ b)
state = (x, y, z)
for _ in range(4):
    state = (state[1], state[0] + state[2], state[0])
check("rotate", [x, y, z, 4], *state)
check("repeat", [a, b, np.int32(3)], a @ b @ b @ b)
check("branch", [a, b, True], a @ b + a @ b @ b)
check("branch", [a, b, False], a + a @ b @ b)
check("tiled", [a, b], a @ b @ b)
check("forall", [a[:4], b], a[:4] @ b @ b)

check(
    "shapes",
    [a, b],
    (a @ b).ravel(),
    a.reshape(-1, 2),
    np.concatenate([a @ b, b]),
    np.pad(a, [(1, 0), (0, 2)], constant_values=7),
    (a @ b)[:, 1::2],
)
check("strided", [a, b], a[:, 1::2] @ b[1:, :2].T)
check("scalars", [x + 5, np.array(3, DTYPES["bf16"]), 2], 3 * (x[2] + 5), 5, False)
check("on_memrefs", [x], x * x)
long = draw(100_000)
check("shift", [long], 2 * np.concatenate([long[:1], long[:-1]]))
check("switch", [x, 1], 2 * x)
check("switch", [x, 2], x)
check("element", [np.float32([[-np.inf]])], np.int32(-(1 << 23)), True)

check("grow", [x, 0], x)
failed = run(Path(library), [x, np.array(2)], target, ["--entry=grow"], status=1)
assert "a tensor that a loop carries changes its shape" in failed.stderr
