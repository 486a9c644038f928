# RUN: %python %s sim:sm_90a
# RUN: %if gpu %{ %python %s sm_90a %}
"""A store writes what is in bounds, wherever the rest of its tile lies."""

import sys

import numpy as np
from support import harness

SOURCE = """
!x = memref<128x64xf16>
!y = memref<?x96xf16>
sluice_tile.kernel @k ins(%x: !x, %row: index) outs(%y: !y) warps(2) layouts [] {
  %c0 = arith.constant 0 : index
  %c64 = arith.constant 64 : index
  %q = sluice_tile.ring slots(1) : !sluice_tile.queue<128x64xf16>
  sluice_tile.role "store" warps(1) layouts [] {
    %t = sluice_tile.wait %q : !sluice_tile.queue<128x64xf16>
    sluice_tile.store %t into %y[%row, %c64] : !sluice_tile.shared<128x64xf16>, !y
    sluice_tile.release %t : !sluice_tile.shared<128x64xf16>
  }
  sluice_tile.role "load" warps(1) layouts [] {
    sluice_tile.fill %q from %x[%c0, %c0] : !sluice_tile.queue<128x64xf16>, !x
  }
}
func.func @main(%x: tensor<128x64xf16>, %old: tensor<?x96xf16>) -> tensor<?x96xf16> {
  %c1 = arith.constant 1 : index
  %row = arith.constant ROW : index
  %y = sluice_tile.launch @k workgroups(%c1) ins(%x, %row : tensor<128x64xf16>, index)
      outs(%old : tensor<?x96xf16>) -> tensor<?x96xf16>
  return %y : tensor<?x96xf16>
}"""

x = np.random.default_rng(0).standard_normal((128, 64)).astype(np.float16)
for rows, row in (200, 5), (70, 30), (0, 0), (8, 2**31 - 1):
    old = np.ones((rows, 96), np.float16)
    expected = old.copy()
    written = expected[row : row + 128, 64:]
    written[:] = x[: len(written), :32]
    (y,) = harness.run(SOURCE.replace("ROW", str(row)), [x, old], sys.argv[1]).results
    harness.assert_identical(y, expected)
