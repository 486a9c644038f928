"""The programs on an embedding table that are measured, as MLIR."""

from pathlib import Path

WIDTH, BAGS, BAG_SIZE, ZIPF = 128, 4096, 20, 1.05
CACHE_ROWS = 65536
ROWS = 20 * CACHE_ROWS
INDICES = BAGS * BAG_SIZE
# With this many rows, the cache holds under half of a step's.
SMALL_CACHE_ROWS = 8192
RATE = 1e-6
# The flags of each library.
VARIANTS = {"pipelined": [], "unpipelined": ["--disable=pipeline-prefetch"]}
# A step's dense work is so many products of this size.
DENSE = 4096


def library_path(folder: Path, variant: str) -> Path:
    return folder / f"{variant}.table.so"


def source() -> str:
    return f"""
sluice.table @items : tensor<{ROWS}x{WIDTH}xf32> {{cache_rows = {CACHE_ROWS}}}
!list = tensor<?xi64>
!rows = tensor<?x{WIDTH}xf32>
!steps = tensor<?x{INDICES}xi64>
!step = tensor<{INDICES}xi64>
!dense = tensor<{DENSE}x{DENSE}xbf16>

func.func @fill(%i: !list, %r: !rows) {{
  sluice.table_write @items indices(%i) rows(%r) : (!list, !rows) -> ()
  return
}}

func.func @pool(%i: !list, %o: !list) -> !rows {{
  %p = sluice.embedding_bag @items indices(%i) offsets(%o) : (!list, !list) -> !rows
  return %p : !rows
}}

func.func @train(%all: !steps, %o: !list, %w: !dense, %work: tensor<?xi8>) -> !dense {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %rate = arith.constant {RATE:e} : f32
  %steps = tensor.dim %all, %c0 : !steps
  %products = tensor.dim %work, %c0 : tensor<?xi8>
  %last = scf.for %s = %c0 to %steps step %c1 iter_args(%x = %w) -> !dense {{
    %i = tensor.extract_slice %all[%s, 0] [1, {INDICES}] [1, 1] : !steps to !step
    %p = sluice.embedding_bag @items indices(%i) offsets(%o) : (!step, !list) -> !rows
    %y = scf.for %n = %c0 to %products step %c1 iter_args(%h = %x) -> !dense {{
      %next = sluice.scaled_matmul %h, %w : (!dense, !dense) -> !dense
      scf.yield %next : !dense
    }}
    sluice.embedding_update @items indices(%i) offsets(%o) grad(%p) rate(%rate)
      : (!step, !list, !rows, f32) -> ()
    scf.yield %y : !dense
  }}
  return %last : !dense
}}
"""
