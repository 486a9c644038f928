# One compiled attention takes batch after batch in a workspace that is never
# cleared, and reaches bytes 2^31 and 2^32 of a cache that stays sparse.
#
# UNSUPPORTED: sanitize
# RUN: %python %s %t cpu
# RUN: %python %s %t sim:sm_90a

import mmap
import sys
from pathlib import Path

import numpy as np
from support.attention import Form, make_problem
from support.harness import DTYPES, Batch, assert_close
from support.library import BF16, F8E4M3FN, I32, OK, Library, tensor

FORM = Form(caches=("f8E4M3FN", "f8E4M3FN"))
PAGE = (FORM.page_size, FORM.kv_heads, FORM.width)
TYPES = {DTYPES["bf16"]: BF16, DTYPES["f8E4M3FN"]: F8E4M3FN, DTYPES["i32"]: I32}
random = np.random.default_rng(0)


def allocate(size):
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    return np.frombuffer(mmap.mmap(-1, size, flags), np.uint8)


def describe(array):
    return tensor(array.ctypes.data, TYPES[array.dtype], *array.shape)


batch = Batch()
batch.expect("", make_problem(random, FORM, [(1, 1)]).add_to(batch), lambda _: None)
source = Path(sys.argv[1] + ".mlir")
source.write_text(batch.source().replace("@main", "@attend"))
library = Library.compile(source, sys.argv[2], sys.argv[1] + ".so")

workspace = allocate(1 << 26)
for sequences in ([(1, 300), (1, 20)], [(40, 50), (1, 70)], [(1, 90)] * 3):
    problem = make_problem(random, FORM, sequences)
    problem.poison()
    pages = len(problem.caches[0])
    step = 2**32 // (np.prod(PAGE) * (pages * 3 // 4))
    caches = []
    for dense in problem.caches:
        sparse = allocate(step * dense.nbytes).view(dense.dtype).reshape(-1, *PAGE)
        sparse[::step] = dense
        caches.append(sparse)
    table = np.where(problem.table < pages, problem.table, -1) * np.int32(step)

    operands = [problem.query, *caches, table, problem.starts, problem.lengths]
    result = np.full_like(problem.query, np.nan)
    status = library.run(
        "attend",
        list(map(describe, operands)),
        [describe(result)],
        (workspace.ctypes.data, workspace.nbytes),
    )
    assert status == OK, library.error()
    assert_close(result, problem.attend(), 1e-2)
