# RUN: %python %s
"""Products and quantisations behind seeded random chains of views.

NumPy applies the same chain. Whether a case is raised or declined, its result
must be NumPy's; and enough cases must be raised for that to mean something.
"""

import math
import sys

import numpy as np
from support.harness import (
    DTYPES,
    Batch,
    assert_close,
    assert_identical,
    opt,
    tensor_type,
)

FP8, F32 = DTYPES["f8E4M3FN"], DTYPES["f32"]
CASES = 40
rng = np.random.default_rng(int(sys.argv[1]) if len(sys.argv) > 1 else 0)


class Program(Batch):
    """Each method takes and gives pairs of an SSA value and its contents."""

    def define(self, op, array):
        return self.add(op, tensor_type(array))[0], array

    def empty(self, array):
        return self.define(f"tensor.empty() : {tensor_type(array)}", array)[0]

    def input(self, shape, dtype):
        array = rng.normal(size=shape).astype(dtype)
        return self.argument(array), array

    def reshape(self, operand, shape):
        value, array = operand[0], operand[1].reshape(shape)
        rank = f"tensor<{len(shape)}xi64>"
        (sizes,) = self.add(f"arith.constant dense<{list(shape)}> : {rank}", rank)
        types = f"({value.type}, {rank}) -> {tensor_type(array)}"
        return self.define(f"tensor.reshape {value}({sizes}) : {types}", array)

    def structured(self, op, operand, array, clause):
        value, init = operand[0], self.empty(array)
        operands = f"ins({value} : {value.type}) outs({init} : {init.type})"
        return self.define(f"linalg.{op} {operands} {clause}", array)

    def transpose(self, operand, order):
        array = operand[1].transpose(order)
        return self.structured("transpose", operand, array, f"permutation = {order}")

    def broadcast(self, operand, dim, size):
        array = np.expand_dims(operand[1], dim).repeat(size, dim)
        return self.structured("broadcast", operand, array, f"dimensions = [{dim}]")

    def slice(self, operand, offsets, shape, strides):
        value, array = operand
        ranges = zip(offsets, shape, strides, strict=True)
        array = array[tuple(slice(o, o + n * s, s) for o, n, s in ranges)]
        box = f"{offsets} {list(shape)} {strides}"
        types = f"{value.type} to {tensor_type(array)}"
        return self.define(f"tensor.extract_slice {value}{box} : {types}", array)

    def cast(self, op, operand, dtype):
        value, array = operand[0], operand[1].astype(dtype)
        return self.define(
            f"{op} {value} : {value.type} to {tensor_type(array)}", array
        )

    def binary(self, op, function, lhs, rhs):
        text = f"{op} {lhs[0]}, {rhs[0]} : {lhs[0].type}"
        return self.define(text, function(lhs[1], rhs[1]))

    def constant(self, shape, number):
        array = np.full(shape, number, F32)
        text = f"arith.constant dense<{number:.1f}> : {tensor_type(array)}"
        return self.define(text, array)

    def view(self, shape, make_source, depth):
        """A tensor of `shape`, made by `depth` random views of some source."""
        if depth == 0:
            return make_source(shape)
        kind = rng.choice(["reshape", "reshape", "transpose", "slice"])
        if kind == "reshape":
            source = self.view(random_shape(math.prod(shape)), make_source, depth - 1)
            return self.reshape(source, shape)
        if kind == "transpose":
            order = rng.permutation(len(shape)).tolist()
            source_shape = [shape[order.index(dim)] for dim in range(len(shape))]
            return self.transpose(
                self.view(source_shape, make_source, depth - 1), order
            )
        offsets = rng.choice([0, 0, 0, 1, 2, 4], len(shape)).tolist()
        strides = rng.choice([1, 1, 1, 2], len(shape)).tolist()
        ranges = zip(offsets, shape, strides, strict=True)
        larger = [o + n * s + int(rng.choice([0, 0, 2])) for o, n, s in ranges]
        source = self.view(larger, make_source, depth - 1)
        return self.slice(source, offsets, shape, strides)

    def dequantized(self, shape):
        """Values times scales that are shared along a random part of an axis."""
        values = self.view(shape, lambda s: self.input(s, FP8), rng.integers(2))
        fine = [size for n in shape for size in random_shape(n, 2)]
        dim = int(rng.integers(len(fine)))
        coarse = fine[:dim] + fine[dim + 1 :]
        scales = self.view(coarse, lambda s: self.input(s, F32), rng.integers(2))
        scales = self.reshape(self.broadcast(scales, dim, fine[dim]), shape)
        wide = self.cast("arith.extf", values, F32)
        return self.binary("arith.mulf", np.multiply, wide, scales)

    def add_product(self, name):
        m, n, k = (int(size) for size in rng.choice([1, 4, 6, 8, 12], 3))
        a, lhs = self.view([m, k], self.dequantized, rng.integers(3))
        b, rhs = self.view([k, n], self.dequantized, rng.integers(3))
        zero, _ = self.constant([m, n], 0)
        operands = f"ins({a}, {b} : {a.type}, {b.type}) outs({zero} : {zero.type})"
        (c,) = self.add(f"linalg.matmul {operands} -> {zero.type}", zero.type)
        expected = lhs.astype(np.float64) @ rhs.astype(np.float64)
        self.expect(name, c, lambda actual: assert_close(actual, expected, 1e-4))

    def add_quantization(self, name):
        """The maximum runs over an axis of a view, which is not always a block."""
        x = self.view([8, 12], lambda s: self.input(s, F32), rng.integers(2))
        shape = random_shape(96, 3)
        order = rng.permutation(3).tolist() if rng.integers(2) else [0, 1, 2]
        grouped = self.transpose(self.reshape(x, shape), order)
        value, array = grouped
        dim = int(rng.integers(3))
        sizes, _ = self.define(f"math.absf {value} : {value.type}", array)
        amax = np.abs(array).max(dim)
        zero, _ = self.constant(amax.shape, 0)
        operands = f"ins({sizes} : {sizes.type}) outs({zero} : {zero.type})"
        reduce = f"linalg.reduce {{ arith.maximumf }} {operands} dimensions = [{dim}]"
        largest = self.constant(amax.shape, 448)
        scales = self.binary(
            "arith.divf", np.divide, self.define(reduce, amax), largest
        )
        full = self.broadcast(scales, dim, array.shape[dim])
        # Half of the cases undo the view wrongly, and so mix up the blocks.
        if rng.integers(2):
            full = self.transpose(full, np.argsort(order).tolist())
        quotient = self.binary("arith.divf", np.divide, x, self.reshape(full, [8, 12]))
        for value, array in (self.cast("arith.truncf", quotient, FP8), scales):
            self.expect(name, value, lambda got, a=array: assert_identical(got, a))


def random_shape(size, rank=None):
    shape = []
    for _ in range((rank or rng.integers(1, 4)) - 1):
        shape.append(int(rng.choice([n for n in range(1, size + 1) if size % n == 0])))
        size //= shape[-1]
    return [*shape, size]


for add, op in [
    (Program.add_product, "sluice.scaled_matmul"),
    (Program.add_quantization, "sluice.quantize"),
]:
    program = Program()
    for case in range(CASES):
        add(program, f"case {case}")
    raised = opt(program.source(), "--sluice-raise").count(op)
    print(f"{raised} of {CASES} became {op}")
    assert CASES // 8 <= raised < CASES
    program.run("cpu")
