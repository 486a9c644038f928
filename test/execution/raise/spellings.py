# RUN: %python %s %source/test/passes/Raise
"""Runs each function of the raising tests, raised, against NumPy."""

import re
import sys
from pathlib import Path

import numpy as np
from support.harness import DTYPES, assert_close, assert_identical, opt, run

TOKENS = 5
rng = np.random.default_rng(0)


def spread(scales, rows, cols, like):
    height, width = like.shape
    return scales.repeat(rows, 0).repeat(cols, 1)[:height, :width]


def blocks(values, scales, rows=16, cols=16):
    return values * spread(scales, rows, cols, values)


def weight_only(x, w, s):
    return x @ blocks(w, s).T


def untile(w):
    return w.transpose(0, 2, 1, 3).reshape(32, 64)


def split_k(a, sa, b, sb):
    return np.einsum("mgk,mg,ngk,ng->mn", a, sa, b, sb)


CONTRACTIONS = {
    "plain": lambda a, b: a @ b.T,
    "plain_f16": np.matmul,
    "matvec": np.matmul,
    "fused_body": lambda a, sa, b, sb: blocks(a, sa, 1) @ blocks(b, sb).T,
    "split_k": split_k,
    "multiply_then_reduce": lambda a, b: a @ b.T,
    "accumulator": lambda x, w, s, init: weight_only(x, w, s) + init,
    "bias_bf16": lambda a, b, bias: a @ b.T + bias,
    "batch": weight_only,
    "weights_first": lambda x, w, s: weight_only(x, w, s).T,
    "interleaved_result": lambda a, b: np.einsum("ijk,nk->inj", a, b),
    "rounded_result": lambda x, w, s: weight_only(x, w, s).reshape(2, 2, 32),
    "rounded_and_not": weight_only,
    "in_loop": lambda x, w, s: weight_only(weight_only(x, w, s), w, s),
}

OPERANDS = {
    "floordiv": weight_only,
    "transposed": lambda x, w, s: x @ blocks(w, s),
    "transposed_scales": lambda x, w, s: weight_only(x, w, s.T),
    "gathered_scales": lambda x, w, s: weight_only(x, w, s.reshape(2, 4)),
    "reshaped_rows": lambda a, s, w: (a * s[..., None]).reshape(4, 64) @ w.T,
    "sliced": lambda x, w, s: x @ blocks(w, s)[16:48].T,
    "tiled_layout": lambda x, w, s: weight_only(x, untile(w), s),
    "dynamic_row_blocks": lambda a, s, b: blocks(a, s, 2) @ b.T,
    "scaling_extf": lambda x, w, s: x @ blocks(w, s, 1, 32).T,
    "scaling_extf_on_tensors": lambda x, w, s: x @ (w * s[:, None]).T,
    "int8_over_bf16_scales": lambda x, w, s: weight_only(x, w, 1 / s),
    "several_scales": lambda x, w, s, rows, g: weight_only(x, w, s) * rows * g / 2,
    "outer_product": lambda x, w, rows, cols: weight_only(x, w, np.outer(rows, cols)),
    "constants": lambda s: np.full((2, 3), 128 * s[0, 0] + 64 * s[0, 1]),
    "wide_product": lambda g, u, w, s: weight_only(
        (g * u).astype(DTYPES["bf16"]), w, s
    ),
}


def quantize(x, largest=448, floor=0, exponent=None, axis=-1):
    """The quotients, before their cast, and the scales, computed in float32."""
    x = x.astype(np.float32)
    amax = np.maximum(np.abs(x).max(axis, keepdims=True), np.float32(floor))
    scales = amax / np.float32(largest)
    if exponent:
        scales = np.exp2(np.floor(np.log2(amax)) - exponent)
    return np.clip(x / scales, -largest, largest), scales.squeeze(axis)


def multiplier(x):
    values, scales = quantize(x, 240)
    return values, 1 / scales


def flat(x):
    padded = np.pad(x, [(0, 0), (0, 32 - x.shape[1])])
    values, scales = quantize(padded.reshape(4, 2, 16))
    return values.reshape(4, 32)[:, : x.shape[1]], scales


QUANTIZE = {
    "bare": quantize,
    "floor_as_initial_value": lambda x: quantize(x, floor=2),
    "e5m2": lambda x: quantize(x, 57344),
    "multiplier": multiplier,
    "block_float": lambda x: quantize(x, 127, exponent=6),
    "scaling_truncf": lambda x: quantize(x, exponent=8),
    "negated_exponent": lambda x: quantize(x, exponent=8),
    "of_a_product": lambda g, u: quantize(g * u),
    "padded": flat,
    "floordiv": flat,
    "columns": lambda x: quantize(x, axis=0),
}


def random_argument(type):
    *sizes, element = type.removeprefix("tensor<").removesuffix(">").split("x")
    shape = [TOKENS if size == "?" else int(size) for size in sizes]
    if element == "f8E8M0FNU":
        return np.exp2(rng.integers(-4, 4, shape)).astype(DTYPES[element])
    deviation = 30 if element == "i8" else 1
    return np.asarray(rng.normal(0, deviation, shape)).astype(DTYPES[element])


def functions(file):
    """Each function's name, raised text and argument types."""
    text = (Path(sys.argv[1]) / file).read_text()
    aliases = "".join(re.findall(r"^#.*\n", text, re.M))
    pattern = r"^func.func @(\w+)\((.*?)\).*?^}"
    for match in re.finditer(pattern, text, re.M | re.S):
        raised = opt(aliases + match[0], "--sluice-raise")
        assert "sluice." in raised
        yield match[1], raised, re.findall(r": ([^,]+)", match[2])


def check_product(results, expected):
    for result in results:
        assert_close(result, expected, 1e-5 if result.dtype == np.float32 else 4e-3)


def check_quantize(results, expected):
    (values, scales), (quotients, expected_scales) = results, expected
    if values.dtype == np.int8:
        quotients = np.rint(quotients)
    assert_identical(values, quotients.astype(values.dtype))
    assert_close(scales, expected_scales, 1e-7)


for file, oracles, check in [
    ("contractions.mlir", CONTRACTIONS, check_product),
    ("operands.mlir", OPERANDS, check_product),
    ("quantize.mlir", QUANTIZE, check_quantize),
]:
    for name, program, types in functions(file):
        print(file, name, flush=True)
        arguments = [random_argument(type) for type in types]
        oracle = oracles.pop(name)
        expected = oracle(*(argument.astype(np.float64) for argument in arguments))
        check(run(program, arguments).results, expected)
        if name == "reshaped_rows":
            ones, _, weights = (np.ones_like(argument) for argument in arguments)
            scales = np.array([[1, 2], [4, 8]], np.float32)
            (result,) = run(program, [ones, scales, weights]).results
            assert (result.T == [64, 128, 256, 512]).all(), result
    assert not oracles, f"no such functions: {list(oracles)}"
