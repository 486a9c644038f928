"""Lists, gathers, scatters, reductions and each form of product, written by hand.

All numbers are small integers, so every result is exact.
"""

import sys

import numpy as np
from support.harness import DTYPES, Batch, assert_identical, tensor_type

TARGET = sys.argv[1]
LANES = 64 if "gfx9" in TARGET else 32
# One instruction's result, and its columns.
if "gfx" in TARGET:
    RUN = 256 // LANES
    CELL = f"{RUN} by [0, 1]", f"16 by [1, 0], {LANES // 16} by [0, {RUN}]", 16
else:
    CELL = "2 by [0, 1], 2 by [8, 0]", "4 by [0, 2], 8 by [1, 0]", 8
LAYOUT = f"""#sluice_tile.layout<registers = [{CELL[0]}, {64 // CELL[2]} by [0, {CELL[2]}]],
    lanes = [{CELL[1]}], warps = [4 by [16, 0]]>"""

random = np.random.default_rng(0)
batch, kernels = Batch(), []


def integers(shape, element, low=-4, high=5):
    return random.integers(low, high, shape).astype(DTYPES[element])


def memref(array):
    return tensor_type(array).replace("tensor", "memref")


def check(name, inputs, expected, body):
    """`body` has %NAME of type !NAME for each input, and for %out, which holds 99."""
    arrays = inputs | {"out": np.full_like(expected, 99)}
    for key, array in arrays.items():
        body = body.replace(f"!{key} ", f"{memref(array)} ")
    *ins, out = (f"%{key}: {memref(array)}" for key, array in arrays.items())
    kernels.append(f"""
    sluice_tile.kernel @{name} ins({", ".join(ins)}) outs({out}) warps(4)
        layouts [{LAYOUT}] {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %all = vector.step : vector<64xindex>
      {body}
    }}""")
    *values, start = (batch.argument(array) for array in arrays.values())
    (one,) = batch.add("arith.constant 1 : index", "index")
    (result,) = batch.add(
        f"""sluice_tile.launch @{name} workgroups({one})
        ins({", ".join(map(str, values))} : {", ".join(x.type for x in values)})
        outs({start} : {start.type}) -> {start.type}""",
        start.type,
    )
    batch.expect(name, result, lambda actual: assert_identical(actual, expected))


def load_list(name, array):
    length, element = len(array), tensor_type(array).split("x")[-1][:-1]
    return f"""
    %{name}_at = vector.step : vector<{length}xindex>
    %{name}_on = arith.constant dense<true> : vector<{length}xi1>
    %{name}_no = arith.constant dense<0> : vector<{length}x{element}>
    %{name}_list = vector.gather %{name}[%c0] [%{name}_at], %{name}_on, %{name}_no
      : !{name} , vector<{length}xindex>, vector<{length}xi1>,
        vector<{length}x{element}> into vector<{length}x{element}>
    """


def write(value, columns, element):
    return f"""sluice_tile.scatter {value} into %out[%all : vector<64xindex>, :]
      : vector<64x{columns}x{element}>, !out """


def check_counts():
    """Flags are counted by a ballot if each lane has at most one."""
    for length in 1, 20, LANES, 75:
        x, of = integers(length, "i32"), f"vector<{length}x"
        x[-1] = -1
        check(
            f"count{length}",
            {"x": x},
            np.full((64, 1), (x < 0).sum() + 5, np.int32),
            load_list("x", x)
            + f"""
            %below = arith.cmpi slt, %x_list, %x_no : {of}i32>
            %flags = arith.extui %below : {of}i1> to {of}i32>
            %five = arith.constant 5 : i32
            %count = vector.reduction <add>, %flags, %five : {of}i32> into i32
            %column = vector.broadcast %count : i32 to vector<64x1xi32>
            """
            + write("%column", 1, "i32"),
        )


def check_lists():
    """Lengths that leave lanes over, and numbers that need all 64 bits."""
    x, y = (integers(n, "i64", -(2**40), 2**40) for n in (64, 75))
    scalar = y.sum() + y.min() + y[70] + y[x[3] % 64] + (y == y[66]).any()
    check(
        "lists",
        {"x": x, "y": y},
        (np.cumsum(x) + scalar)[:, None],
        load_list("x", x)
        + load_list("y", y)
        + """
        %sum = vector.reduction <add>, %y_list : vector<75xi64> into i64
        %min = vector.reduction <minsi>, %y_list : vector<75xi64> into i64
        %late = vector.extract %y_list[70] : i64 from vector<75xi64>
        %third = vector.extract %x_list[3] : i64 from vector<64xi64>
        %c63 = arith.constant 63 : i64
        %bits = arith.andi %third, %c63 : i64
        %place = arith.index_cast %bits : i64 to index
        %chosen = vector.extract %y_list[%place] : i64 from vector<75xi64>
        %sought = vector.extract %y_list[66] : i64 from vector<75xi64>
        %single = vector.broadcast %sought : i64 to vector<1xi64>
        %soughts = vector.broadcast %single : vector<1xi64> to vector<75xi64>
        %equal = arith.cmpi eq, %y_list, %soughts : vector<75xi64>
        %any = vector.reduction <or>, %equal : vector<75xi1> into i1
        %found = arith.extui %any : i1 to i64
        %s0 = arith.addi %sum, %min : i64
        %s1 = arith.addi %s0, %late : i64
        %s2 = arith.addi %s1, %chosen : i64
        %s3 = arith.addi %s2, %found : i64
        %scalars = vector.broadcast %s3 : i64 to vector<64xi64>
        %sums = sluice_tile.prefix_sum %x_list : vector<64xi64>
        %both = arith.addi %sums, %scalars : vector<64xi64>
        %column = vector.shape_cast %both : vector<64xi64> to vector<64x1xi64>
        """
        + write("%column", 1, "i64"),
    )


