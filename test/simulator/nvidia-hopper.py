# Hopper's instructions, against NumPy, and what they report. With "sm_90a" in
# place of the simulated chip, the kernels that are right run on a GPU.
#
# RUN: %python %s sim:sm_90a

import dataclasses
import sys

import numpy as np
from support.harness import DTYPES
from support.lanes import Kernel

TARGET = sys.argv[1]
random = np.random.default_rng(0)

FENCE = "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, \
space = #nvvm.shared_space<cta>}"
STORE_WAIT = "nvvm.cp.async.bulk.wait_group 0 {read}"
PRODUCT_WAIT = "nvvm.wgmma.wait.group.sync.aligned 0"


def swizzled(tile):
    """Shared memory's bytes, by the PTX ISA's tables under "Swizzling Modes"."""
    tables = {
        32: ["01234567", "10325476"],
        64: ["01234567", "10325476", "23016745", "32107654"],
    }
    tables[128] = [*tables[64], "45670123", "54761032", "67452301", "76543210"]
    table = tables[tile[0].nbytes]
    lines = np.ascontiguousarray(tile).view(np.int8).reshape(-1, 8, 16)
    rows = [line[list(map(int, table[i % len(table)]))] for i, line in enumerate(lines)]
    return np.ravel(rows)


def load(width):
    """A box that hangs over the matrix's corner, as it lies in shared memory."""
    matrix = random.integers(1, 999, (20, 72), np.int16)
    box = (1024 // width, width // 2)
    body = """
    scf.if <is t> {
      nvvm.mbarrier.init <shared 1024>, <i32 1> : !llvm.ptr<3>, i32 // init
      nvvm.fence.mbarrier.init
    }
    nvvm.barrier0
    %leader = nvvm.elect.sync -> i1
    scf.if %leader {
      nvvm.mbarrier.arrive.expect_tx <shared 1024>, <i32 1024> : !llvm.ptr<3>, i32 // arrive
      nvvm.cp.async.bulk.tensor.shared.cluster.global <shared 0>, %map0, // load
          <shared 1024>, box[<i32 64>, <i32 15>] {isCTAOnly = true} : !llvm.ptr<3>, !llvm.ptr
    }
    nvvm.mbarrier.try_wait.parity <shared 1024>, <i32 0>, <i32 999> : !llvm.ptr<3>, i32, i32 // wait
    %x = llvm.load <shared t * 32> : !llvm.ptr<3> -> vector<8xi32> // read
    llvm.store %x, <out t * 32> : vector<8xi32>, !llvm.ptr<1>"""
    padded = np.pad(matrix, (0, 64))[15 : 15 + box[0], 64 : 64 + box[1]]
    kernel = Kernel(body, [matrix], "1024xi8", shared_bytes=1032, maps=[("arg0", *box)])
    kernel.gives(TARGET, swizzled(padded))
    return kernel


def multicast():
    """The first of a pair loads a box for both, and ends once the second has read it."""
    matrix = random.integers(1, 999, (8, 64), np.int16)
    body = """
    %block = gpu.block_id x
    %id = arith.index_cast %block : index to i32
    %rank = arith.andi %id, <i32 1> : i32
    %first = arith.cmpi eq, %rank, %zero : i32
    scf.if <is t> {
      nvvm.mbarrier.init <shared 1024>, <i32 1> : !llvm.ptr<3>, i32 // init
      nvvm.mbarrier.init <shared 1032>, <i32 64> : !llvm.ptr<3>, i32
      nvvm.fence.mbarrier.init
    }
    nvvm.cluster.arrive.relaxed // meet
    nvvm.cluster.wait // met
    scf.if <is t> {
      nvvm.mbarrier.arrive.expect_tx <shared 1024>, <i32 1024> : !llvm.ptr<3>, i32
      scf.if %first {
        %both = arith.constant 3 : i16
        %to = llvm.addrspacecast <shared 0> : !llvm.ptr<3> to !llvm.ptr<7>
        nvvm.cp.async.bulk.tensor.shared.cluster.global %to, %map0, // load
            <shared 1024>, box[%zero, %zero] multicast_mask = %both : !llvm.ptr<7>, !llvm.ptr
      }
    }
    nvvm.mbarrier.try_wait.parity <shared 1024>, %zero, <i32 999> : !llvm.ptr<3>, i32, i32 // wait
    %x = llvm.load <shared t * 32> : !llvm.ptr<3> -> vector<8xi32>
    %own = llvm.getelementptr <out t * 32>[%id] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, !llvm.array<1024 x i8>
    llvm.store %x, %own : vector<8xi32>, !llvm.ptr<1>
    %done = nvvm.mapa <shared 1032>, %zero : !llvm.ptr<3> -> !llvm.ptr<7> // map
    nvvm.mbarrier.arrive %done : !llvm.ptr<7> // release
    scf.if %first {
      nvvm.mbarrier.try_wait.parity <shared 1032>, %zero, <i32 999> : !llvm.ptr<3>, i32, i32
    }"""
    kernel = Kernel(
        body,
        [matrix],
        "4096xi8",
        workgroups=4,
        cluster=2,
        shared_bytes=1040,
        maps=[("arg0", 8, 64)],
    )
    kernel.gives(TARGET, np.tile(swizzled(matrix), 4))
    return kernel


def store():
    """Four 8x8 matrices become a box, of which the result has a part."""
    tile = random.integers(1, 999, (16, 16), np.int16)
    body = "".join(
        f"""
        %w{i} = llvm.load <arg0 t floordiv 4 * 32 + t mod 4 * 4 + {first}>
            : !llvm.ptr<1> -> i32"""
        for i, first in enumerate((0, 256, 16, 272))
    )
    row = "t mod 16 * 32 + (t floordiv 16 + t floordiv 4) mod 2 * 16"
    body += f"""
    nvvm.stmatrix <shared {row}>, %w0, %w1, %w2, %w3 {{ // write
        layout = #nvvm.mma_layout<row>, eltType = #nvvm.ld_st_matrix_elt_type<b16>,
        shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>}} : !llvm.ptr<3>, i32, i32, i32, i32
    {FENCE}
    nvvm.bar.warp.sync <i32 -1> : i32
    scf.if <is t> {{
      nvvm.cp.async.bulk.tensor.global.shared.cta %map0, <shared 0>, // store
          box[<i32 0>, <i32 2>] : !llvm.ptr, !llvm.ptr<3>
      nvvm.cp.async.bulk.commit.group
      {STORE_WAIT}
    }}"""
    kernel = Kernel(body, [tile], "13x8xi16", maps=[("out", 16, 16)])
    kernel.gives(TARGET, np.vstack([np.full((2, 8), -1), tile[:11, :8]]))
    return kernel


def product(width):
    """2 a b^T in two steps, for 64 and 8 rows of `width` bytes, from byte 0 or 32."""
    first = 16 if width > 32 else 0
    a, b = (random.integers(-5, 5, (n, max(width, 32) // 2)) for n in (64, 8))
    both = np.vstack([a, b]).astype(np.float16)
    if width:
        image, fields = swizzled(both), (8 * width // 16) << 32
        fields |= {128: 1, 64: 2, 32: 3}[width] << 62
    else:
        image = both.reshape(9, 8, 2, 8).transpose(0, 2, 1, 3).ravel().view(np.int8)
        fields = (256 // 16) << 32 | (128 // 16) << 16
    image = np.resize(image, 5 * 2048)

    sums = "!llvm.struct<(f32, f32, f32, f32)>"
    body = "".join(
        f"""
        %x{i} = llvm.load <arg0 {i * 2048} + t * 16> : !llvm.ptr<1> -> vector<4xi32>
        llvm.store %x{i}, <shared {i * 2048} + t * 16> : vector<4xi32>, !llvm.ptr<3> // fill{i}
        """
        for i in range(5)
    )
    for name, offset in (("a", 0), ("b", 64 * both[0].nbytes)):
        body += describe(name, offset + 2 * first, fields)
    body += f"""
    {FENCE}
    nvvm.barrier0
    %d0 = llvm.mlir.undef : {sums}
    nvvm.wgmma.fence.aligned"""
    for i, scale in enumerate(("zero", "one")):
        body += f"""
        %d{i + 1} = nvvm.wgmma.mma_async %a, %b, %d{i}, // product{i}
            #nvvm.shape<m = 64, n = 8, k = 16>, D [<f32>, <{scale}>],
            A [<f16>, <one>, <row>], B [<f16>, <one>, <col>] : {sums} -> {sums}"""
    body += f"\nnvvm.wgmma.commit.group.sync.aligned\n{PRODUCT_WAIT} // wait\n"
    body += store_sums(4)
    kernel = Kernel(body, [image], "64x8xf32", lanes=128, shared_bytes=len(image))
    kernel.gives(TARGET, 2 * a[:, first : first + 16] @ b[:, first : first + 16].T)
    return kernel


def lay_out_columns(matrix, width):
    """The bytes of a [K, N] matrix as panels of `width` bytes, and its descriptor's
    fields. Without a swizzle, a panel is 16 bytes wide."""
    panels = np.split(matrix, matrix[0].nbytes // (width or 16), axis=1)
    if not width:
        image = np.concatenate([panel.ravel() for panel in panels]).view(np.int8)
        return image, (panels[0].nbytes // 16) << 32 | (8 * 16 // 16) << 16
    fields = (8 * width // 16) << 32 | (panels[0].nbytes // 16) << 16
    fields |= {128: 1, 64: 2, 32: 3}[width] << 62
    return np.concatenate([swizzled(panel) for panel in panels]), fields


def describe(name, offset, fields):
    return f"""
    %{name}.byte = llvm.ptrtoint <shared {offset}> : !llvm.ptr<3> to i32
    %{name}.start = arith.shrui %{name}.byte, <i32 4> : i32
    %{name}.wide = arith.extui %{name}.start : i32 to i64
    %{name}.fields = arith.constant {fields} : i64
    %{name} = arith.ori %{name}.wide, %{name}.fields : i64"""


def from_registers(step, count, element, transposes):
    """Inline assembly from the sums %d{step} to the next, with A in %a{step}_*."""

    def names(first, count):
        return "{" + ", ".join(f"${first + i}" for i in range(count)) + "}"

    sums = f"!llvm.struct<({', '.join(['f32'] * count)})>"
    text = "".join(
        f"\n%in{step}_{i} = llvm.extractvalue %d{step}[{i}] : {sums}"
        for i in range(count)
    )
    assembly = (
        f"{{ .reg .pred p; setp.ne.b32 p, ${2 * count + 5}, 0; "
        f"wgmma.mma_async.sync.aligned.m64n{2 * count}k16.f32.{element}.{element} "
        f"{names(0, count)}, {names(2 * count, 4)}, ${2 * count + 4}, p, 1, 1, "
        f"{int(transposes)}; }}"
    )
    constraints = ",".join(["=f"] * count + [*map(str, range(count)), *"rrrrlr"])
    operands = [f"%in{step}_{i}" for i in range(count)]
    operands += [f"%a{step}_{i}" for i in range(4)] + [f"%b{step}", f"%adds{step}"]
    types = ", ".join(["f32"] * count + ["i32"] * 4 + ["i64", "i32"])
    return f"""{text}
    %d{step + 1} = llvm.inline_asm has_side_effects "{assembly}", // product{step}
        "{constraints}" {", ".join(operands)} : ({types}) -> {sums}"""


def attention_product(width, element, a_in_registers, transposes=True):
    """[64, 32] by [32, N] in two steps, with two panels of B that cp.async brings."""
    columns = width or 16
    count, dtype = columns // 2, DTYPES[element]
    a, b = random.integers(-5, 5, (64, 32)), random.integers(-5, 5, (32, columns))
    along_k = (8 * 64 // 16) << 32 | 2 << 62
    (b_image, fields), b_step = lay_out_columns(b.astype(dtype), width), 16 * columns
    if not transposes:
        b_image, fields, b_step = swizzled(b.T.astype(dtype)), along_k, 32
    image = np.resize(np.append(swizzled(a.astype(dtype)), b_image), 6 * 2048)

    sums = f"!llvm.struct<({', '.join(['f32'] * count)})>"
    body = "".join(
        f"""
        nvvm.cp.async.shared.global <shared {at} + t * 16>, <arg0 {at} + t * 16>, 16,
            cache = cg : !llvm.ptr<3>, !llvm.ptr<1>"""
        for at in range(0, len(image), 2048)
    )
    for step in range(2):
        body += describe(f"a{step}", 32 * step, along_k)
        body += describe(f"b{step}", 4096 + b_step * step, fields)
        body += f"\n%adds{step} = arith.constant {step} : i32"
        for i in range(4):
            row = f"t floordiv 32 * 16 + t mod 32 floordiv 4 + {i % 2 * 8}"
            place = f"({row}) * 64 + t mod 4 * 4 + {step * 32 + i // 2 * 16}"
            body += f"\n%a{step}_{i} = llvm.load <arg1 {place}> : !llvm.ptr<1> -> i32"
    body += f"""
    nvvm.cp.async.commit.group
    nvvm.cp.async.wait.group 0
    {FENCE}
    nvvm.barrier0
    %d0 = llvm.mlir.undef : {sums}
    nvvm.wgmma.fence.aligned"""
    for step, scale in enumerate(("zero", "one")):
        if a_in_registers:
            body += from_registers(step, count, element, transposes)
            continue
        body += f"""
        %d{step + 1} = nvvm.wgmma.mma_async %a{step}, %b{step}, %d{step},
            #nvvm.shape<m = 64, n = {columns}, k = 16>, D [<f32>, <{scale}>],
            A [<{element}>, <one>, <row>], B [<{element}>, <one>, <row>]
            : {sums} -> {sums}"""
    body += f"\nnvvm.wgmma.commit.group.sync.aligned\n{PRODUCT_WAIT}\n"
    body += store_sums(count)
    inputs, result = [image, a.astype(dtype)], f"64x{columns}xf32"
    kernel = Kernel(body, inputs, result, lanes=128, shared_bytes=len(image))
    kernel.gives(TARGET, a @ b)
    return kernel


def store_sums(count):
    """Stores the `count` registers of %d2 in a result of 64 rows."""
    sums, text = f"!llvm.struct<({', '.join(['f32'] * count)})>", ""
    for i in range(count):
        row = f"t floordiv 32 * 16 + t mod 32 floordiv 4 + {i // 2 % 2 * 8}"
        place = f"({row}) * {8 * count} + t mod 4 * 8 + {i // 4 * 32 + i % 2 * 4}"
        text += f"""
        %sum{i} = llvm.extractvalue %d2[{i}] : {sums}
        %pin{i} = llvm.inline_asm has_side_effects "", "=f,0" %sum{i} : (f32) -> f32
        llvm.store %pin{i}, <out {place}> : f32, !llvm.ptr<1> // use{i}
        """
    return text


def plant(kernel, old, new, *patterns):
    """Expects a report once `old` is replaced."""
    assert old in kernel.body, old
    if TARGET.startswith("sim:"):
        changed = dataclasses.replace(kernel, body=kernel.body.replace(old, new))
        changed.fails(TARGET, *patterns)


for width in (32, 64, 128):
    loading = load(width)
UNWAITED = "(still in flight|nothing has written|nothing orders the two)"
plant(loading, "nvvm.mbarrier.try_wait", "// ", f"@read .*{UNWAITED}")
plant(loading, "<i32 0>, <i32 999>", "<i32 1>, <i32 999>", f"@read .*{UNWAITED}")
plant(loading, "nvvm.barrier0", "", "@wait .*(nothing has written|write of @init)")
plant(
    loading,
    "<i32 1024>",
    "<i32 1040>",
    "deadlock",
    "@wait .* in warp 0 waits for phase 0 .* lacks 0 of 1 arrivals and 16 bytes",
)
plant(loading, "<i32 1> :", "<i32 2> :", "deadlock", "lacks 1 of 2 arrivals and 1024")
plant(loading, "<i32 1> :", "<i32 0> :", "@init .* expects a count from 1")
plant(loading, "<i32 64>", "<i32 60>", "@load .* column 60, which is not aligned")
plant(loading, "<shared 0>", "<shared 128>", "@load .* writes 1024 bytes out of bounds")
plant(
    loading,
    "scf.if %leader {",
    "scf.if %leader {\nnvvm.mbarrier.arrive.expect_tx <shared 1024>, <i32 16>"
    " : !llvm.ptr<3>, i32",
    "@arrive .* arrives once too often",
)

sharing = multicast()
plant(sharing, "nvvm.fence.mbarrier.init", "", f"write of @init .*{UNWAITED}")
plant(
    sharing,
    "nvvm.cluster.wait",
    "nvvm.barrier0",
    "nothing has written|of the other workgroup, and nothing orders",
)
plant(sharing, "nvvm.cluster.arrive.relaxed", "", "@met .* without having arrived")
plant(
    sharing, "nvvm.cluster.wait", "nvvm.cluster.arrive", "@met .* again before a wait"
)
plant(
    sharing, "3 : i16", "1 : i16", "deadlock", "@wait .* 1024 bytes", ", and\ndeadlock"
)
plant(sharing, "3 : i16", "5 : i16", "@load .* rank 2 in a cluster of 2")
plant(sharing, "1032>, %zero :", "1032>, <i32 2> :", "@map .* rank 2 in a cluster of 2")
plant(
    sharing,
    "nvvm.mbarrier.try_wait.parity <shared 1032>",
    "//",
    "@release .* in the other workgroup, which may have ended",
)
plant(
    sharing,
    "nvvm.mbarrier.arrive %done :",
    "llvm.store %zero, %done : i32,",
    "@release .* an address from mapa",
)
if TARGET.startswith("sim:"):
    ordered = sharing.body.replace(".relaxed", "").replace(
        "nvvm.fence.mbarrier.init", ""
    )
    np.testing.assert_array_equal(
        dataclasses.replace(sharing, body=ordered).run(TARGET), sharing.run(TARGET)
    )
    dataclasses.replace(sharing, workgroups=3).fails(
        TARGET, "3 workgroups along x do not make whole clusters"
    )
    dataclasses.replace(sharing, cluster=4).fails(TARGET, "no clusters but of two")

storing = store()
plant(storing, FENCE, "", "@store .* write of @write .* no proxy fence")
plant(
    storing, "nvvm.bar.warp.sync", "// ", "@store .* write of @write .* nothing orders"
)
plant(storing, STORE_WAIT, "", "@store .* in flight when the workgroup ends")
plant(
    storing,
    STORE_WAIT,
    "llvm.store %zero, <shared 8> : i32, !llvm.ptr<3> // reuse",
    "@reuse .* writes offset 8 .* read of @store .* still in flight",
)

for width in (0, 32, 64, 128):
    multiplying = product(width)
plant(multiplying, FENCE, "", "@product0 .* no proxy fence")
plant(multiplying, "nvvm.barrier0", "", f"@product0 .*{UNWAITED}")
plant(multiplying, "nvvm.wgmma.fence.aligned", "", "@product0 .* first wgmma.fence")
plant(multiplying, "aligned 0", "aligned 1", "@use0 .* uses the result of @product0")
plant(
    multiplying,
    "nvvm.wgmma.commit",
    "nvvm.barrier0\nllvm.store %zero, <shared 32> : i32, !llvm.ptr<3> // reuse\n//",
    "@reuse .* read of @product0 .* still in flight",
)

for width in (0, 32, 64, 128):
    attention_product(width, "f16", a_in_registers=False)
attention_product(32, "f16", a_in_registers=True, transposes=False)
multiplying = attention_product(64, "bf16", a_in_registers=True)
plant(multiplying, FENCE, "", "@product0 .* no proxy fence")
plant(multiplying, "aligned 0", "aligned 1", "@use0 .* uses the result of @product0")
plant(multiplying, "p, 1, 1, 1", "p, -1, 1, 1", "@product0 .* no model")

# One warpgroup takes the registers that two others give up.
trading = Kernel(
    """
    scf.if <is t floordiv 128> {
      nvvm.setmaxregister increase 232 // take
    } else {
      nvvm.setmaxregister decrease 136 // give
    }
    memref.store <i32 t>, %out[%t] : memref<384xi32>""",
    result="384xi32",
    lanes=384,
)
if TARGET.startswith("sim:"):
    trading.gives(TARGET, np.arange(384))
plant(trading, "232", "240", "deadlock", "@take .* waits for registers")
plant(trading, "136", "176", "@give .* cannot decrease .* from 168 to 176")
