# AMD's exchanges, copies to the LDS, waits and barriers, and what they report.
#
# RUN: %python %s

import numpy as np
from support.lanes import Kernel

words = np.arange(1, 1025, dtype=np.int32)
IN_FLIGHT = "@read .* write of @copy .* still in flight"
UNORDERED = "(nothing orders the two|nothing has written)"


def waitcnt(vmcnt=63, lgkmcnt=15):
    return f"rocdl.s.waitcnt {vmcnt & 15 | 7 << 4 | lgkmcnt << 8 | vmcnt >> 4 << 14}"


def constant(name, value, type="i32"):
    return f"%{name} = llvm.mlir.constant({value} : {type}) : {type}"


def exchanges(target, wave):
    """In a full wave, and in one that has only its lanes 3 to 7."""
    body = f"""
    %off = arith.cmpi ult, <i32 t - {wave}>, <i32 3> : i32
    scf.if %off {{
    }} else {{
      %first = rocdl.readfirstlane <i32 t> : i32
      %next = rocdl.ds_bpermute <i32 t * 4 + 5>, <i32 t> : (i32, i32) -> i32
      %low = rocdl.mbcnt.lo <i32 -1>, <i32 100> : (i32, i32) -> i32
      %lane = rocdl.mbcnt.hi <i32 -1>, %low : (i32, i32) -> i32
      %all = vector.from_elements %first, %next, %lane : vector<3xi32>
      llvm.store %all, <out t * 12> {{alignment = 4}} : vector<3xi32>, !llvm.ptr<1>
    }}"""
    expected = [(0, (i + 1) % wave, 100 + i) for i in range(wave)] + [(-1, -1, -1)] * 3
    expected += [(wave + 3, (wave + i + 1) * (i < 7), 100 + i) for i in range(3, 8)]
    Kernel(body, [], f"{wave + 8}x3xi32", wave + 8).gives(target, expected)


def ballots(target, wave):
    """In a full wave and in one of 8 lanes."""
    body = f"""
    %ayes = rocdl.ballot <is t mod 3> : i{wave}
    llvm.store %ayes, <out t * {wave // 8}> : i{wave}, !llvm.ptr<1>"""
    masks = [
        sum(1 << i for i in range(lanes) if (first + i) % 3 == 0)
        for first, lanes in ((0, wave), (wave, 8))
    ]
    expected = np.repeat(np.array(masks, f"uint{wave}"), [wave, 8]).view(f"int{wave}")
    Kernel(body, [], f"{wave + 8}xi{wave}", wave + 8).gives(target, expected)


def approximations(target):
    x = np.float32([-140, *np.linspace(-9, 9, 31) + 0.1])
    body = """
    %x = memref.load %arg0[%t] : memref<32xf32>
    %y0 = llvm.call_intrinsic "llvm.amdgcn.exp2"(%x) : (f32) -> f32
    %y1 = rocdl.exp2 %x f32 -> f32
    %y2 = llvm.call_intrinsic "llvm.amdgcn.rcp.f32"(%x) : (f32) -> f32
    %y3 = rocdl.rcp %x f32 -> f32"""
    for i in range(4):
        body += f"\nllvm.store %y{i}, <out {128 * i} + t * 4> : f32, !llvm.ptr<1>"
    powers = [0, *np.exp2(x[1:])]
    actual = Kernel(body, [x], "4x32xf32").run(target)
    np.testing.assert_allclose(actual, [powers, powers, 1 / x, 1 / x], rtol=1e-6)


