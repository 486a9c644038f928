# sluice.scaled_matmul in every form, against NumPy in float64.
#
# RUN: %python %s decomposed
# RUN: %python %s cpu

import functools
import sys

import numpy as np
from support import matmuls, oracles
from support.harness import DTYPES, Batch, assert_close

TARGET = sys.argv[1]
E4M3, E5M2, E8M0 = "f8E4M3FN", "f8E5M2", "f8E8M0FNU"
ROW, SQUARE = (1, 128), (128, 128)
BOUNDS = {"bf16": 3e-3, "f16": 4e-4, "f32": 2e-6}
if TARGET.startswith("sm_"):
    # Tensor cores keep only about 13 bits of the sums of FP8 products.
    BOUNDS = {"bf16": 3e-3, "f16": 1e-3, "f32": 1e-3}

random = np.random.default_rng(0)
batch = Batch()
multiply = functools.partial(matmuls.multiply, batch)
make_side = functools.partial(matmuls.make_side, random)


def case(m, n, k, lhs=(E4M3, ROW), rhs=(E4M3, SQUARE), result="bf16", dynamic="m"):
    a, b = make_side((m, k), *lhs), make_side((n, k), *rhs)
    expected = oracles.scaled_matmul(*a, *b)
    # The rounding errors of a few elements do not average out.
    bound = BOUNDS[result] * (1 if m * n > 50 else 2)
    batch.expect(
        f"{m} x {n} x {k}, {lhs} by {rhs} to {result}",
        multiply(a, b, result, dynamic),
        lambda actual: assert_close(actual, expected, bound),
    )


def exact(name, value, expected):
    def check(actual):
        np.testing.assert_array_equal(actual.astype(np.float64), expected)

    batch.expect(name, value, check)


def ones(*shape):
    return np.ones(shape, DTYPES[E4M3])


def f32(numbers):
    return np.array(numbers, np.float32)


# Sizes on both sides of every tile's edge. These share one compiled kernel.
for m in (0, 1, 2, 3, 4, 65, 66, 67, 129, 300):
    case(m, 200, 576)
for n, k in ((1, 576), (0, 128), (97, 100), (5, 7), (3, 1), (96, 641), (7, 0)):
    case(5, n, k, result="f32", dynamic="mnk")
case(130, 1, 256, dynamic="")
case(33, 40, 100, dynamic="")
case(3, 5, 0)
case(200, 576, 1536)

# Forms that tensor cores can take.
case(70, 264, 384, result="f16")
case(70, 131, 400, result="f32")
case(70, 136, 272, (E4M3, (1, -1)), (E4M3, (1, -1)))
case(70, 136, 272, (E4M3, (-1, -1)), (E4M3, (-1, -1)), "f32")
case(70, 136, 272, (E4M3, ROW), (E4M3, ROW))
case(150, 136, 272, (E5M2, SQUARE), (E4M3, (64, 128)))
case(70, 136, 272, (E4M3, ROW, E8M0), (E5M2, SQUARE, E8M0))
case(70, 136, 272, (E4M3,), (E4M3, SQUARE), "f32")
case(70, 136, 272, (E4M3, ROW), (E4M3,))
case(70, 136, 272, (E4M3,), (E4M3,))
case(70, 136, 200, ("bf16",), ("bf16",))
case(70, 136, 200, ("f16",), ("f16",), "f16")

# The other types, and blocks that differ between the sides or fit nothing.
case(9, 21, 300, ("bf16",), (E4M3, SQUARE))
case(9, 21, 70, ("f32",), ("f32",), "f32")
case(9, 21, 70, ("i8", (1, 16), E8M0), ("i8", (1, 16), E8M0), "f32")
case(9, 21, 70, ("i8",), ("f16", (4, 32)), "f32")
case(9, 21, 300, ("f8E4M3FNUZ", ROW), ("f8E5M2FNUZ", SQUARE), "f32")
case(9, 21, 256, (E4M3, (1, 32), E8M0), (E4M3, (16, 128)), "f32")
case(70, 21, 1300, (E4M3, (5, 100)), ("bf16", (7, 3)), "f32", dynamic="nk")
case(9, 21, 70, (E5M2, (-1, 1)), ("f32", (1 << 40, 1 << 40)), "f32", dynamic="mnk")

# Faults that other implementations have had.
for result in ("bf16", "f32"):
    a = (ones(2, 192), f32([[2, 0.5]] * 2), ROW)
    b = (ones(8, 192), f32([[1, 1]]), SQUARE)
    exact("a partial last block", multiply(a, b, result, "m"), np.full((2, 8), 288))

a = (ones(2, 384), f32([[1, 0, 2]] * 2), ROW)
b = (ones(8, 384), f32([[1, 1, 1]]), SQUARE)
exact("a scale of zero", multiply(a, b, "f32", "m"), np.full((2, 8), 384))

rows = batch.argument(ones(2, 2, 128))
scales = batch.argument(f32([[1], [2], [4], [8]]))
weights = batch.argument(ones(8, 128))
flat_type, type = f"tensor<4x128x{E4M3}>", "tensor<4x8xf32>"
[flat] = batch.add(
    f"tensor.collapse_shape {rows} [[0, 1], [2]] : {rows.type} into {flat_type}",
    flat_type,
)
[product] = batch.add(
    f"sluice.scaled_matmul {flat} scale({scales}) block [1, -1], {weights}"
    f" : ({flat_type}, {scales.type}, {weights.type}) -> {type}",
    type,
)
exact("reshaped rows", product, np.outer([1, 2, 4, 8], [128] * 8))

for element, number in ((E4M3, 2), ("f8E4M3FNUZ", 1)):
    a = (np.full((1, 16), 0x40, np.uint8).view(DTYPES[element]), None, None)
    b = (ones(8, 16), None, None)
    exact(f"0x40 as {element}", multiply(a, b, "f32", ""), [[16 * number] * 8])

# A NaN reaches the results that depend on it, and no others.
a = (ones(3, 144), f32([[1, 1], [1, 1], [1, np.nan]]), ROW)
b = (ones(8, 144), f32([[1, 1]]), SQUARE)
b[0][7, 0] = np.nan
exact("NaN", multiply(a, b, "f32", "m"), oracles.scaled_matmul(*a, *b))

batch.run(TARGET, sys.argv[2:])
