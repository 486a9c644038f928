# Conversions of, and arithmetic on, floats of 8 and 16 bits, against ml_dtypes.
#
# RUN: %python %s cpu

import sys

import numpy as np
from support.harness import DTYPES, Batch, assert_identical, tensor_type

TARGET = sys.argv[1]
FP8 = ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f8E5M2FNUZ")
E8M0 = "f8E8M0FNU"
NAMES = {dtype: name for name, dtype in DTYPES.items()}

np.seterr(all="ignore")
batch = Batch()


def case(body, inputs, expected):
    """`body` computes %r from the elements %x0, %x1, ... of `inputs`."""
    values = [batch.argument(array) for array in inputs]
    type = tensor_type(expected)
    [empty] = batch.add(f"tensor.empty() : {type}", type)
    maps = ", ".join(["affine_map<(i) -> (i)>"] * (len(inputs) + 1))
    elements = [f"%x{i}: {NAMES[array.dtype]}" for i, array in enumerate(inputs)]
    [result] = batch.add(
        f"""linalg.generic {{indexing_maps = [{maps}], iterator_types = ["parallel"]}}
          ins({", ".join(map(str, values))} : {", ".join(v.type for v in values)})
          outs({empty} : {type}) {{
        ^bb0({", ".join(elements)}, %out: {NAMES[expected.dtype]}):
          {body}
          linalg.yield %r : {NAMES[expected.dtype]}
        }} -> {type}""",
        type,
    )
    batch.expect(body, result, lambda actual: assert_identical(actual, expected))


def convert(op, x, expected, mode=""):
    types = f"{NAMES[x.dtype]} to {NAMES[expected.dtype]}"
    case(f"%r = arith.{op} %x0 {mode} : {types}", [x], expected)


def every(element):
    size = DTYPES[element].itemsize
    return np.arange(256**size, dtype=f"u{size}").view(DTYPES[element])


def cast(x, element):
    return x.astype(np.float32).astype(DTYPES[element])


def magnitudes(element):
    """The finite values from zero up, and the one that would come next."""
    values = cast(every(element), "f64")
    values = np.unique(np.abs(values[np.isfinite(values)]))
    return np.append(values, 2 * values[-1] - values[-2])


def boundaries(element, wide="f32"):
    """Each value, each tie between two, their neighbours, and the extremes."""
    grid = magnitudes(element)
    limits = np.finfo(DTYPES[wide])
    extremes = [limits.smallest_subnormal, limits.max, np.inf, np.nan]
    x = np.concatenate([grid, (grid[1:] + grid[:-1]) / 2, extremes])
    x = x.astype(DTYPES[wide])
    x = np.concatenate([x, np.nextafter(x, x * 0), np.nextafter(x, x + np.inf)])
    return np.concatenate([x, -x])


def round_by_search(x, element, mode):
    """ml_dtypes has one rounding mode, and goes from f64 by way of f32."""
    grid = magnitudes(element)
    size = np.minimum(np.abs(x.astype(np.float64)), grid[-1])
    below = np.searchsorted(grid, size, "right") - 1
    above = np.minimum(np.searchsorted(grid, size), len(grid) - 1)
    excess = size - (grid[below] + grid[above]) / 2
    up = {
        "to_nearest_even": (excess > 0) | ((excess == 0) & (above % 2 == 0)),
        "to_nearest_away": excess >= 0,
        "toward_zero": False,
        "upward": x > 0,
        "downward": x < 0,
    }[mode]
    if "nearest" not in mode:
        below = np.minimum(below, len(grid) - 2)
    rounded = np.copysign(grid[np.where(up, above, below)], x)
    return cast(np.where(np.isfinite(x), rounded, x), element)


for element in (*FP8, E8M0, "bf16", "f16"):
    codes = every(element)
    for wide in ("f32", "f64", "bf16", "f16")[: 4 if codes.itemsize == 1 else 2]:
        convert("extf", codes, cast(codes, wide))

