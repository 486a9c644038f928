# What the simulator reports on every chip, each beside a kernel that is right.
#
# RUN: %python %s sim:sm_80

import os
import sys

import numpy as np
from support.lanes import Kernel

TARGET = sys.argv[1]
numbers = np.arange(64, dtype=np.int32)


def copy(source, destination="<out t * 4>", space=1):
    """A word for each lane. The two inputs are neighbours in one file."""
    body = f"""
    llvm.store <i32 t>, <shared t * 4> : i32, !llvm.ptr<3>
    %x = llvm.load {source} : !llvm.ptr<{space}> -> i32 // load
    llvm.store %x, {destination} : i32, !llvm.ptr<1> // store
    """
    return Kernel(body, [numbers[:32], numbers[32:]], shared_bytes=256)


def bounds():
    copy("<arg0 t * 4>").gives(TARGET, numbers[:32])
    copy("<arg0 t * 4 + 4>").fails(
        TARGET,
        "@load 'llvm.load' reads 4 bytes out of bounds, at offset 128 of 'arg0', which "
        r"has 128\n  in lane 31 of warp 0\n  in workgroup \(0, 0, 0\) of kernel",
    )
    copy("<arg1 t * 4 - 4>").fails(TARGET, "@load .* at offset -4 of 'arg1'")
    copy("<arg0 2>").fails(TARGET, "@load .* offset 2 .* not aligned to 4 bytes")
    copy("<arg0 0>", "<out t * 8>").fails(TARGET, "@store .* bounds.* of 'result0'")
    copy("<arg0 0>", "<arg1 t * 4>").fails(
        TARGET, "@store .* 'arg1', which is read-only"
    )
    Kernel("""
    %wild = llvm.inttoptr <i32 4096> : i32 to !llvm.ptr
    llvm.store %zero, %wild : i32, !llvm.ptr // store
    """).fails(TARGET, "@store .* at 0x1000, which is in no buffer")

    copy("<shared t * 4>", space=3).gives(TARGET, numbers[:32])
    copy("<shared 256>", space=3).fails(TARGET, "@load .* 256 of shared .* has 256")
    copy("<shared -4>", space=3).fails(TARGET, "@load .* at offset -4 of shared")
    copy("<shared 130>", space=3).fails(TARGET, "@load .* not aligned to 4 bytes")
    copy("<shared 128>", space=3).fails(TARGET, "@load .* 128 .* nothing has written")


def variables(size):
    return Kernel(f"""
    %array = memref.alloca() : memref<{size}xi32>
    memref.store <i32 t>, %array[%t] : memref<{size}xi32> // store
    %x = memref.load %array[%t] : memref<{size}xi32>
    memref.store %x, %out[%t] : memref<32xi32>""")


def exchange(first="gpu.barrier", second="gpu.barrier"):
    """Lanes swap values with those of another warp, and then reuse their place."""
    body = f"""
    llvm.store <i32 t>, <shared t * 4> : i32, !llvm.ptr<3> // write
    {first}
    %x = llvm.load <shared 508 - t * 4> : !llvm.ptr<3> -> i32 // read
    {second}
    llvm.store %zero, <shared t * 4> : i32, !llvm.ptr<3> // reuse
    memref.store %x, %out[%t] : memref<128xi32>"""
    return Kernel(body, result="128xi32", lanes=128)


def races():
    """Whatever the order of the lanes."""
    for seed in range(3):
        os.environ["SLUICE_SIM_SEED"] = str(seed)
        exchange().gives(TARGET, np.arange(128)[::-1])
        exchange(first="").fails(
            TARGET, "@read .*(nothing has written|write of @write .* nothing orders)"
        )
        exchange(second="").fails(
            TARGET,
            "(@reuse .* read of @read|@read .* write of @reuse) .* nothing orders",
            f"SLUICE_SIM_SEED={seed}",
        )
    Kernel("llvm.store <i32 t>, <shared 0> : i32, !llvm.ptr<3> // write").fails(
        TARGET, "@write .* write of @write .* nothing orders"
    )
    # A workgroup finds nothing of the one before.
    body = """
    %id = gpu.block_id x
    %isFirst = arith.cmpi eq, %id, %t : index
    scf.if %isFirst {
      llvm.store %zero, <shared t * 4> : i32, !llvm.ptr<3>
    }
    %x = llvm.load <shared 0> : !llvm.ptr<3> -> i32 // read
    memref.store %x, %out[%t] : memref<32xi32>"""
    for seed in range(3):
        os.environ["SLUICE_SIM_SEED"] = str(seed)
        Kernel(body, lanes=1, workgroups=2).fails(
            TARGET, "@read .* nothing has written", r"workgroup \(1, 0, 0\)"
        )