def from_buffer(copies, size=4, wait=None, records=4096, flags=4 << 15):
    """Each copy is an LDS address and the three offsets. Gives 64 * size bytes."""
    type = f"vector<{size // 4}xi32>"
    body = f"""
    {constant("size", size)} {constant("stride", 0, "i16")}
    {constant("records", records, "i64")}
    %buffer = rocdl.make.buffer.rsrc <arg0 0>, %stride, %records, <i32 {flags}> // describe
        : !llvm.ptr<1> to !llvm.ptr<8>"""
    for lds, *offsets in copies:
        offsets = ", ".join(f"<i32 {offset}>" for offset in offsets)
        body += f"""
        rocdl.raw.ptr.buffer.load.lds %buffer, <shared {lds}>, %size, {offsets}, %zero // copy"""
    body += f"""
    {wait or waitcnt(0)}
    %x = llvm.load <shared 16 + (63 - t) * {size}> : !llvm.ptr<3> -> {type} // read
    llvm.store %x, <out (63 - t) * {size}> : {type}, !llvm.ptr<1>"""
    return Kernel(body, [words], f"{16 * size}xi32", 64, shared_bytes=8192)


def buffers():
    # The instruction's offset moves both addresses, and the scalar one the source.
    from_buffer([(12, "t * 8", 40, 4)]).gives("sim:gfx942", words[11:139:2])
    wide = [(16, "t * 16", 0, 0)]
    from_buffer(wide, 16).gives("sim:gfx950", words[:256])
    from_buffer(wide, 16).fails("sim:gfx942", "@copy error: gfx942 has no instruction")
    from_buffer(wide, 8).fails("sim:gfx950", "@copy error: gfx950 has no instruction")

    # Each dword is in or out of range alone. With no format, all are out.
    from_buffer(wide, 16, records=40).gives(
        "sim:gfx950", words[:256] * (words[:256] <= 10)
    )
    from_buffer(wide, 16, flags=0).gives("sim:gfx950", np.zeros(256))
    from_buffer([(16, -(2**31), 0, 0)], records=2**31 - 1).gives(
        "sim:gfx942", np.zeros(64)
    )

    for kernel, message in (
        (from_buffer(wide, records=18), "@copy .* ends beyond its buffer of 18 bytes"),
        (
            from_buffer([(16, 4096, 0, 0)], records=9999),
            "@copy .* out of bounds.* 'arg0'",
        ),
        (from_buffer([(16, 2, 0, 0)]), "@copy .* not aligned to 4 bytes"),
        (from_buffer([(8000, 0, 0, 0)]), "@copy .* out of bounds.* of shared memory"),
        (from_buffer([("t * 4", 0, 0, 0)]), "@copy .* one LDS address for a wave"),
        (from_buffer(wide, flags=1 << 23), "@describe .* other than a raw buffer"),
    ):
        kernel.fails("sim:gfx942", message)


def vmcnt():
    """The first copy lands once the wait leaves only the 17 after it."""
    copies = [(16 + 256 * i, "t * 4", 0, 0) for i in range(18)]
    from_buffer(copies, wait=waitcnt(17)).gives("sim:gfx942", words[:64])
    barrier = f"{waitcnt(lgkmcnt=0)} rocdl.s.barrier"
    for wait in waitcnt(18), waitcnt(33), barrier:
        from_buffer(copies, wait=wait).fails("sim:gfx942", IN_FLIGHT)


def async_copy(lds, source, bits=32, offset=0):
    return f"""rocdl.global.load.async.to.lds.b{bits} <arg0 {source}>, <shared {lds}>, // copy
        {offset}, 0 : !llvm.ptr<1>, !llvm.ptr<3>"""


def async_copies():
    for bits in 32, 64, 128:
        size, type = bits // 8, f"vector<{bits // 32}xi32>"
        body = f"""
        {async_copy(f"(31 - t) * {size}", f"t * {size}", bits, offset=16)}
        rocdl.s.wait.asynccnt 0
        %x = llvm.load <shared 16 + t * {size}> : !llvm.ptr<3> -> {type}
        llvm.store %x, <out t * {size}> : {type}, !llvm.ptr<1>"""
        kernel = Kernel(body, [words], f"32x{bits // 32}xi32")
        kernel.gives("sim:gfx1250", words[4 : 4 + bits].reshape(32, -1)[::-1])
    kernel.fails("sim:gfx1201", "@copy error: gfx1201 has no instruction")


