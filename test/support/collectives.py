"""Collectives as upstream's `shard` ops, and what they mean in NumPy."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from support.harness import DTYPES, Array, run_ranks, tensor_type

REDUCTIONS = {
    "sum": np.add,
    "average": np.add,
    "product": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
}


def find_group(grid: Sequence[int], axes: Sequence[int], rank: int) -> list[int]:
    ranks = np.arange(math.prod(grid)).reshape(grid)
    others = [axis for axis in range(len(grid)) if axis not in axes]
    groups = ranks.transpose(*others, *axes).reshape(
        -1, math.prod(grid[axis] for axis in axes)
    )
    return next(list(group) for group in groups.tolist() if rank in group)


def reduce(reduction: str, parts: Sequence[Array]) -> Array:
    """In the members' order. Floats of 16 bits are reduced in 32."""
    dtype = parts[0].dtype
    is_integer = dtype.kind == "i"
    wide = dtype if is_integer or dtype.itemsize > 2 else np.dtype(np.float32)
    with np.errstate(over="ignore"):
        total = functools.reduce(
            REDUCTIONS[reduction], (part.astype(wide) for part in parts)
        )
    if reduction == "average" and is_integer:
        total = total // len(parts) + ((total < 0) & (total % len(parts) != 0))
    elif reduction == "average":
        total = total / wide.type(len(parts))
    return np.asarray(total).astype(dtype)


@dataclass
class Case:
    """One collective, on an input of this shape."""

    op: str
    shape: Sequence[int]
    element: str = "f32"
    axis: int = 0
    reduction: str = "sum"
    grid_axes: Sequence[int] = (0,)
    dynamic: Sequence[int] = ()

    def make_input(self, random: np.random.Generator) -> Array:
        """For a gather, any bits: zeros and all ones are no flags."""
        dtype = DTYPES[self.element]
        if self.element == "i1":
            return np.asarray(random.integers(0, 2, self.shape), dtype)
        if self.op != "all_gather" and dtype.kind != "i":
            return np.asarray(random.standard_normal(self.shape), dtype)
        count = math.prod(self.shape) * dtype.itemsize
        data = random.integers(0, 256, count, np.uint8)
        data[: count // 8], data[count // 8 : count // 4] = 0, 255
        return data.view(dtype).reshape(self.shape)

    def expect(self, grid: Sequence[int], inputs: Sequence[Array], rank: int) -> Array:
        group = find_group(grid, self.grid_axes, rank)
        parts = [inputs[member] for member in group]
        if self.op == "all_gather":
            return np.concatenate(parts, self.axis)
        total = reduce(self.reduction, parts)
        if self.op == "all_reduce":
            return total
        return np.split(total, len(group), self.axis)[group.index(rank)]

    def spell(self, operand: str, source: str, result: str) -> str:
        clauses = "" if self.op == "all_gather" else f"reduction = {self.reduction}"
        if self.op != "all_reduce":
            name = "gather" if self.op == "all_gather" else "scatter"
            clauses += f" {name}_axis = {self.axis}"
        return (
            f"shard.{self.op} {operand} on @grid grid_axes = {list(self.grid_axes)} "
            f"{clauses} : {source} -> {result}"
        )


def spell_program(
    grid: Sequence[int], cases: Sequence[Case], name: str = "main"
) -> str:
    """A function with an argument and a result for each case. It needs `@grid`."""
    arguments, lines, types = [], [], []
    for i, case in enumerate(cases):
        given = np.zeros(case.shape, DTYPES[case.element])
        result = case.expect(grid, [given] * math.prod(grid), 0)
        source = tensor_type(given, case.dynamic)
        types.append(tensor_type(result, case.dynamic))
        arguments.append(f"%x{i}: {source}")
        lines.append(f"%y{i} = {case.spell(f'%x{i}', source, types[-1])}")
    results = ", ".join(f"%y{i}" for i in range(len(cases)))
    body = "\n  ".join([*lines, f"return {results} : {', '.join(types)}"])
    signature = f"({', '.join(arguments)}) -> ({', '.join(types)})"
    return f"func.func @{name}{signature} {{\n  {body}\n}}\n"


def spell_grid(grid: Sequence[int]) -> str:
    return f"shard.grid @grid(shape = {'x'.join(map(str, grid))})\n"


def assert_same_bits(actual: Array, expected: Array, what: object) -> None:
    assert tensor_type(actual) == tensor_type(expected), what
    assert actual.tobytes() == expected.tobytes(), (what, actual, expected)


def check_cases(
    grid: Sequence[int], cases: Sequence[Case], target: str, flags: Sequence[str] = ()
) -> None:
    """Runs them in one function, with a process for each rank."""
    random, ranks = np.random.default_rng(0), range(math.prod(grid))
    inputs = [[case.make_input(random) for case in cases] for _ in ranks]
    source = spell_grid(grid) + spell_program(grid, cases)
    for rank, done in enumerate(run_ranks(source, inputs, target, flags)):
        assert "warning" not in done.stderr, done.stderr
        for i, (case, result) in enumerate(zip(cases, done.results, strict=True)):
            expected = case.expect(grid, [own[i] for own in inputs], rank)
            assert_same_bits(result, expected, f"rank {rank}, {case}")
    print(f"{len(cases)} collectives are right on {list(grid)}", flush=True)
