# RUN: %python %s sim:sm_90a
# RUN: %python %s sim:sm_90a --disable=specialize-warps
# RUN: %if gpu %{ %python %s sm_90a %}
"""Each kind of tile of Hopper's matmul, against NumPy in float64."""

import functools
import sys

import numpy as np
from support import matmuls, oracles
from support.harness import Batch, assert_close, assert_identical

E4M3, E5M2, ROW, SQUARE = "f8E4M3FN", "f8E5M2", (1, 128), (128, 128)
random, batch = np.random.default_rng(0), Batch()
make_side = functools.partial(matmuls.make_side, random)


def case(tile, m, n, k, lhs=(E4M3, ROW), rhs=(E4M3, SQUARE), result="bf16"):
    a, b = make_side((m, k), *lhs), make_side((n, k), *rhs)
    expected = oracles.scaled_matmul(*a, *b)
    batch.expect(
        f"{tile} of {m} x {n} x {k}, {lhs} by {rhs}",
        matmuls.multiply(batch, a, b, result, "m", tile),
        lambda actual: assert_close(actual, expected, 3e-3),
    )


# Swapped operands.
case((8, 64, 512), 3, 200, 976)
case((16, 128, 256), 21, 200, 512, (E5M2, ROW, "f8E8M0FNU"), (E4M3, ROW), "f32")
case((32, 64, 128), 33, 70, 256, (E4M3, (1, -1)), (E4M3, (1, -1)), "f16")
case((16, 64, 192), 9, 136, 368, ("bf16",), ("bf16",))
case((8, 64, 128), 2, 64, 128, (E4M3, (64, 32)), (E4M3, (64, 64)))
# Several rounds of reads of scales, and a rest.
case((8, 64, 128), 1, 64, 25 * 128)
# Four columns of scales in one load, also where they are not aligned.
case((128, 128, 128), 130, 128, 1024)
case((64, 32, 128), 70, 32, 6 * 128, (E4M3, ROW, "f8E8M0FNU"))
case((64, 32, 512), 70, 32, 1024, (E4M3, (1, 256)))
# Strips that lie in either of two blocks.
case((64, 48, 256), 65, 300, 256)
case((64, 112, 128), 20, 400, 256, (E4M3,))
case((128, 160, 128), 20, 500, 128)
case((64, 80, 128), 20, 250, 256, rhs=(E4M3, (48, 128)))
# Two products of one left operand.
case((128, 224, 128), 130, 460, 256, (E4M3, ROW), (E5M2, SQUARE))
case((128, 256, 64), 70, 256, 128, ("bf16", (1, 64)), ("bf16", (128, 64)))
# Several tiles to a workgroup, whose steps wait ahead: one, odd and even in number.
for steps in 1, 3, 4:
    case((128, 256, 128), 520, 520, steps * 128)
# Weights that are widened in registers.
case((8, 64, 256), 3, 200, 496, ("bf16",))
case((128, 128, 64), 130, 200, 256, ("bf16",))
case((32, 128, 128), 40, 130, 256, ("f16", (1, 64)), (E5M2, (1, 32)), "f32")
case((64, 64, 64), 70, 64, 192, ("bf16",), ("i8", (1, -1)))
case(None, 5, 96, 384, ("f16",), ("f8E4M3FNUZ", SQUARE))
# Their blocks are too short for that, so this takes the portable schedule.
case(None, 5, 96, 128, ("bf16",), (E4M3, (32, 32)))
# Splits of K: swapped, with constant scales, in several strips, and widened.
case((8, 64, 256, 4), 11, 130, 2048)
case((64, 48, 128, 3), 70, 200, 384, (E4M3, (1, -1)), (E4M3, (1, -1)))
case((128, 256, 128, 2), 130, 300, 1024, (E4M3, (1, 256)))
case((16, 64, 64, 2), 9, 70, 256, ("bf16",))
# Clusters, of which the last has a tile beyond the result: down, across, in halves,
# swapped, widened, and with a split of K.
case((64, 32, 128, 1, 2, 1), 130, 70, 1280, rhs=(E4M3, ROW))
case((128, 48, 256, 1, 1, 2), 130, 136, 512)
case((128, 256, 128, 1, 2, 1), 300, 264, 384, (E4M3, (128, 128)))
case((8, 64, 256, 1, 1, 2), 3, 136, 512)
case((16, 64, 64, 1, 2, 1), 40, 70, 256, ("bf16",))
case((64, 48, 128, 3, 1, 2), 70, 136, 384)
case((64, 48, 128, 2, 2, 1), 130, 72, 512)

# The rows choose the kernel, and unless K is split, every kernel gives the same bits.
(a, scales, _), b = (
    make_side((300, 512), E4M3, ROW),
    make_side((640, 512), E4M3, SQUARE),
)
products = {}
PAIRS = [(300, (64, 64, 128, 1, *cluster)) for cluster in ((2, 1), (1, 2))]
for m, tile in (300, ()), (128, ()), (40, ()), (1, ()), *PAIRS:

    def check(actual, m=m):
        assert_identical(actual, products.setdefault("all", actual)[:m])

    rows = a[:m], scales[:m], ROW
    batch.expect(
        f"{m} rows {tile}", matmuls.multiply(batch, rows, b, "f32", "m", tile), check
    )

messages = batch.run(sys.argv[1], sys.argv[2:])
assert "warning" not in messages and "remark" not in messages, messages
assert_close(products["all"], oracles.scaled_matmul(a, scales, ROW, *b), 1e-3)