def asynccnt(keep):
    """Five instructions follow the first: one that all lanes run, and two each
    that the even lanes and that one lane run. No lane runs the last."""
    body = f"""
    {async_copy("t * 4", "t * 4")}
    scf.for %i = %zero to <i32 2> step <i32 1> : i32 {{
      %step = arith.muli %i, <i32 128> : i32
      %at = llvm.getelementptr <shared 128 + t * 4>[%step] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
      scf.if <is t mod 2> {{
        rocdl.global.load.async.to.lds.b32 <arg0 0>, %at, 0, 0 : !llvm.ptr<1>, !llvm.ptr<3>
      }}
      scf.if <is t - 7> {{
        rocdl.global.load.async.to.lds.b32 <arg0 0>, %at, 0, 0 : !llvm.ptr<1>, !llvm.ptr<3>
      }}
    }}
    {async_copy("512 + t * 4", 0)}
    scf.if <is t - 99> {{ {async_copy(900, 0)} }}
    rocdl.s.wait.asynccnt {keep}
    %x = llvm.load <shared t * 4> : !llvm.ptr<3> -> i32 // read
    memref.store %x, %out[%t] : memref<32xi32>"""
    return Kernel(body, [words])


def exchange(first, second):
    """Lanes swap values with those of another wave, and then reuse their place."""
    body = f"""
    llvm.store <i32 t>, <shared t * 4> : i32, !llvm.ptr<3>
    {first} // first
    %x = llvm.load <shared 508 - t * 4> : !llvm.ptr<3> -> i32
    {second}
    llvm.store %zero, <shared t * 4> : i32, !llvm.ptr<3>
    memref.store %x, %out[%t] : memref<128xi32>"""
    return Kernel(body, result="128xi32", lanes=128)


def barriers(target, wait, barrier, wrong):
    """A barrier orders only the loads and stores that have been waited for."""
    right = f"{wait(0)} {barrier}"
    exchange(right, right).gives(target, np.arange(128)[::-1])
    exchange("gpu.barrier", "rocdl.barrier").gives(target, np.arange(128)[::-1])
    for first in barrier, wait(0), f"{wait(1)} {barrier}", f"{barrier} {wait(0)}":
        exchange(first, right).fails(target, UNORDERED)
    exchange(right, barrier).fails(target, UNORDERED)
    exchange(wrong, "").fails(target, "@first error: gfx.* has no instruction")


def copy_for_other_wave(between):
    body = f"""
    {async_copy("t * 4", "t * 4")}
    {between}
    %x = llvm.load <shared 252 - t * 4> : !llvm.ptr<3> -> i32 // read
    memref.store %x, %out[%t] : memref<64xi32>"""
    return Kernel(body, [words], "64xi32", 64)


exchanges("sim:gfx942", 64)
exchanges("sim:gfx1201", 32)
ballots("sim:gfx942", 64)
ballots("sim:gfx1250", 32)
approximations("sim:gfx1201")
buffers()
vmcnt()
async_copies()
asynccnt(5).gives("sim:gfx1250", words[:32])
asynccnt(6).fails("sim:gfx1250", IN_FLIGHT)

SIGNAL, WAIT = "rocdl.s.barrier.signal id = -1", "rocdl.s.barrier.wait id = -1"
barriers("sim:gfx950", lambda n: waitcnt(lgkmcnt=n), "rocdl.s.barrier", SIGNAL)
barriers("sim:gfx1200", "rocdl.s.wait.dscnt {}".format, f"{SIGNAL} {WAIT}", waitcnt(0))
exchange(WAIT, "").fails("sim:gfx1200", "@first .* has not signalled")
exchange(f"{SIGNAL} {SIGNAL}", "").fails("sim:gfx1200", "@first .* signals .* again")

# A copy needs its own wait, ahead of the signal, and no other.
LANDED = "rocdl.s.wait.asynccnt 0"
copy_for_other_wave(f"{LANDED} {SIGNAL} {WAIT}").gives("sim:gfx1250", words[63::-1])
for between in LANDED, f"{SIGNAL} {LANDED} {WAIT}", "gpu.barrier":
    copy_for_other_wave(between).fails(
        "sim:gfx1250", f"@read .*({UNORDERED}|in flight)"
    )
