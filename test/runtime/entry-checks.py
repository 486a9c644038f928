# UNSUPPORTED: sanitize
# RUN: %python %s %S/Inputs/layer.mlir %t.so
"""Each way to call a function wrongly gives a status and writes nothing."""

import ctypes
import sys
from pathlib import Path

import numpy as np
from support.library import (
    BF16,
    F32,
    I32,
    INCOMPATIBLE_LIBRARY,
    INVALID_ARGUMENT,
    OK,
    Library,
    tensor,
)

library = Library.compile(sys.argv[1], "cpu", sys.argv[2])
memory = np.arange(2048, dtype=np.float32) % 5
base = memory.ctypes.data
assert base % 16 == 0
X, W, BIAS, Y, SCRATCH = (base + 1024 * i for i in range(5))
good = {
    "x": tensor(X, F32, 3, 4),
    "w": tensor(W, F32, 4, 4),
    "bias": tensor(BIAS + 4, F32),
    "y": tensor(Y, F32, 3, 4),
}


def call(**changes):
    given = good | changes
    arguments = [given["x"], given["w"], given["bias"]]
    return library.run("layer", arguments, [given["y"]], given["workspace"])


def expect(status, message, wanted=INVALID_ARGUMENT, source=library):
    assert status == wanted and message in source.error(), (message, source.error())


def refuses(message, **changes):
    before = memory.copy()
    expect(call(**changes), f"layer: {message}")
    assert (memory == before).all()


(y,), size = library.shapes(
    "layer", [tensor(0, F32, 3, 4), good["w"], tensor(0, F32)], 1
)
assert (y.data, y.type, y.rank, y.shape[:2]) == (None, F32, 2, [3, 4])
assert 48 <= size <= 1024
good["workspace"] = (SCRATCH, size)

refuses("'x' must have elements of type f32, but has bf16", x=tensor(X, BF16, 3, 4))
refuses("'x' must have elements of type f32, but has unknown", x=tensor(X, -7, 3, 4))
refuses("'x' must have rank 2, but has 1", x=tensor(X, F32, 12))
refuses("dimension 1 of 'x' must be 4, but is 5", x=tensor(X, F32, 3, 5))
refuses("dimension 0 of 'x' is negative: -1", x=tensor(X, F32, -1, 4))
for rows in (2**43 + 1, 2**60, 2**63 - 1):
    refuses("'x' is larger than 2^47 bytes", x=tensor(X, F32, rows, 4))
refuses("'x' is a null pointer", x=tensor(0, F32, 3, 4))
refuses("'bias' is a null pointer", bias=tensor(0, F32))
refuses("'w' is not aligned to 16 bytes", w=tensor(W + 8, F32, 4, 4))
refuses("dimension 0 of 'result0' must be 3, but is 4", y=tensor(Y, F32, 4, 4))
refuses("'result0' must have elements of type f32", y=tensor(Y, I32, 3, 4))
refuses("'result0' is a null pointer", y=tensor(0, F32, 3, 4))
refuses("'result0' is not aligned", y=tensor(Y + 4, F32, 3, 4))
refuses("'result0' is written, and overlaps 'x'", y=tensor(X + 32, F32, 3, 4))
refuses("'result0' is written, and overlaps 'w'", y=tensor(W - 32, F32, 3, 4))
refuses(f"the workspace must have {size} bytes", workspace=(SCRATCH, size - 1))
refuses("'workspace' is a null pointer", workspace=(0, size))
refuses("'workspace' is not aligned", workspace=(SCRATCH + 4, size))
refuses("'workspace' is written, and overlaps 'result0'", workspace=(Y + 32, size))
# The assertion follows the products in the IR, and still comes before them.
refuses("13 rows are 100%s unlucky", x=tensor(X, F32, 13, 4), y=tensor(Y, F32, 13, 4))
expect(library.native.layer(None, None, None, None, None), "'arguments' is a null")
arguments = (type(y) * 3)(good["x"], good["w"], good["bias"])
expect(library.native.layer(None, arguments, None, None, None), "'results' is a null")
expect(
    library.native.layer_shapes(arguments, ctypes.byref(y), None), "'workspaceBytes'"
)

# Near misses: arguments that overlap, buffers that touch, and empty ones that are null.
assert call(w=tensor(X, F32, 4, 4)) == OK
assert call(y=tensor(SCRATCH - 48, F32, 3, 4)) == OK
assert call(x=tensor(0, F32, 0, 4), y=tensor(0, F32, 0, 4)) == OK
assert call() == OK
x, w = memory[:12].reshape(3, 4), memory[256:272].reshape(4, 4)
assert (memory[768:780].reshape(3, 4) == x @ w @ w + memory[513]).all()


def quotient(n, m):
    arguments = [tensor(X, F32, n), tensor(X, F32, m)]
    return library.run("quotient", arguments, [tensor(Y, F32, 2)])


assert quotient(6, 2) == OK
expect(quotient(6, 0), "computing a shape divides by zero")
expect(quotient(1, 2), "dimension 0 of 'result0' is negative")

# An assertion on data fails on one of the pool's threads, and ends the function.
count = 1 << 20
at, echo = np.zeros(count, np.int32), np.full(count, 7, np.int32)
picked = np.zeros(count, np.float32)
at[-5] = 4
arguments = [tensor(X, F32, 4), tensor(at.ctypes.data, I32, count)]
results = [tensor(picked.ctypes.data, F32, count), tensor(echo.ctypes.data, I32, count)]
expect(library.run("gather", arguments, results), "the index is outside the table")
assert (echo == 7).all()
overlapping = [results[0], tensor(picked.ctypes.data, I32, count)]
expect(
    library.run("gather", arguments, overlapping), "'result1' is written, and overlaps"
)
at[-5] = 3
assert library.run("gather", arguments, results) == OK and picked[-5] == memory[3]

# A library from a machine with an instruction set that this one lacks.
contents = Path(sys.argv[2]).read_bytes()
if b"+sse3," in contents:
    foreign = Path(sys.argv[2] + ".foreign")
    foreign.write_bytes(contents.replace(b"+sse3,", b"+sse9,"))
    other = Library(foreign)
    expect(other.run("layer", [], []), "a CPU with +sse9", INCOMPATIBLE_LIBRARY, other)
