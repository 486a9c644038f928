"""Random operands for sluice.scaled_matmul, and the op as part of a `Batch`."""

from collections.abc import Sequence

import numpy as np

from support import oracles
from support.harness import DTYPES, Array, Batch, Value, tensor_type

# The values, their scales and the scales' block.
Side = tuple[Array, Array | None, Sequence[int] | None]


def make_side(
    random: np.random.Generator,
    shape: tuple[int, int],
    element: str,
    block: Sequence[int] | None = None,
    scale: str = "f32",
) -> Side:
    spread = 30 if element == "i8" else 1
    values = np.clip(random.normal(0, spread, shape), -127, 127).astype(DTYPES[element])
    if block is None:
        return values, None, None
    scales = 2 ** random.uniform(-3, 1, oracles.scale_shape(shape, block)) / spread
    return values, scales.astype(np.float32).astype(DTYPES[scale]), block


def multiply(
    batch: Batch,
    lhs: Side,
    rhs: Side,
    result: str,
    dynamic: str,
    tile: Sequence[int] = (),
) -> Value:
    """`dynamic` names the sizes that the compiler does not see: "mk", say."""
    sides, types = [], []
    for (values, scales, block), names in zip((lhs, rhs), ("mk", "nk"), strict=True):
        dims = [dim for dim, name in enumerate(names) if name in dynamic]
        operands = [batch.argument(values, dims)]
        sides.append(f"{operands[0]}")
        if scales is not None and block is not None:
            operands.append(batch.argument(scales, dims))
            sides[-1] += f" scale({operands[1]}) block {list(block)}"
        types += [operand.type for operand in operands]
    product = np.empty((len(lhs[0]), len(rhs[0])), DTYPES[result])
    type = tensor_type(product, [i for i, name in enumerate("mn") if name in dynamic])
    op = f"sluice.scaled_matmul {', '.join(sides)}"
    if tile:
        op += f" {{tile = array<i64: {', '.join(map(str, tile))}>}}"
    return batch.add(f"{op} : ({', '.join(types)}) -> {type}", type)[0]
