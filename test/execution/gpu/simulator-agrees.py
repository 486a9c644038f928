# The simulator gives what the card gives, in both schedules.
#
# REQUIRES: gpu
# RUN: %python %s

import numpy as np
from support import matmuls
from support.harness import DTYPES, Batch, assert_identical, relative_l2

E4M3, E5M2 = "f8E4M3FN", "f8E5M2"
M, N, K = 200, 328, 656
random = np.random.default_rng(0)


def exact_side(rows, element, block):
    """Small integers and powers of two, whose sums no order of adding rounds."""
    values = (
        random.integers(-3, 4, (rows, K)).astype(np.float32).astype(DTYPES[element])
    )
    _, scales, _ = matmuls.make_side(random, (rows, K), element, block)
    return values, 2.0 ** random.integers(-2, 2, scales.shape).astype(np.float32), block


def random_side(rows, element, block):
    return matmuls.make_side(random, (rows, K), element, block)


def products(side):
    batch = Batch()
    for lhs, rhs, result in (
        (E4M3, E4M3, "bf16"),
        (E5M2, E4M3, "f32"),
        ("bf16", "bf16", "f32"),
        ("f16", "f16", "f16"),
        ("i8", "i8", "f32"),
    ):
        a, b = side(M, lhs, (1, 128)), side(N, rhs, (128, 128))
        batch.expect(lhs, matmuls.multiply(batch, a, b, result, "m"), print)
    return batch


for flags in ([], ["--disable=tma"]):
    for side in (exact_side, random_side):
        batch = products(side)
        card, simulator = (
            batch.compute(target, flags).results for target in ("sm_90a", "sim:sm_90a")
        )
        errors = list(map(relative_l2, simulator, card))
        print(side.__name__, *flags, *(f"{error:.1e}" for error in errors))
        # The card adds FP8 products with about 13 bits, which the simulator does
        # not model, and a last bit then moves the rounding of a 16-bit result.
        assert max(errors) < 2e-3
        if side is exact_side:
            for simulated, real in zip(simulator, card, strict=True):
                assert_identical(simulated, real)