for element in (*FP8, "bf16", "f16"):
    x = boundaries(element)
    convert("truncf", x, cast(x, element))
    x = boundaries(element, "f64")
    convert("truncf", x, round_by_search(x, element, "to_nearest_even"))

for element in FP8:
    for wide in ("bf16", "f16"):
        convert("truncf", every(wide), cast(every(wide), element))
    x = boundaries(element)
    for mode in ("to_nearest_away", "toward_zero", "upward", "downward"):
        convert("truncf", x, round_by_search(x, element, mode), mode)

# E8M0 has neither signs nor zero. Like PyTorch, truncf ignores the one and takes
# the smallest value for the other, where ml_dtypes gives NaN.
x = boundaries(E8M0)
size = np.maximum(np.abs(x), np.float32(2.0**-127))
fraction, exponent = np.frexp(size)
floor = np.where(np.isfinite(x), np.ldexp(0.5, exponent), x)
# Releases of ml_dtypes disagree on where the first tie is, so round here.
convert("truncf", x, cast(np.where(fraction < 0.75, floor, 2 * floor), E8M0))
convert("truncf", x, cast(floor, E8M0), "toward_zero")

for element in FP8:
    x, y = np.repeat(every(element), 256), np.tile(every(element), 256)
    wide_x, wide_y = cast(x, "f32"), cast(y, "f32")
    product = cast(wide_x * wide_y, element)
    case(f"%r = arith.mulf %x0, %x1 : {element}", [x, y], product)
    case(
        f"""%less = arith.cmpf olt, %x0, %x1 : {element}
          %half = arith.constant 0.5 : {element}
          %negative = arith.negf %x0 : {element}
          %r = arith.select %less, %negative, %half : {element}""",
        [x, y],
        cast(np.where(wide_x < wide_y, -wide_x, 0.5), element),
    )
    integers = np.arange(-600, 600, dtype=np.int32)
    convert("sitofp", integers, cast(integers, element))
    finite = every(element)[np.isfinite(cast(every(element), "f32"))]
    convert("fptosi", finite, cast(finite, "i32"))
    convert("bitcast", every("i8"), every(element))

for element in ("bf16", "f16"):
    x, y = every(element), np.random.default_rng(0).permutation(every(element))
    total = cast(cast(x, "f32") + cast(y, "f32"), element)
    case(f"%r = arith.addf %x0, %x1 : {element}", [x, y], total)
    case(
        f"""%less = arith.cmpf olt, %x0, %x1 : {element}
          %r = arith.select %less, %x0, %x1 : {element}""",
        [x, y],
        np.where(cast(x, "f32") < cast(y, "f32"), x, y),
    )

x, scales = np.repeat(every(FP8[0]), 256), np.tile(every(E8M0), 256)
case(
    f"%r = arith.scaling_extf %x0, %x1 : {FP8[0]}, {E8M0} to bf16",
    [x, scales],
    cast(cast(x, "f32") * cast(scales, "f32"), "bf16"),
)
x = np.linspace(-2000, 2000, 1001, dtype=np.float32)
case(
    f"%r = arith.scaling_truncf %x0, %x1 : f32, f32 to {FP8[0]}",
    [x, np.full_like(x, 7.5)],
    cast(x / 4, FP8[0]),
)

# The same conversions on vectors, of an odd length for the GPU's pairs.
for element in FP8[:3]:
    x = boundaries(element)
    case(
        f"""%other = arith.constant dense<[1.0, 2.0, 3.0]> : vector<3xf32>
          %in = vector.insert %x0, %other[1] : f32 into vector<3xf32>
          %narrow = arith.truncf %in : vector<3xf32> to vector<3x{element}>
          %wide = arith.extf %narrow : vector<3x{element}> to vector<3xf32>
          %one = vector.extract %wide[0] : f32 from vector<3xf32>
          %y = vector.extract %wide[1] : f32 from vector<3xf32>
          %three = vector.extract %wide[2] : f32 from vector<3xf32>
          %two = arith.subf %three, %one : f32
          %r = arith.mulf %y, %two : f32""",
        [x],
        cast(cast(x, element), "f32") * 2,
    )

batch.run(TARGET)
