# The instructions that every NVIDIA chip has, against NumPy. With "sm_90a" in
# place of the simulated chip, the same kernels run on a GPU.
#
# RUN: %python %s sim:sm_89

import sys

import numpy as np
from support.harness import DTYPES
from support.lanes import Kernel

TARGET = sys.argv[1]
random = np.random.default_rng(0)
lane = np.arange(32)


def shuffles():
    """Over the whole warp, and in segments of eight lanes."""
    cases = [
        ("idx", 5, 0x1F, np.full(32, 5)),
        ("idx", 13, 0x181F, lane // 8 * 8 + 5),
        ("bfly", 9, 0x1F, lane ^ 9),
        ("up", 3, 0, np.where(lane >= 3, lane - 3, -1)),
        ("up", 3, 0x1800, np.where(lane % 8 >= 3, lane - 3, -1)),
        ("down", 3, 0x1F, np.where(lane < 29, lane + 3, -1)),
        ("down", 3, 0x181F, np.where(lane % 8 < 5, lane + 3, -1)),
    ]
    pair, body, expected = "!llvm.struct<(i32, i1)>", "", []
    for i, (mode, b, c, source) in enumerate(cases):
        body += f"""
        %both{i} = nvvm.shfl.sync {mode} <i32 -1>, <i32 t>, <i32 {b}>, <i32 {c}>
            {{return_value_and_is_valid}} : i32 -> {pair}
        %value{i} = llvm.extractvalue %both{i}[0] : {pair}
        %valid{i} = llvm.extractvalue %both{i}[1] : {pair}
        %flag{i} = arith.extui %valid{i} : i1 to i32
        llvm.store %value{i}, <out {256 * i} + t * 4> : i32, !llvm.ptr<1>
        llvm.store %flag{i}, <out {256 * i + 128} + t * 4> : i32, !llvm.ptr<1>"""
        expected += [np.where(source < 0, lane, source), source >= 0]
    Kernel(body, result=f"{len(expected)}x32xi32").gives(TARGET, np.array(expected))


def half_warps():
    """Each half has a shuffle of its own, and then they meet at different ops."""
    branches = [
        f"""{{
        %x = nvvm.shfl.sync idx <i32 {mask}>, <i32 t>, <i32 {source}>, <i32 31>
            : i32 -> i32
        llvm.store %x, <shared t * 4> : i32, !llvm.ptr<3>
        nvvm.bar.warp.sync <i32 -1> : i32
        }}"""
        for mask, source in ((0xFFFF, 3), (-0x10000, 20))
    ]
    body = f"""
    scf.if <is t floordiv 16> {" else ".join(branches)}
    %y = llvm.load <shared 124 - t * 4> : !llvm.ptr<3> -> i32
    memref.store %y, %out[%t] : memref<32xi32>"""
    Kernel(body).gives(TARGET, np.repeat([20, 3], 16))


def votes():
    """Each half votes for itself, on what holds in no, some and all of its lanes."""
    body = "%half = arith.shli <i32 65535>, <i32 t floordiv 16 * 16> : i32"
    expected = []
    for ayes, holds in (("t - 20", lane == 20), ("t floordiv 16", lane < 16)):
        halves = holds.reshape(2, 16)
        for kind, outcome in (
            ("any", halves.any(1)),
            ("all", halves.all(1)),
            ("uni", halves.all(1) | ~halves.any(1)),
            ("ballot", (holds << lane).reshape(2, 16).sum(1)),
        ):
            i, type = len(expected), "i32" if kind == "ballot" else "i1"
            body += f"""
            %vote{i} = nvvm.vote.sync {kind} %half, <is {ayes}> -> {type}
            %wide{i} = arith.extui %vote{i} : {type} to i64
            llvm.store %wide{i}, <out {256 * i} + t * 8> : i64, !llvm.ptr<1>"""
            expected.append(np.repeat(outcome, 16))
    Kernel(body, result=f"{len(expected)}x32xi64").gives(TARGET, np.array(expected))


def permutations():
    """A nibble of 8 or more gives a byte's sign."""
    pools = random.integers(-128, 128, (32, 8), np.int8)
    nibbles = random.integers(0, 16, (32, 4))
    selectors = (nibbles << [0, 4, 8, 12]).sum(1).astype(np.int32)
    body = """
    %low = llvm.load <arg0 t * 8> : !llvm.ptr<1> -> i32
    %high = llvm.load <arg0 t * 8 + 4> : !llvm.ptr<1> -> i32
    %nibbles = memref.load %arg1[%t] : memref<32xi32>
    %x = nvvm.prmt <default> %nibbles, %low, %high : i32
    llvm.store %x, <out t * 4> : i32, !llvm.ptr<1>"""
    expected = np.take_along_axis(np.hstack([pools, pools >> 7]), nibbles, 1)
    Kernel(body, [pools, selectors], "32x4xi8").gives(TARGET, expected)


def approximations():
    """Subnormal results are flushed, and so are the reciprocal's operands."""
    x = np.float32([-np.inf, -140, 2.0**-130, 2.0**127, *random.uniform(-9, 9, 28)])
    body = """
    %x = memref.load %arg0[%t] : memref<32xf32>
    %y0 = llvm.call_intrinsic "llvm.nvvm.ex2.approx.ftz"(%x) : (f32) -> f32
    %y1 = nvvm.rcp.approx.ftz.f %x : f32
    %y2 = llvm.inline_asm "tanh.approx.f32 $0, $1;", "=f,f" %x : (f32) -> f32"""
    for i in range(3):
        body += f"\nllvm.store %y{i}, <out {128 * i} + t * 4> : f32, !llvm.ptr<1>"
    power, reciprocal, tanh = Kernel(body, [x], "3x32xf32").run(TARGET)
    np.testing.assert_allclose(power, [0, 0, 1, np.inf, *np.exp2(x[4:])], rtol=1e-6)
    np.testing.assert_allclose(
        reciprocal, [0, -1 / 140, np.inf, 0, *1 / x[4:]], rtol=1e-6
    )
    np.testing.assert_allclose(tanh, np.tanh(x), rtol=2**-10)


def copies(size):
    """Lane t copies t mod (size + 1) bytes. The last one's source ends with them."""
    data = random.integers(1, 100, 31 * size + 31 % (size + 1), np.int8)
    type = f"vector<{size}xi8>"
    body = f"""
    nvvm.cp.async.shared.global <shared t * {size}>, <arg0 t * {size}>, {size},
        cache = ca, <i32 t mod {size + 1}> : !llvm.ptr<3>, !llvm.ptr<1>, i32
    nvvm.cp.async.commit.group
    nvvm.cp.async.commit.group
    nvvm.cp.async.wait.group 1
    %x = llvm.load <shared t * {size}> : !llvm.ptr<3> -> {type}
    llvm.store %x, <out t * {size}> : {type}, !llvm.ptr<1>"""
    is_copied = np.arange(size) < (lane % (size + 1))[:, None]
    expected = np.where(is_copied, np.resize(data, (32, size)), 0)
    Kernel(body, [data], f"32x{size}xi8").gives(TARGET, expected)


def load_matrices(name, count, address, register, layout="row"):
    """Defines %name0, %name1, ... as values of the type `register`."""
    type = f"!llvm.struct<({', '.join(['i32'] * count)})>" if count > 1 else "i32"
    text = f"""
    %{name} = nvvm.ldmatrix <shared {address}> {{num = {count} : i32,
        layout = #nvvm.mma_layout<{layout}>, eltType = #nvvm.ld_st_matrix_elt_type<b16>,
        shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>}} : (!llvm.ptr<3>) -> {type}"""
    for i in range(count):
        word = f"%{name}"
        if count > 1:
            word = f"%{name}.{i}"
            text += f"\n{word} = llvm.extractvalue %{name}[{i}] : {type}"
        text += f"\n%{name}{i} = llvm.bitcast {word} : i32 to {register}"
    return text


def transposed_matrices(count):
    """Each lane ends up with the pair that it would have of the transposes."""
    matrices = random.integers(0, 9999, (4, 8, 8), np.int16)
    body = """
    %x = llvm.load <arg0 t * 16> invariant : !llvm.ptr<1> -> vector<4xi32>
    llvm.store %x, <shared t * 16> : vector<4xi32>, !llvm.ptr<3>
    nvvm.barrier0"""
    body += load_matrices("m", count, "t * 16", "i32", "col")
    for i in range(count):
        body += f"\nllvm.store %m{i}, <out {128 * i} + t * 4> : i32, !llvm.ptr<1>"
    expected = matrices[:count].transpose(0, 2, 1)
    Kernel(body, [matrices], f"{count}x8x8xi16").gives(TARGET, expected)


def product(lhs, rhs):
    """c + a b^T, with the operands loaded as CUDA programs do it."""
    names = {"i8": "s8", "f8E4M3FN": "e4m3", "f8E5M2": "e5m2"}
    sum, depth = "i32" if lhs == "i8" else "f32", 32 // DTYPES[lhs].itemsize
    limit = 128 if lhs == "i8" else 5
    a = random.integers(-limit, limit, (16, depth)).astype(DTYPES[lhs])
    b = random.integers(-limit, limit, (8, depth)).astype(DTYPES[rhs])
    c = random.integers(-99, 99, (16, 8)).astype(DTYPES[sum])
    register = "vector<2xf16>" if lhs == "f16" else "i32"
    sums = f"!llvm.struct<({sum}, {sum}, {sum}, {sum})>"
    places = [f"t * 8 + {i // 2 * 256 + i % 2 * 4}" for i in range(4)]

    body = """
    %x = llvm.load <arg0 t * 16> : !llvm.ptr<1> -> vector<4xi32>
    llvm.store %x, <shared t * 16> : vector<4xi32>, !llvm.ptr<3>
    %y = llvm.load <arg1 t * 8> : !llvm.ptr<1> -> i64
    llvm.store %y, <shared 512 + t * 8> : i64, !llvm.ptr<3>
    nvvm.barrier0"""
    body += load_matrices("a", 4, "t mod 16 * 32 + t floordiv 16 * 16", register)
    if lhs == rhs:
        body += load_matrices(
            "b", 2, "512 + t mod 8 * 32 + t floordiv 8 * 16", register
        )
    else:
        body += load_matrices("low", 1, "512 + t * 32", register)
        body += load_matrices("high", 1, "528 + t * 32", register)
    for i, place in enumerate(places):
        body += f"\n%c{i} = llvm.load <arg2 {place}> : !llvm.ptr<1> -> {sum}"
    operands = ["%a0, %a1, %a2, %a3", "%b0, %b1", "%c0, %c1, %c2, %c3"]
    if lhs.startswith("f8"):
        if lhs != rhs:
            operands[1] = "%low0, %high0"
        body += f"""
        %d = llvm.call_intrinsic
            "llvm.nvvm.mma.m16n8k32.row.col.f32.{names[lhs]}.{names[rhs]}.f32"
            ({", ".join(operands)}) : ({"i32, " * 6}f32, f32, f32, f32) -> {sums}"""
    else:
        wraps = "intOverflowBehavior = #nvvm.mma_int_overflow<wrapped>," * (lhs == "i8")
        body += f"""
        %d = nvvm.mma.sync A[{operands[0]}] B[{operands[1]}] C[{operands[2]}]
            {{layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>, {wraps}
            multiplicandAPtxType = #nvvm.mma_type<{names.get(lhs, lhs)}>,
            multiplicandBPtxType = #nvvm.mma_type<{names.get(rhs, rhs)}>,
            shape = #nvvm.shape<m = 16, n = 8, k = {depth}>}}
            : ({register}, {register}, {sum}) -> {sums}"""
    for i, place in enumerate(places):
        body += f"""
        %d{i} = llvm.extractvalue %d[{i}] : {sums}
        llvm.store %d{i}, <out {place}> : {sum}, !llvm.ptr<1>"""
    expected = c + a.astype(np.float64) @ b.astype(np.float64).T
    Kernel(body, [a, b, c], f"16x8x{sum}").gives(TARGET, expected)


def atomics():
    """Two warps and a part of a third count in shared memory, in a generic pointer."""
    body = """
    %counter = llvm.addrspacecast <shared 4> : !llvm.ptr<3> to !llvm.ptr
    scf.if <is t> {
      llvm.store %zero, <shared 4> : i32, !llvm.ptr<3>
    }
    nvvm.barrier0
    %old = llvm.atomicrmw add %counter, <i32 1> monotonic : !llvm.ptr, i32
    memref.store %old, %out[%t] : memref<70xi32>"""
    tickets = Kernel(body, result="70xi32", lanes=70).run(TARGET)
    np.testing.assert_array_equal(np.sort(tickets), np.arange(70))


shuffles()
half_warps()
votes()
permutations()
approximations()
for count in (1, 2, 4):
    transposed_matrices(count)
for size in (4, 8, 16):
    copies(size)
for element in ("f16", "bf16", "i8", "f8E4M3FN"):
    product(element, element)
product("f8E4M3FN", "f8E5M2")
product("f8E5M2", "f8E4M3FN")
atomics()


def late_copy(wait="nvvm.cp.async.wait.group 0", source="<arg0 t * 4>", reader="t"):
    body = f"""
    nvvm.cp.async.shared.global <shared t * 4>, {source}, 4, cache = ca // copy
        : !llvm.ptr<3>, !llvm.ptr<1>
    nvvm.cp.async.commit.group
    {wait}
    %x = llvm.load <shared ({reader}) * 4> : !llvm.ptr<3> -> i32 // read
    memref.store %x, %out[%t] : memref<32xi32>"""
    return Kernel(body, [lane.astype(np.int32)])


def reports():
    late_copy().gives(TARGET, lane)
    for wait in ("", "nvvm.cp.async.wait.group 1", "nvvm.barrier0"):
        late_copy(wait).fails(TARGET, "@read .* write of @copy .* still in flight")
    # A wait covers only the lane's own copies.
    late_copy("nvvm.barrier0\nnvvm.cp.async.wait.group 0", reader="31 - t").fails(
        TARGET, "@read .* write of @copy .* a wait is missing"
    )
    late_copy(source="<arg0 t * 8>").fails(TARGET, "@copy .* out of bounds")

    matrix = load_matrices("a", 1, "0", "i32").replace("i32,\n", "i32, // load\n", 1)
    store = "memref.store %a0, %out[%t] : memref<32xi32>"
    Kernel(f"scf.if <is t floordiv 30> {{{matrix}\n{store}\n}}").fails(
        TARGET, "@load .* needs a whole warp, but runs without lanes 30-31"
    )
    Kernel("nvvm.bar.warp.sync <i32 255> : i32 // sync").fails(
        TARGET, "@sync .* not in its mask, 0xff"
    )


if TARGET.startswith("sim:"):
    reports()
