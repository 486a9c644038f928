# Matmuls with the elementwise ops that follow them, against NumPy.
#
# RUN: %python %s decomposed
# RUN: %python %s cpu

import functools
import math
import sys

import numpy as np
from support import matmuls, oracles
from support.harness import DTYPES, Batch, assert_close
from support.tensors import (
    Tensor,
    add,
    apply,
    convert,
    count_launches,
    generic,
    multiply,
)

TARGET, FLAGS = sys.argv[1], sys.argv[2:]
E4M3 = "f8E4M3FN"
BLOCKS = (E4M3, (1, 128)), (E4M3, (128, 128))
PLAIN = ("bf16",), ("bf16",)

random = np.random.default_rng(0)
batch = Batch()
products = 0


def product(m, n, k, sides=PLAIN, result="f32", dynamic="m"):
    global products
    products += 1
    a = matmuls.make_side(random, (m, k), *sides[0])
    b = matmuls.make_side(random, (n, k), *sides[1])
    # Small weights keep the activations off their straight parts.
    b = ((b[0].astype(np.float32) / 8).astype(b[0].dtype), *b[1:])
    array = oracles.scaled_matmul(*a, *b).astype(DTYPES[result])
    return Tensor(batch, matmuls.multiply(batch, a, b, result, dynamic), array)


def noise(*shape, element="f32", dynamic=()):
    array = random.normal(0, 1, shape).astype(DTYPES[element])
    return Tensor.argument(batch, array, dynamic)


def expect(name, x, bound=4e-3):
    batch.expect(name, x.value, lambda actual: assert_close(actual, x.array, bound))


def silu(x):
    body = """%one = arith.constant 1.0 : f32
        %minus = arith.negf %a : f32
        %exp = math.exp %minus : f32
        %sum = arith.addf %exp, %one : f32
        %r = arith.divf %one, %sum : f32"""
    return multiply(x, generic(body, 1 / (1 + np.exp(-x.array)), x))


def gelu(x):
    body = """%half = arith.constant 0.5 : f32
        %root = arith.constant 0.70710678 : f32
        %scaled = arith.mulf %a, %root : f32
        %erf = math.erf %scaled : f32
        %share = math.fma %erf, %half, %half : f32
        %r = arith.mulf %a, %share : f32"""
    erf = np.vectorize(math.erf)(x.array / math.sqrt(2)).astype(np.float32)
    return generic(body, x.array * (1 + erf) / 2, x)


def relu(x):
    body = f"""%zero = arith.constant 0.0 : {x.element}
        %above = arith.cmpf ugt, %a, %zero : {x.element}
        %r = arith.select %above, %a, %zero : {x.element}"""
    return generic(body, np.maximum(x.array, 0).astype(x.array.dtype), x)


# Several tiles, the last of which is partial in both directions.
y = add(product(130, 200, 256, BLOCKS), convert(noise(200, element="bf16"), "f32"))
y = convert(silu(y), "bf16")
expect("bias, SiLU and residual", add(y, noise(130, 200, element="bf16", dynamic=[0])))

y = product(42, 64, 64).split(0, 2, -1)
y = add(gelu(add(y, noise(2, 1, 64))), noise(2, 21, 64, dynamic=[1]))
expect("a batch, with a bias for each of its entries", convert(y, "f16"))

y = product(5, 48, 64, result="bf16", dynamic="").split(1, 3, 16)
y = multiply(relu(y), noise(3, 1, element="bf16"))
expect("heads, with a factor for each", y.join(0), bound=8e-3)

y = add(product(19, 33, 40, dynamic="mnk"), noise(33, dynamic=[0]))
y = add(y, noise(33, 19, dynamic=[0, 1]).transpose(1, 0))
expect("odd and dynamic sizes, and a transposed residual", y)

y = apply("arith.divf", np.divide, product(7, 32, 128, BLOCKS, dynamic=""), noise())
y = add(y, noise(7, 100).slice(1, 3, 67, 2))
body = """%row = linalg.index 0 : index
    %column = linalg.index 1 : index
    %seen = arith.cmpi ule, %column, %row : index
    %zero = arith.constant 0.0 : f32
    %r = arith.select %seen, %a, %zero : f32"""
expect("a divisor, a strided slice and a mask", generic(body, np.tril(y.array), y))

a, b = (matmuls.make_side(random, (rows, 64), "bf16") for rows in (9, 64))
x, w = Tensor.argument(batch, a[0], [0]), batch.argument(b[0])
op = f"sluice.scaled_matmul {x.value}, {w} : ({x.value.type}, {w.type}) ->"
y = x.derive(op, oracles.scaled_matmul(*a, *b).astype(x.array.dtype), [0])
products += 1
expect("a residual that is also an operand", add(y, x))

expect("no rows", relu(product(0, 32, 64)))

gate, up = product(3, 32, 64), product(3, 32, 64)
expect("a gated activation", multiply(silu(gate), relu(up)))


def function(name, compute, x):
    """Each element alone must be right. The product is zero."""
    global products
    products += 1
    sides = [(np.zeros((rows, 32), DTYPES["bf16"]), None, None) for rows in (1, x.size)]
    zero = Tensor(batch, matmuls.multiply(batch, *sides, "f32", ""), 0 * x[None])
    y = compute(add(zero, Tensor.argument(batch, x)))

    def check(actual):
        np.testing.assert_allclose(actual, y.array, rtol=2**-18, atol=1e-37)

    batch.expect(name, y.value, check)


samples = np.concatenate([np.geomspace(1e-6, 12, 250), np.linspace(0.2, 0.3, 5)])
samples = np.concatenate([samples, -samples, [0, np.nan]]).astype(np.float32)
for op, oracle in (("exp", np.exp), ("tanh", np.tanh), ("erf", np.vectorize(math.erf))):
    function(op, functools.partial(apply, f"math.{op}", oracle), samples)

# The chips' reciprocals flush subnormal numbers, which a division must not.
body = "%one = arith.constant 1.0 : f32\n%r = arith.divf %one, %a : f32"
extremes = np.array([5e-39, -1e-38, 1e-30, 3, 1e37, -3e38], np.float32)
function("1 / x", lambda x: generic(body, 1 / x.array, x), extremes)
quotient = functools.partial(apply, "arith.divf", np.divide)
for divisor in np.array([1e-43, -3e38], np.float32):
    by = Tensor.argument(batch, np.asarray(divisor))
    function(
        "x / s", lambda x, by=by: quotient(x, by), divisor * np.float32([1, -0.5, 0])
    )

if TARGET not in ("cpu", "decomposed"):
    assert count_launches(batch, TARGET) == products

# These have no tile kernel, or cannot be fused.
y = product(9, 20, 24, (("f32",), ("f32",)))
expect("a plain kernel", relu(add(y, noise(20))))
y = product(3, 32, 64)
expect("a product with another user", y)
expect("its other user", relu(y))

# Starting from printed fusions also checks that they parse and decompose.
batch.run(TARGET, FLAGS, passes=["--sluice-optimize"])