def order(seed):
    """The order in which lanes get to an atomic."""
    os.environ["SLUICE_SIM_SEED"] = seed
    body = """
    scf.if <is t> {
      llvm.store %zero, <shared 0> : i32, !llvm.ptr<3>
    }
    gpu.barrier
    %old = llvm.atomicrmw add <shared 0>, <i32 1> monotonic : !llvm.ptr<3>, i32
    memref.store %old, %out[%t] : memref<128xi32>"""
    return Kernel(body, result="128xi32", lanes=128)


def spin(setter):
    """Every lane but `setter` waits for it to raise a flag."""
    body = f"""
    scf.if <is t> {{
      llvm.store %zero, <out 0> : i32, !llvm.ptr<1>
    }}
    gpu.barrier
    scf.if <is t - {setter}> {{
      llvm.store volatile <i32 7>, <out 0> : i32, !llvm.ptr<1>
    }}
    scf.while : () -> () {{
      %flag = llvm.load volatile <out 0> : !llvm.ptr<1> -> i32
      %isClear = arith.cmpi eq, %flag, %zero : i32
      scf.condition(%isClear) // loop
    }} do {{
      scf.yield
    }}"""
    return Kernel(body, result="1xi32", lanes=128)


def control_flow():
    Kernel("""
    scf.if <is t mod 2> {
      gpu.barrier // even
      llvm.store %zero, <out 0> : i32, !llvm.ptr<1>
    } else {
      gpu.barrier // odd
    }""").fails(
        TARGET, "a warp has diverged", "@even .* lanes 0, 2, ", "@odd .* lanes 1, 3"
    )
    Kernel("""
    %x = arith.divui <i32 1>, <i32 t - 7> : i32 // divide
    memref.store %x, %out[%t] : memref<32xi32>""").fails(
        TARGET, "@divide 'llvm.udiv' divides by zero\n  in lane 7 "
    )
    Kernel('cf.assert <is t floordiv 31>, "too far" // assert').fails(
        TARGET, "@assert .*\n  in lane 31 "
    )
    spin(100).gives(TARGET, np.array([7]))
    os.environ["SLUICE_SIM_SECONDS"] = "0"
    spin(200).fails(TARGET, "@loop .* still repeats a loop after 0 s")
    del os.environ["SLUICE_SIM_SECONDS"]


bounds()
variables(32).gives(TARGET, numbers[:32])
variables(31).fails(TARGET, "@store .* offset 124 of 'variable', which has 124")
variables(1 << 20).fails(TARGET, "error: .* 524288 bytes in all at most")
control_flow()
races()
assert list(order("1").run(TARGET)) == list(order("1").run(TARGET))
assert list(order("1").run(TARGET)) != list(order("2").run(TARGET))
order("x").fails(TARGET, "SLUICE_SIM_SEED must be a number")
del os.environ["SLUICE_SIM_SEED"]
Kernel("", shared_bytes=1 << 20).fails(TARGET, "needs 1048576 bytes of shared memory")
Kernel("", lanes=1025).fails(TARGET, "no device has .* blocks of 1025x1x1 threads")

# A warp's own atomic does not hide another's from a load that races with it.
for seed in "0123":
    kernel = order(seed)
    kernel.body += """
    nvvm.bar.warp.sync <i32 -1> : i32
    scf.if <is t> {
      %x = llvm.load <shared 0> : !llvm.ptr<3> -> i32
      memref.store %x, %out[%t] : memref<128xi32>
    }"""
    kernel.fails(TARGET, "nothing orders the two")
