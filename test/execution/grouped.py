# sluice.scaled_matmul with groups, against NumPy in float64.
#
# RUN: %python %s decomposed
# RUN: %python %s cpu

import sys

import numpy as np
from support import matmuls, oracles
from support.harness import DTYPES, Batch, assert_close, run, tensor_type

TARGET, E4M3 = sys.argv[1], "f8E4M3FN"
HAS_SWAPPED_TILES = TARGET.endswith("sm_90a") and not sys.argv[2:]
random, batch = np.random.default_rng(0), Batch()


def case(sizes, m, n, k, lhs=(E4M3, (1, 128)), rhs=(E4M3, (128, 128)), tile=""):
    a = matmuls.make_side(random, (m, k), *lhs)
    experts = [matmuls.make_side(random, (n, k), *rhs) for _ in sizes]
    expected, begin = np.zeros((m, n)), 0
    for size, expert in zip(sizes, experts, strict=True):
        end = min(begin + max(size, 0), m)
        expected[begin:end] = oracles.scaled_matmul(*a, *expert)[begin:end]
        # What no row needs must not matter.
        if begin == end and expert[1] is not None:
            expert[0][:], expert[1][:] = np.nan, np.nan
        begin = end
    if a[2] and a[2][0] == 1:
        a[0][begin:], a[1][begin:] = np.nan, np.nan

    values, scales, blocks = zip(*experts, strict=True)
    b = np.stack(values), blocks[0] and np.stack(scales), blocks[0]
    texts, operands = [], []
    for (values, scales, block), dynamic in (a, [0]), (b, []):
        operands.append(batch.argument(values, dynamic))
        texts.append(f"{operands[-1]}")
        if block:
            operands.append(batch.argument(scales, dynamic))
            texts[-1] += f" scale({operands[-1]}) block {list(block)}"
    operands.append(batch.argument(np.array(sizes, np.int64 if m % 2 else np.int32)))
    type = tensor_type(expected.astype(DTYPES["bf16"]), [0])
    (product,) = batch.add(
        f"sluice.scaled_matmul {', '.join(texts)} groups({operands[-1]})"
        + (f" {{tile = array<i64: {tile}>}}" if tile else "")
        + f" : ({', '.join(x.type for x in operands)}) -> {type}",
        type,
    )

    def check(actual):
        assert_close(actual, expected, 3e-3)
        assert not actual[begin:].any()

    batch.expect(f"{sizes} of {m} x {n} x {k}, {lhs} by {rhs}, {tile}", product, check)


# These share their kernels.
case([130, 0, 129, 1], 260, 136, 256)
case([0, 0, 0, 3], 3, 136, 256)
case([0, 0, 0, 0], 5, 136, 256)
case([2, 1, 0, 0], 0, 136, 256)
case([7, -5, 9, 0], 150, 136, 256)
case([20, 2**31 - 1, 2**31 - 1, 4], 70, 136, 256)
case([3, 2**63 - 1, -(2**63), 1], 9, 136, 256)

case([30, 41], 80, 48, 144, ("bf16",), ("bf16",), "64, 48, 64")
case([30, 41], 80, 40, 144, (E4M3, (1, -1)), (E4M3, (1, -1)), "64, 32, 128")
case([3, 0, 4], 8, 40, 144, (E4M3, (-1, -1)), (E4M3, (-1, -1)), "64, 32, 128")
case([3, 0, 4], 8, 21, 70, ("f32",), (E4M3, (7, 3)))
if HAS_SWAPPED_TILES:
    case([17, 0, 16, 3], 40, 200, 256, tile="16, 64, 256")
    case([140, 0, 128], 270, 272, 128, tile="128, 256, 128")
    case([140, 0, 30], 300, 136, 256, tile="64, 48, 128, 1, 2, 1")
    case([140, 0, 30], 300, 136, 256, tile="64, 48, 128, 1, 1, 2")

messages = batch.run(TARGET, sys.argv[2:])
assert messages.count("plain kernel") == (TARGET not in ("cpu", "decomposed")), messages

if TARGET == "cpu":
    types = "tensor<?x4xf32>", "tensor<?x2x4xf32>", "tensor<?xi32>"
    source = f"""
    func.func @main(%a: {types[0]}, %b: {types[1]}, %g: {types[2]}) -> tensor<?x2xf32> {{
      %c = sluice.scaled_matmul %a, %b groups(%g) : ({", ".join(types)}) -> tensor<?x2xf32>
      return %c : tensor<?x2xf32>
    }}"""
    a, b = np.ones((3, 4), np.float32), np.ones((2, 2, 4), np.float32)
    (c,) = run(source, [a, b, np.int32([1, 1])], flags=["--check"]).results
    assert c.tolist() == [[4, 4], [4, 4], [0, 0]]
    assert not run(source, [a, b[:0], np.int32([])]).results[0].any()
    done = run(source, [a, b, np.int32([3])], status=1)
    assert "expected one size for each matrix of rhs" in done.stderr
