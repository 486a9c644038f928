# sluice.quantize in every form, against NumPy, to the bit.
#
# RUN: %python %s decomposed
# RUN: %python %s cpu

import sys

import numpy as np
from support import oracles
from support.harness import DTYPES, Batch, assert_identical, tensor_type

E4M3, E8M0 = "f8E4M3FN", "f8E8M0FNU"
VALUE_TYPES = (E4M3, "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ", "i8")

random = np.random.default_rng(0)
batch = Batch()


def case(x, block, value=E4M3, scale="f32", min_amax=None, dynamic=(), constant=False):
    expected = oracles.quantize(x, block, value, scale, float(min_amax or 0))
    if constant:
        type = tensor_type(x)
        text = f'arith.constant dense<"0x{x.tobytes().hex()}"> : {type}'
        [input] = batch.add(text, type)
    else:
        input = batch.argument(x, dynamic)
    types = [tensor_type(array, dynamic) for array in expected]
    floor = f"{{min_amax = {min_amax}}}" if min_amax else ""
    op = f"sluice.quantize {input} block {block} {floor}"
    op += f" : ({input.type}) -> ({', '.join(types)})"
    for result, array in zip(batch.add(op, *types), expected, strict=True):
        batch.expect(
            f"{result} of {op}",
            result,
            lambda actual, array=array: assert_identical(actual, array),
        )
    return [array.astype(np.float64) for array in expected]


def noise(*shape, element="f32"):
    """Values over many binades, so that some round to subnormals or to zero."""
    x = random.normal(size=shape) * 2 ** random.uniform(-12, 4, shape)
    return np.asarray(x).astype(DTYPES[element])


def awkward_rows():
    rows = noise(12, 21)
    rows[0] = 0
    rows[1] = -0.0
    rows[2, 3] = rows[3, 20] = np.nan
    rows[4, 0], rows[5, 19] = np.inf, -np.inf
    rows[6] *= np.float32(1e-39)
    rows[7] *= np.float32(1e-36)
    rows[8, 5] = -np.finfo(np.float32).max
    rows[9] = np.arange(21) * 6.5 - 64.5
    rows[10, 2] = np.nextafter(np.float32(512), np.float32(0))
    return rows


# The folder is a third implementation, so constants meet the same values.
for value in VALUE_TYPES:
    for scale in ("f32", E8M0):
        rows = awkward_rows()
        case(rows, [1, -1], value, scale)
        case(rows, [1, 11], value, scale, constant=True)
case(noise(5, 6, 7, element="bf16"), [2, -1, 3], min_amax="4.0", constant=True)

for tokens in (0, 1, 300):
    case(noise(tokens, 576, element="bf16"), [1, 128], dynamic=[0])
case(noise(200, 300, element="f16"), [128, 128])
case(noise(130, 301), [-1, -1], dynamic=[0, 1])
case(noise(0, 5), [-1, -1], dynamic=[0, 1])
case(noise(70, 33), [32, 1], "i8")
case(noise(3, 5, 40, element="bf16"), [2, 3, 16], "i8", E8M0, dynamic=[0, 1, 2])
case(noise(2, 3, 4, 5), [1, -1, 3, 2], "f8E5M2")
case(noise(100), [1 << 40], dynamic=[0])
case(noise(9), [4], "f8E4M3FNUZ")
case(noise(), [])
case(awkward_rows(), [1, 16], min_amax="1.0e-4")
case(awkward_rows(), [1, 16], scale=E8M0, min_amax="3")

# Cases with known answers, which also check the oracle.
values, scales = case(np.zeros(128, np.float32), [128])
assert not values.any() and scales == 2.0**-126
values, scales = case(np.array([500, -500], np.float32), [2], scale=E8M0)
assert list(values) == [448, -448] and scales == 1
for largest, rounded in ((64.5, 64), (7.9999, 7.9375)):
    x = np.linspace(1, largest, 16, dtype=np.float32)
    values, scales = case(x, [16], "i8", E8M0)
    assert values[-1] * scales[0] == rounded

batch.run(sys.argv[1])
