"""Kernels that do nothing but `mma.sync`, to find how fast the card can issue it."""

WARP = 32
# Independent sums in each warp, so that no instruction waits for the one before.
ROWS, COLUMNS = 4, 4
STEPS = 1024
WORKGROUPS_PER_PROCESSOR = 2
# The warps of a workgroup. The best of these counts.
WARPS = (4, 8)
# The depth of each element type's instruction.
DEPTHS = {"f16": 16, "e4m3": 32}
WORDS = 4 * ROWS + 2 * COLUMNS

SUMS = "!llvm.struct<(f32, f32, f32, f32)>"


def function_name(elements: str, warps: int) -> str:
    return f"ceiling_{elements}_{warps}"


def flops_per_warp(elements: str) -> int:
    return 2 * 16 * 8 * DEPTHS[elements] * ROWS * COLUMNS * STEPS


def instruction(elements: str, row: int, column: int) -> list[str]:
    """One product, from the sums `%in` to the sums `%out`."""
    name = f"{row}_{column}"
    words = [4 * row + i for i in range(4)]
    words += [4 * ROWS + 2 * column + i for i in range(2)]
    sums = [f"%in{name}_{i}" for i in range(4)]
    suffix, word = "m16n8k16.row.col.f32.f32", "vector<2xf16>"
    if elements == "e4m3":
        suffix, word = "m16n8k32.row.col.f32.e4m3.e4m3.f32", "i32"
    lines = [
        f"%w{name}_{i} = llvm.bitcast %now{i} : i32 to {word}" for i in sorted(words)
    ]
    operands = ", ".join([*(f"%w{name}_{i}" for i in words), *sums])
    types = ", ".join([word] * 6 + ["f32"] * 4)
    lines.append(
        f'%d{name} = llvm.call_intrinsic "llvm.nvvm.mma.{suffix}"({operands})'
        f" : ({types}) -> {SUMS}"
    )
    return lines + [
        f"%out{name}_{i} = llvm.extractvalue %d{name}[{i}] : {SUMS}" for i in range(4)
    ]


def kernel_body(elements: str) -> list[str]:
    cells = [(row, column) for row in range(ROWS) for column in range(COLUMNS)]
    names = [f"{row}_{column}_{i}" for row, column in cells for i in range(4)]
    types = ", ".join(["f32"] * len(names))
    lines = ["%lane = gpu.global_id x", "%total0 = arith.constant 0.0 : f32"]
    lines += [f"%c{i} = arith.constant {i} : index" for i in (*range(WORDS), STEPS)]
    lines += [f"%word{i} = memref.load %x[%lane, %c{i}] : !words" for i in range(WORDS)]
    initial = ", ".join(f"%in{name} = %total0" for name in names)
    lines.append(
        f"%sums:{len(names)} = scf.for %i = %c0 to %c{STEPS} step %c1"
        f" iter_args({initial}) -> ({types}) {{"
    )
    # On Hopper, ptxas makes an FP8 instruction a product from zero and an add. With
    # the same operands it would share that product between steps, so they change.
    lines += [
        "%flip = arith.index_cast %i : index to i32",
        "%none = arith.constant 0 : i32",
    ]
    for i in range(WORDS):
        changes = elements == "e4m3" and i >= 4 * ROWS
        lines.append(
            f"%now{i} = arith.xori %word{i}, {'%flip' if changes else '%none'} : i32"
        )
    for row, column in cells:
        lines += instruction(elements, row, column)
    lines += [f"scf.yield {', '.join(f'%out{name}' for name in names)} : {types}", "}"]
    lines += [
        f"%total{i + 1} = arith.addf %total{i}, %sums#{i} : f32"
        for i in range(len(names))
    ]
    return [*lines, f"memref.store %total{len(names)}, %y[%lane] : memref<?xf32>"]


def function(elements: str, warps: int) -> str:
    """Takes a row of operand words for each lane, and gives each lane's total."""
    name = function_name(elements, warps)
    body = "\n".join(kernel_body(elements))
    return f"""
gpu.module @{name}_module {{
  gpu.func @kernel(%x: !words, %y: memref<?xf32>) kernel {{
    {body}
    gpu.return
  }}
}}
func.func @{name}(%x: !words) -> memref<?xf32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %threads = arith.constant {warps * WARP} : index
  %lanes = memref.dim %x, %c0 : !words
  %groups = arith.divui %lanes, %threads : index
  %y = memref.alloc(%lanes) : memref<?xf32>
  gpu.launch_func @{name}_module::@kernel blocks in (%groups, %c1, %c1)
      threads in (%threads, %c1, %c1) args(%x : !words, %y : memref<?xf32>)
  return %y : memref<?xf32>
}}"""


def source() -> str:
    functions = "".join(function(name, warps) for name in DEPTHS for warps in WARPS)
    return f"""!words = memref<?x{WORDS}xi32>
module attributes {{gpu.container_module}} {{{functions}
}}
"""
