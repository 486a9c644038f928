# RUN: %python %s sim:sm_90a
# RUN: %python %s sim:gfx1201
# RUN: %if gpu %{ %python %s sm_90a %}
"""A hand-written kernel whose pairs of workgroups share a copy."""

import sys

import numpy as np
from support import harness

TARGET = sys.argv[1]
PAIRS = 3 if TARGET.startswith("sim:") else 301
PENDING, TILE = "!sluice_tile.pending<8x32xi32>", "vector<8x32xi32>"


def write(workgroups, steps="%pair"):
    """Each workgroup adds up its pair's tiles, and one of its own for each."""
    x, y = f"{8 * PAIRS}x320xi32", f"{16 * PAIRS}x32xi32"
    return f"""
    #tile = #sluice_tile.layout<registers = [2 by [0, 16], 4 by [0, 1]],
        lanes = [4 by [0, 4], 8 by [1, 0]], warps = []>
    sluice_tile.kernel @sum ins(%x: memref<{x}>, %own: memref<{y}>)
        outs(%y: memref<{y}>) warps(1) layouts [#tile] {{
      %c0 = arith.constant 0 : index
      %c32 = arith.constant 32 : index
      %zero = arith.constant dense<0> : {TILE}
      %id = gpu.block_id x
      %pair = affine.apply affine_map<(i) -> (i floordiv 2)>(%id)
      %shared = affine.apply affine_map<(i) -> (i * 8)>(%pair)
      %row = affine.apply affine_map<(i) -> (i * 8)>(%id)
      %end = affine.apply affine_map<(i) -> (i * 5 mod 11 * 32)>({steps})
      %sum = scf.for %k = %c0 to %end step %c32 iter_args(%s = %zero) -> {TILE} {{
        %p = sluice_tile.copy %x[%shared, %k] {{multicast}} : memref<{x}> -> {PENDING}
        %q = sluice_tile.copy %own[%row, %c0] : memref<{y}> -> {PENDING}
        %t:2 = sluice_tile.wait %p, %q : {PENDING}, {PENDING}
        %a = sluice_tile.read %t#0 : !sluice_tile.shared<8x32xi32>
        %b = sluice_tile.read %t#1 : !sluice_tile.shared<8x32xi32>
        %both = arith.addi %a, %b : {TILE}
        %next = arith.addi %s, %both : {TILE}
        scf.yield %next : {TILE}
      }}
      vector.transfer_write %sum, %y[%row, %c0] : {TILE}, memref<{y}>
    }}
    func.func @main(%x: tensor<{x}>, %own: tensor<{y}>) -> tensor<{y}> {{
      %count = arith.constant {workgroups} : index
      %empty = tensor.empty() : tensor<{y}>
      %y = sluice_tile.launch @sum workgroups(%count)
          ins(%x, %own : tensor<{x}>, tensor<{y}>) outs(%empty : tensor<{y}>) -> tensor<{y}>
      return %y : tensor<{y}>
    }}"""


random = np.random.default_rng(0)
x = random.integers(-99, 99, (PAIRS, 8, 10, 32), np.int32)
own = random.integers(-99, 99, (PAIRS, 2, 8, 32), np.int32)
inputs = [x.reshape(-1, 320), own.reshape(-1, 32)]
steps = np.arange(PAIRS) * 5 % 11
expected = np.vstack(
    [x[i, :, :n].sum(1) + n * tile for i, n in enumerate(steps) for tile in own[i]]
)
for passes in "", "persist-grid", "specialize-warps", "pipeline-loads,specialize-warps":
    flags = [f"--disable={passes}"] if passes else []
    done = harness.run(write(2 * PAIRS), inputs, TARGET, flags)
    np.testing.assert_array_equal(done.results[0], expected)

if TARGET.endswith("sm_90a"):
    for flags in [], ["--disable=persist-grid"]:
        done = harness.run(write(2 * PAIRS - 1), inputs, TARGET, flags, status=1)
        assert "expected an even number of workgroups" in done.stderr, done.stderr
if TARGET == "sim:sm_90a":
    done = harness.run(write(2 * PAIRS, steps="%id"), inputs, TARGET, status=1)
    assert "deadlock" in done.stderr, done.stderr
