"""What the sluice ops compute, in NumPy. Shares no code with the compiler."""

import itertools
import math
from collections.abc import Sequence

import ml_dtypes
import numpy as np

from support.harness import DTYPES, Array


def scale_shape(shape: Sequence[int], block: Sequence[int]) -> tuple[int, ...]:
    return tuple(
        1 if size == -1 else -(-dim // size)
        for dim, size in zip(shape, block, strict=True)
    )


def dequantize(
    values: Array, scales: Array | None = None, block: Sequence[int] = ()
) -> Array:
    """Each element times its block's scale, in float64."""
    wide = values.astype(np.float64)
    if scales is None:
        return wide
    indices = [
        np.zeros(dim, int) if size == -1 else np.arange(dim) // size
        for dim, size in zip(values.shape, block, strict=True)
    ]
    return np.asarray(wide * scales.astype(np.float64)[np.ix_(*indices)])


def scaled_matmul(
    a: Array,
    a_scales: Array | None,
    a_block: Sequence[int],
    b: Array,
    b_scales: Array | None,
    b_block: Sequence[int],
) -> Array:
    """The product in float64, not rounded."""
    lhs, rhs = dequantize(a, a_scales, a_block), dequantize(b, b_scales, b_block)
    return np.asarray(lhs @ rhs.T)


def _scale(amax: float, largest: float, scale_type: str) -> float:
    if not math.isfinite(amax):
        return math.nan
    if scale_type == "f32" or amax == 0:
        return max(amax / largest, 2.0**-126)
    return 2.0 ** max(math.frexp(amax)[1] - math.frexp(largest)[1], -126)


def quantize(
    x: Array,
    block: Sequence[int],
    value_type: str = "f8E4M3FN",
    scale_type: str = "f32",
    min_amax: float = 0.0,
) -> tuple[Array, Array]:
    """The values and the scales, exact to the bit."""
    dtype = DTYPES[value_type]
    largest = 127.0 if value_type == "i8" else float(ml_dtypes.finfo(dtype).max)
    wide = x.astype(np.float32)
    scales = np.empty(scale_shape(x.shape, block), np.float32)
    for index in itertools.product(*map(range, scales.shape)):
        part = tuple(
            slice(None) if size == -1 else slice(i * size, (i + 1) * size)
            for i, size in zip(index, block, strict=True)
        )
        amax = float(np.max(np.abs(wide[part]), initial=np.float32(min_amax)))
        scales[index] = _scale(amax, largest, scale_type)

    divisors = dequantize(np.ones(x.shape), scales, block).astype(np.float32)
    with np.errstate(invalid="ignore"):
        values = np.clip(wide / divisors, -largest, largest)
    if value_type == "i8":
        values = np.rint(np.nan_to_num(values))
    return np.asarray(values).astype(dtype), scales.astype(DTYPES[scale_type])
