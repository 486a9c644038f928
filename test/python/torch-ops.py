# RUN: %python %s cpu
# RUN: %if gpu %{ %python %s cuda %}
"""`torch.ops.sluice` against PyTorch's arithmetic, and against its rules for ops."""

import sys

import torch
from support.errors import raises

import sluice.torch

torch.set_default_device(sys.argv[1])
torch.manual_seed(0)
ops, FP8 = torch.ops.sluice, torch.float8_e4m3fn


def assert_close(actual, expected, bound):
    error = (actual.double() - expected).norm() / expected.double().norm()
    assert actual.shape == expected.shape and error < bound, error


def opcheck(op, *arguments, **options):
    # The check of the schema compares arguments, which PyTorch cannot do in FP8.
    has_fp8 = any(getattr(argument, "dtype", None) == FP8 for argument in arguments)
    tests = ["test_schema"] * (not has_fp8)
    tests += [
        "test_autograd_registration",
        "test_faketensor",
        "test_aot_dispatch_dynamic",
    ]
    torch.library.opcheck(op, arguments, options, test_utils=tests)


def dequantize(values, scales, rows):
    spread = scales.repeat_interleave(rows, 0).repeat_interleave(128, 1)
    return values.double() * spread[: len(values), : values.shape[1]]


def check_products():
    weight = torch.randn(160, 192) * torch.logspace(-1, 0, 192)
    b, b_scale = ops.quantize(weight, [128, 128])
    assert b.dtype == FP8 and b_scale.shape == (2, 2)
    assert_close(b_scale[1, 1], weight[128:, 128:].abs().max() / 448, 1e-6)
    assert_close(dequantize(b, b_scale, 128), weight, 4e-2)
    blocks = {"a_block": [1, 128], "b_block": [128, 128]}
    for tokens in 1, 37:
        # An argument that is not contiguous is copied.
        x = torch.randn(192, tokens).bfloat16().T
        a, a_scale = ops.quantize(x, [1, 128], min_amax=1e-4)
        expected = dequantize(a, a_scale, 1) @ dequantize(b, b_scale, 128).T
        assert_close(
            ops.scaled_matmul(a, b, a_scale, b_scale, **blocks), expected, 4e-3
        )

    opcheck(ops.quantize, x, [-1, 128], dtype=torch.int8)
    opcheck(ops.scaled_matmul, a, b, a_scale, b_scale, **blocks)
    opcheck(ops.scaled_matmul, x, weight.bfloat16(), dtype=torch.float32)
    with raises(ValueError, "'a_scale' and 'a_block' must be given together"):
        ops.scaled_matmul(a, b, a_scale)
    with raises(ValueError, "[0, 128] is no block"):
        ops.quantize(x, [0, 128])
    with raises(sluice.CompileError, "'sluice.scaled_matmul' op"):
        ops.scaled_matmul(x, x[:, :64])


def check_caches():
    heads, width, page, tokens = 2, 64, 16, 20
    caches = [torch.zeros(3, page, heads, width).bfloat16() for _ in "kv"]
    k, v, q = torch.randn(3, tokens, heads, width).bfloat16()
    table, starts = torch.tensor([[2, 0]]), torch.tensor([0, tokens])
    ops.cache_update(caches, [k, v], None, table, torch.arange(tokens), starts)
    for cache, rows in zip(caches, (k, v), strict=True):
        assert torch.equal(cache[[2, 0]].flatten(0, 1)[:tokens], rows)
        assert not cache[1].any() and cache._version == 1

    age = torch.arange(tokens)[:, None] - torch.arange(tokens)
    scores = 5 * torch.tanh(torch.einsum("ihd,jhd->hij", q.double(), k.double()) / 40)
    scores = scores.masked_fill((age < 0) | (age >= 7), -torch.inf)
    expected = torch.einsum("hij,jhd->ihd", scores.softmax(-1), v.double())
    arguments = q, *caches, table, starts, torch.tensor([tokens])
    options = {"scale": 1 / 8, "window": 7, "softcap": 5}
    assert_close(ops.paged_attention(*arguments, **options), expected, 1e-2)
    opcheck(ops.paged_attention, *arguments, **options)

    by_head = torch.zeros(3, heads, page, width).bfloat16()
    update = [by_head], [k[:2]], torch.tensor([17, -1])
    ops.cache_update(*update, layouts="hnd", unique=True)
    assert torch.equal(by_head[1, :, 1], k[0]) and by_head.any(-1).sum() == heads
    opcheck(ops.cache_update, [0 * by_head], *update[1:], layouts="hnd", unique=True)
    with raises(ValueError, "'caches' must be contiguous"):
        ops.cache_update(
            [caches[0].transpose(1, 2)], *update[1:], layouts="hnd", unique=True
        )
    with raises(ValueError, "is no list of names"):
        ops.cache_update(*update, layouts='hnd"]}')


check_products()
check_caches()
