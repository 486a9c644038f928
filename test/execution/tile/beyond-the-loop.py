# Pipelining looks at steps that a loop does not have. Their positions must not
# fault, whatever they come to.
#
# RUN: %python %s

import numpy as np
from support import harness

MATRIX = np.arange(8 * 256, dtype=np.int32).reshape(8, 256)


def check(position, columns):
    """`position` gives %k from the step %i; `columns` are its values."""
    source = f"""
    #layout = #sluice_tile.layout<registers = [2 by [0, 1]],
        lanes = [4 by [0, 2], 8 by [1, 0]], warps = []>
    !tile = vector<8x8xi32>
    sluice_tile.kernel @sum ins(%a: memref<8x256xi32>) outs(%y: memref<8x8xi32>)
        warps(1) layouts [#layout] {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %steps = arith.constant {len(columns)} : index
      %zero = arith.constant dense<0> : !tile
      %total = scf.for %i = %c0 to %steps step %c1 iter_args(%sum = %zero) -> !tile {{
        {position}
        %p = sluice_tile.copy %a[%c0, %k]
            : memref<8x256xi32> -> !sluice_tile.pending<8x8xi32>
        %t = sluice_tile.wait %p : !sluice_tile.pending<8x8xi32>
        %v = sluice_tile.read %t : !sluice_tile.shared<8x8xi32>
        %next = arith.addi %sum, %v : !tile
        scf.yield %next : !tile
      }}
      vector.transfer_write %total, %y[%c0, %c0] : !tile, memref<8x8xi32>
    }}
    func.func @main(%a: tensor<8x256xi32>) -> tensor<8x8xi32> {{
      %c1 = arith.constant 1 : index
      %empty = tensor.empty() : tensor<8x8xi32>
      %y = sluice_tile.launch @sum workgroups(%c1) ins(%a : tensor<8x256xi32>)
          outs(%empty : tensor<8x8xi32>) -> tensor<8x8xi32>
      return %y : tensor<8x8xi32>
    }}"""
    expected = np.zeros((8, 8), np.int32)
    for column in columns:
        if column < MATRIX.shape[1]:
            expected += MATRIX[:, column : column + 8]
    (result,) = harness.run(source, [MATRIX], "sim:sm_80").results
    harness.assert_identical(result, expected)


check(
    """%left = arith.subi %steps, %i : index
    %k = arith.remui %steps, %left : index""",
    [8 % (8 - i) for i in range(8)],
)
check(
    """%large = arith.constant 1073741824 : index
    %twice = arith.muli %i, %i : index
    %k = arith.muli %twice, %large : index""",
    [0, 1 << 30],
)
check("%k = arith.addi %i, %c1 : index", [])
