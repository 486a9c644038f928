"""Every code of every 8-bit type keeps its value on its way through a product.

Chips differ in what they multiply natively, so each pair of types takes another
conversion: none, FP8 of the other flavour, `f16` or `bf16`.
"""

import sys

import numpy as np
from support import matmuls
from support.harness import DTYPES, Batch

E4M3, E5M2 = "f8E4M3FN", "f8E5M2"
TYPES = [E4M3, E5M2, "f8E4M3FNUZ", "f8E5M2FNUZ", "i8"]
DEPTH = 32
batch = Batch()


def check(element, other, side):
    """Row i holds code i and zeros, and meets a row of ones."""
    codes = np.arange(256, dtype=np.uint8)
    values = np.zeros((256, DEPTH), np.uint8)
    values[codes, codes % DEPTH] = codes
    sides = [
        (values.view(DTYPES[element]), None, None),
        (np.ones((1, DEPTH), DTYPES[other]), None, None),
    ]
    if side == "right":
        sides.reverse()
    expected = codes.view(DTYPES[element]).astype(np.float32)
    batch.expect(
        f"{element} on the {side} of {other}",
        matmuls.multiply(batch, *sides, "f32", "", tile=(16, 16, DEPTH)),
        lambda actual: np.testing.assert_array_equal(actual.ravel(), expected),
    )


for element in TYPES:
    check(element, element, "left")
    check(element, "f16", "right")
    check(element, "bf16", "left")
check(E4M3, E5M2, "left")
check(E4M3, E5M2, "right")
check(E4M3, "f8E5M2FNUZ", "right")
check("f8E5M2FNUZ", "f8E4M3FNUZ", "right")
assert "plain kernel" not in batch.run(sys.argv[1], ["--disable=tma"])