def check_rows(name, element, shape, indices, pick):
    """Gathers rows, takes each one's maximum off, and scatters them elsewhere."""
    source = integers(shape, element)
    rows, places = integers(64, "i32", -2, 12), random.permutation(64) - 3
    tile = np.zeros((64, 64), source.dtype)
    for row, index in zip(tile, rows, strict=True):
        if 0 <= index < 10:
            row[: pick(source, index).size] = pick(source, index).ravel()
    tile -= tile.max(1, keepdims=True)
    expected = np.full((58, 40), 99, source.dtype)
    kept = (places >= 0) & (places < 58)
    expected[places[kept], 1:] = tile[kept, :39]
    vector, pending = f"vector<64x64x{element}>", f"<64x64x{element}>"
    check(
        name,
        {"source": source, "rows": rows, "places": places},
        expected,
        load_list("rows", rows)
        + load_list("places", places)
        + f"""
        %p = sluice_tile.copy %source[{indices.format("%rows_list : vector<64xi32>")}]
          : !source -> !sluice_tile.pending{pending}
        %t = sluice_tile.wait %p : !sluice_tile.pending{pending}
        %v = sluice_tile.read %t : !sluice_tile.shared{pending}
        %max = sluice_tile.reduce <maxsi> %v : {vector} -> vector<64x1x{element}>
        %maxes = vector.broadcast %max : vector<64x1x{element}> to {vector}
        %less = arith.subi %v, %maxes : {vector}
        sluice_tile.scatter %less into %out[%places_list : vector<64xi64>, :] from %c1
          : {vector}, !out """,
    )


def check_product(name, lhs, rhs, in_registers, run=0, block=0, depths=None):
    a, b = integers((64, 64), lhs), integers((64, 64), rhs)
    factors, clauses = b.astype(np.float32), f"depth_major {run}" if run else ""
    if depths:
        is_outside = (np.arange(64) < depths[0]) | (np.arange(64) >= depths[1])
        factors[:, is_outside], b[:, is_outside] = 0, np.nan
    if run:
        b = b.reshape(64, -1, run).transpose(1, 0, 2).reshape(-1, 64 * run)
    inputs = {"a": a, "b": b}
    if block:
        inputs["s"] = 2 ** integers((64, -(-64 // block)), "f32", -1, 3)
        each = inputs["s"].repeat(block, 1)[:, :64]
        factors *= each.T if run else each

    body, shared = "", {}
    for key, array in inputs.items():
        tile = tensor_type(array).removeprefix("tensor")
        shared[key] = f"!sluice_tile.shared{tile}"
        body += f"""
        %r{key} = vector.step : vector<{len(array)}xindex>
        %p{key} = sluice_tile.copy %{key}[%r{key} : vector<{len(array)}xindex>, :]
          : !{key} -> !sluice_tile.pending{tile}
        %t{key} = sluice_tile.wait %p{key} : !sluice_tile.pending{tile}"""
    left = "%ta", shared["a"]
    if in_registers:
        body += f"\n%va = sluice_tile.read %ta : {shared['a']}"
        left = "%va", f"vector<64x64x{lhs}>"
    if block:
        clauses += f" scale(%ts : {shared['s']}) block {block}"
    if depths:
        body += f"\n%first = arith.constant {depths[0]} : i32"
        body += f"\n%end = arith.constant {depths[1]} : i32"
        clauses += " depths(%first, %end)"
    body += f"""
    %c = sluice_tile.mma {left[0]}, %tb {clauses}
      : {left[1]}, {shared["b"]} -> vector<64x64xf32>
    """
    expected = a.astype(np.float32) @ factors.T + np.float32(0)
    check(name, inputs, expected, body + write("%c", 64, "f32"))


E4M3 = "f8E4M3FN"
check_lists()
check_counts()
check_rows("rows", "i32", (10, 3, 48), "{}, %c1, :", lambda x, i: x[i, 1])
check_rows("pieces", "i16", (5, 10, 8), ":, {}, :", lambda x, i: x[:, i])
check_rows("elements", "i8", (37, 10), ":, {}", lambda x, i: x[:, i])
check_product("held", "f16", "f16", True)
check_product("transposed", "bf16", "bf16", False, run=1)
check_product("narrow", E4M3, E4M3, True, run=1)
check_product("runs", "bf16", "bf16", True, run=8, depths=(3, 43))
check_product("before", "f16", E4M3, False, depths=(-5, 1))
check_product("scaled", "bf16", "i8", False, block=24)
check_product("scaled_runs", "f16", E4M3, True, run=16, block=16, depths=(17, 99))

source = batch.source
batch.source = lambda: "\n".join([*kernels, source()])
batch.run(TARGET)
