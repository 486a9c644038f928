# UNSUPPORTED: sanitize
# RUN: sluice-compile %S/Inputs/layer.mlir --target=cpu -o %t.so
# RUN: env SLUICE_NUM_THREADS=1 %python %s %t.so 1
# RUN: env SLUICE_NUM_THREADS=5 %python %s %t.so 5
# RUN: env SLUICE_NUM_THREADS=2x not %python %s %t.so 2 2>&1 | FileCheck %s
# CHECK: SLUICE_NUM_THREADS must be a number from 1 to 1024
"""The pool has the threads asked for, and serves concurrent callers and a fork."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from support.library import F32, I32, OK, Library, tensor

library = Library(sys.argv[1])


def gather(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(100_000, 200_000))
    table = random.random(4, np.float32)
    at = random.integers(0, 4, count, np.int32)
    picked, echo = np.zeros(count, np.float32), np.zeros(count, np.int32)
    status = library.run(
        "gather",
        [tensor(table.ctypes.data, F32, 4), tensor(at.ctypes.data, I32, count)],
        [tensor(picked.ctypes.data, F32, count), tensor(echo.ctypes.data, I32, count)],
    )
    assert status == OK, library.error()
    assert (picked == table[at]).all() and (echo == at).all()


def check_workers():
    tasks = Path("/proc/self/task")
    before = len(list(tasks.iterdir()))
    gather(0)
    assert len(list(tasks.iterdir())) - before == int(sys.argv[2]) - 1


check_workers()
child = os.fork()
if child == 0:
    check_workers()
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
with ThreadPoolExecutor(4) as callers:
    list(callers.map(gather, range(200)))
