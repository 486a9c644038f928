# An update reaches bytes 2^31 and 2^32 of a cache, in memory that stays sparse.
#
# UNSUPPORTED: sanitize
# RUN: %python %s %t cpu
# RUN: %python %s %t sim:sm_90a
# RUN: %python %s %t sim:gfx942

import mmap
import sys
from pathlib import Path

import numpy as np
from support.library import I8, I32, OK, Library, tensor

ROW, PAGE = 1024, 16
PAGES = 2**32 // (ROW * PAGE) + 1
CACHE = f"tensor<{PAGES}x{PAGE}x8x128xi8>"
source = Path(sys.argv[1] + ".mlir")
source.write_text(f"""
func.func @update(%cache: {CACHE}, %rows: tensor<2x8x128xi8>, %slots: tensor<2xi32>)
    -> {CACHE} {{
  %new = sluice.cache_update caches(%cache) rows(%rows) slots(%slots)
    : ({CACHE}, tensor<2x8x128xi8>, tensor<2xi32>) -> {CACHE}
  return %new : {CACHE}
}}""")
library = Library.compile(source, sys.argv[2], sys.argv[1] + ".so")

flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
cache = np.frombuffer(mmap.mmap(-1, PAGES * PAGE * ROW, flags), np.int8)
cache = cache.reshape(-1, ROW)
rows = np.random.default_rng(0).integers(1, 128, (2, ROW), np.int8)
slots = np.array([2**31 // ROW, 2**32 // ROW], np.int32)
arguments = [
    tensor(cache.ctypes.data, I8, PAGES, PAGE, 8, 128),
    tensor(rows.ctypes.data, I8, 2, 8, 128),
    tensor(slots.ctypes.data, I32, 2),
]
assert library.run("update", arguments, arguments[:1]) == OK, library.error()
assert (cache[slots] == rows).all()
assert not cache[[0, *(slots - 1), *(slots + 1)]].any()
