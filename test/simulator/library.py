# A simulated library through its C interface: from several threads at once,
# and again after a fault.
#
# The sanitizer's runtime cannot be loaded into Python.
# UNSUPPORTED: sanitize
# RUN: %python %s %t

import ctypes
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from support import library
from support.lanes import Kernel

# Each lane looks up a number, and hands it to a lane of the other warp.
BODY = """
%position = memref.load %arg0[%t] : memref<64xi32>
%index = arith.index_cast %position : i32 to index
%x = memref.load %arg0[%index] : memref<64xi32>
llvm.store %x, <shared t * 4> : i32, !llvm.ptr<3>
gpu.barrier
%y = llvm.load <shared 252 - t * 4> : !llvm.ptr<3> -> i32
memref.store %y, %out[%t] : memref<64xi32>"""

# As in PyTorch, the C++ library has used its thread-local storage before the load.
ctypes.CDLL("libstdc++.so.6")["__cxa_get_globals"]()

source = Path(sys.argv[1] + ".mlir")
source.write_text(Kernel(BODY, [np.zeros(64, np.int32)], "64xi32", 64, 50).source())
program = library.Library.compile(source, "sim:sm_80", sys.argv[1] + ".so")


def call(positions):
    result = np.empty_like(positions)
    argument, output = (
        library.tensor(array.ctypes.data, library.I32, 64)
        for array in (positions, result)
    )
    return program.run("sluice_main", [argument], [output]), result


def work(seed):
    positions = np.random.default_rng(seed).integers(0, 64, 64, np.int32)
    broken = positions.copy()
    broken[seed] = 64
    assert call(broken)[0] == library.DEVICE_ERROR
    assert "out of bounds" in program.error()
    assert f"in lane {seed % 32} of warp {seed // 32}" in program.error()
    status, result = call(positions)
    assert status == library.OK, program.error()
    np.testing.assert_array_equal(result, positions[positions][::-1])


with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, range(64)))
