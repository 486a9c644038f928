# UNSUPPORTED: sanitize
# RUN: %python %s %S/Inputs/update.mlir %t.so %t.h
"""A donated argument, as the header, the entry point and sluice-run treat it."""

import sys
from pathlib import Path

import numpy as np
from support import harness
from support.library import F32, I32, INVALID_ARGUMENT, OK, Library, tensor

source, path, header = map(Path, sys.argv[1:])
library = Library.compile(source, "cpu", path)
for line in (
    'arguments[0]: "slots", SLUICE_I32 [?]\n',
    'arguments[1]: "cache", SLUICE_F32 [?, 2, 1, 4], donated: updated in place\n',
    "results[0]: SLUICE_F32 [1, 1, 4]\n",
    "results[1]: SLUICE_F32 [?, 2, 1, 4], at the address of arguments[1]\n",
    "No other argument is written.",
):
    assert line in header.read_text(), line

memory = np.zeros(64, np.float32)
memory[16:32] = np.arange(1, 17)
before = memory.copy()
SLOTS, CACHE, ROWS, SPARE = (memory.ctypes.data + 64 * i for i in range(4))


def call(slots=SLOTS, rows=ROWS, result=CACHE, tokens=1):
    arguments = [tensor(slots, I32, tokens), tensor(CACHE, F32, 2, 2, 1, 4)]
    results = [tensor(rows, F32, 1, 1, 4), tensor(result, F32, 2, 2, 1, 4)]
    return library.run("step", arguments, results)


def refuses(message, **changes):
    assert call(**changes) == INVALID_ARGUMENT
    assert message in library.error(), library.error()
    assert (memory == before).all()


refuses("'result1' is 'cache', updated in place", result=SPARE)
refuses("'cache' is written, and overlaps 'slots'", slots=CACHE + 48)
refuses("'result0' is written, and overlaps 'cache'", rows=CACHE)
refuses("expected one row for each token in cache #0", tokens=2)
assert call() == OK and call() == OK
assert list(memory[16:21]) == [4, 8, 12, 16, 5]

# However often sluice-run calls the function, it reports the first call.
inputs = {"slots": np.zeros(1, np.int32), "cache": np.ones((2, 2, 1, 4), np.float32)}
done = harness.run(source, inputs, flags=["--check", "--benchmark"])
assert (done.results[0] == 2).all()
assert list(done.results[1].ravel()) == [2] * 4 + [1] * 12
