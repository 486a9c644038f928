# Cache updates with the ops that compute their rows and slots, against NumPy.
#
# RUN: %python %s decomposed
# RUN: %python %s cpu

import sys

import numpy as np
from support import oracles
from support.harness import DTYPES, Batch, tensor_type
from support.tensors import (
    Tensor,
    add,
    apply,
    concat,
    convert,
    count_launches,
    generic,
    multiply,
)
from support.updates import add_update, lay_out, updated

TARGET = sys.argv[1]
E4M3, E8M0 = "f8E4M3FN", "f8E8M0FNU"
PAGES, PAGE_SIZE = 3, 16

random = np.random.default_rng(0)
batch = Batch()
updates = 0


def noise(*shape, element="bf16", dynamic=(0,)):
    array = random.normal(0, 1, shape).astype(DTYPES[element])
    return Tensor.argument(batch, array, dynamic if shape else ())


def integers(values, element="i64"):
    return Tensor.argument(batch, np.asarray(values, DTYPES[element]), [0])


def any_slots(tokens):
    """Some repeat, and some are out of range."""
    return integers(random.integers(-2, PAGES * PAGE_SIZE + 2, tokens))


def in_order(array):
    """Integers that differ by 1 for neighbouring numbers."""
    bits = array.view(f"i{array.itemsize}").astype(np.int64)
    if array.dtype == np.int8:
        return bits
    return np.where(bits < 0, -(bits & (2 ** (8 * array.itemsize - 1) - 1)), bits)


def write(name, *rows, layout="nhd", steps=0, **places):
    """One update for each of `rows`, which should all merge."""
    global updates
    updates += 1
    for index, row in enumerate(rows):
        shape = (PAGES, PAGE_SIZE, *row.array.shape[1:])
        old = random.uniform(1, 9, shape).astype(row.array.dtype)
        cache = batch.argument(lay_out(old, layout))
        values = {clause: x.value for clause, x in places.items()}
        arrays = {clause: x.array for clause, x in places.items()}
        attribute = f'layouts = ["{layout}"]'
        (new,) = add_update(batch, [cache], [row.value], attribute, **values)
        expected = lay_out(updated(old, row.array, **arrays), layout)

        def check(actual, expected=expected):
            apart = np.abs(in_order(actual) - in_order(expected))
            assert apart.max() <= steps, f"{apart.max()} rounding steps apart"
            assert np.mean(apart != 0) < 0.01

        batch.expect(f"{name}, cache {index}", new, check)


def rotate_halves(x, cos, sin):
    last, width = x.array.ndim - 1, x.array.shape[-1]
    high = apply("arith.negf", np.negative, x.slice(last, width // 2, width))
    turned = concat(last, high, x.slice(last, 0, width // 2))
    return add(multiply(x, cos), multiply(turned, sin))


def rotate_pairs(x, cos, sin):
    width = x.array.shape[2]
    even, odd = x.slice(2, 0, width, 2), x.slice(2, 1, width, 2)
    first = apply("arith.subf", np.subtract, multiply(even, cos), multiply(odd, sin))
    second = add(multiply(odd, cos), multiply(even, sin))
    return concat(3, *(y.split(2, width // 2, 1) for y in (first, second))).join(2)


def angles(tokens, width):
    return [noise(tokens, width).split(1, 1, width) for _ in range(2)]


def to_fp8(x, scale):
    scale = Tensor.argument(batch, np.array(scale, np.float32))
    x = apply("arith.divf", np.divide, convert(x, "f32"), scale)
    body = """%most = arith.constant 448.0 : f32
        %least = arith.constant -448.0 : f32
        %floored = arith.maximumf %a, %least : f32
        %r = arith.minimumf %floored, %most : f32"""
    return convert(generic(body, np.clip(x.array, -448, 448), x), E4M3)


def quantize(x, size, element, scale):
    block = [1] * (x.array.ndim - 1) + [size]
    arrays = oracles.quantize(x.array, block, element, scale)
    types = [tensor_type(array, x.dynamic) for array in arrays]
    op = f"sluice.quantize {x.value} block {block}"
    values = batch.add(f"{op} : ({x.value.type}) -> ({', '.join(types)})", *types)
    return [Tensor(batch, *pair) for pair in zip(values, arrays, strict=True)]


k = to_fp8(rotate_halves(noise(19, 2, 128), *angles(19, 128)), 0.007)
v = to_fp8(noise(19, 2, 128), 0.3)
write("rotary embedding and FP8", k, v, slots=any_slots(19), steps=1)

qkv = noise(1, 11, 400, dynamic=[1])
k, v = (qkv.slice(2, at, at + 160).split(2, 2, 80) for at in (80, 240))
cos, sin = (noise(1, 1, 11, 80, dynamic=[2]) for _ in range(2))
k = rotate_halves(k.transpose(0, 2, 1, 3), cos, sin).transpose(0, 2, 1, 3)
write("heads first", k.join(0), v.join(0), slots=any_slots(11), layout="shuffled_k")

positions = integers(random.integers(0, 32, 9), "i32")
looked_up = noise(32, 64, dynamic=()).rows(positions).split(1, 1, 64)
k = noise(9, 3, 96)
turned = rotate_pairs(
    k.slice(2, 0, 64), *(looked_up.slice(2, i, i + 32) for i in (0, 32))
)
k = concat(2, turned, k.slice(2, 64, 96))
table = integers(random.integers(0, PAGES, (9, 2)))
write("pairs, by position", k, table=table, positions=positions, layout="hnd")

places = integers([-1, 3, -48, 47, 20, -49, 5, 3, 100, -7])
body = """%zero = arith.constant 0 : i64
    %size = arith.constant 48 : i64
    %wraps = arith.cmpi slt, %a, %zero : i64
    %wrapped = arith.addi %a, %size : i64
    %r = arith.select %wraps, %wrapped, %a : i64"""
slots = generic(
    body, np.where(places.array < 0, places.array + 48, places.array), places
)
v = noise(2, 3, 5, 7, dynamic=[0, 2]).transpose(0, 2, 1, 3).join(0)
write("slots that wrap, and odd sizes", v, noise(10, 1, 16), slots=slots)

k = rotate_halves(noise(9, 2, 128), *angles(9, 128))
write("BFP8", *quantize(k, 16, "i8", E8M0), slots=any_slots(9))

k, v = noise(9, 2, 80, element="f32"), noise(9, 2, 40, element="f16")
k.array[1, 1], k.array[2, 0, 5] = 0, np.inf
k, v = quantize(k, -1, "i8", "f32"), quantize(v, 32, E4M3, "f32")
write("whole rows and partial blocks", k[0], *v, slots=integers(range(9)))

k = [
    x.split(1, 2, x.array.shape[1] // 2)
    for x in quantize(noise(3, 128), 32, E4M3, E8M0)
]
write("quantised before the heads are split", *k, slots=any_slots(3))

k = rotate_halves(noise(0, 1, 32), *angles(0, 32))
write("no tokens", k, slots=any_slots(0))

if TARGET not in ("cpu", "decomposed"):
    assert count_launches(batch, TARGET) == updates

# These need more than one kernel.
k = rotate_halves(noise(4, 1, 32), *angles(4, 32))
write("a producer with another user", to_fp8(k, 0.1), slots=any_slots(4), steps=1)
batch.expect("its other user", k.value, lambda x: np.testing.assert_equal(x, k.array))
values = quantize(noise(4, 16, 8), 8, E4M3, "f32")[0]
write("blocks across the heads", values.transpose(0, 2, 1), slots=any_slots(4))

assert "warning" not in batch.run(TARGET, passes=["--sluice-optimize"])
