"""A tile kernel that streams a batch's pages to shared memory and computes nothing.

It shows how fast the card can read what attention reads. A workgroup takes some
consecutive keys of one head. To show that they arrived, it writes one row of its
last step's keys, and one of the values.
"""

from cases import KV_HEADS, PAGE_SIZE, WIDTH

# The keys in a step.
STEP = 32

CACHE = f"?x{PAGE_SIZE}x{KV_HEADS}x{WIDTH}xbf16"
SAMPLES = f"?x1x{WIDTH}xbf16"
TILE = f"{STEP}x{WIDTH}xbf16"
LIST = f"vector<{STEP}xindex>"
LAYOUT = """#sluice_tile.layout<registers = [8 by [0, 1], 4 by [8, 0]],
    lanes = [16 by [0, 8], 2 by [1, 0]], warps = [4 by [2, 0]]>"""


def function_name(keys: int) -> str:
    return f"probe_{keys}"


def kernel(keys: int) -> str:
    return f"""
sluice_tile.kernel @stream_{keys} portable
    ins(%k: memref<{CACHE}>, %v: memref<{CACHE}>, %table: memref<?xi32>)
    outs(%samples: memref<{SAMPLES}>) warps(4) layouts [{LAYOUT}] {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %heads = arith.constant {KV_HEADS} : index
  %step = arith.constant {STEP} : index
  %keys = arith.constant {keys} : index
  %last = arith.constant {keys - STEP} : index
  %page_size = arith.constant dense<{PAGE_SIZE}> : {LIST}
  %all = arith.constant dense<true> : vector<{STEP}xi1>
  %none = arith.constant dense<-1> : vector<{STEP}xi32>

  %id = gpu.block_id x
  %head = arith.remui %id, %heads : index
  %part = arith.divui %id, %heads : index
  %first = arith.muli %part, %keys : index
  %lanes = vector.step : {LIST}
  %slots = arith.remui %lanes, %page_size : {LIST}
  scf.for %done = %c0 to %keys step %step {{
    %start = arith.addi %first, %done : index
    %starts = vector.broadcast %start : index to {LIST}
    %numbers = arith.addi %starts, %lanes : {LIST}
    %entries = arith.divui %numbers, %page_size : {LIST}
    %pages = vector.gather %table[%c0] [%entries], %all, %none
        : memref<?xi32>, {LIST}, vector<{STEP}xi1>, vector<{STEP}xi32>
        into vector<{STEP}xi32>
    %pk = sluice_tile.copy %k[%pages : vector<{STEP}xi32>, %slots : {LIST}, %head, :]
        : memref<{CACHE}> -> !sluice_tile.pending<{TILE}>
    %pv = sluice_tile.copy %v[%pages : vector<{STEP}xi32>, %slots : {LIST}, %head, :]
        : memref<{CACHE}> -> !sluice_tile.pending<{TILE}>
    %tk, %tv = sluice_tile.wait %pk, %pv
        : !sluice_tile.pending<{TILE}>, !sluice_tile.pending<{TILE}>
    %is_last = arith.cmpi eq, %done, %last : index
    scf.if %is_last {{
      %at_k = arith.addi %id, %id : index
      %at_v = arith.addi %at_k, %c1 : index
      %rk = sluice_tile.read %tk : !sluice_tile.shared<{TILE}>
      %rv = sluice_tile.read %tv : !sluice_tile.shared<{TILE}>
      sluice_tile.scatter %rk into %samples[%at_k, %lanes : {LIST}, :]
          : vector<{TILE}>, memref<{SAMPLES}>
      sluice_tile.scatter %rv into %samples[%at_v, %lanes : {LIST}, :]
          : vector<{TILE}>, memref<{SAMPLES}>
    }}
  }}
}}
"""


def launcher(keys: int) -> str:
    """The table lists the pages of all sequences, which hold a multiple of `keys`."""
    return f"""
func.func @{function_name(keys)}(%k: tensor<{CACHE}>, %v: tensor<{CACHE}>,
    %table: tensor<?xi32>) -> tensor<{SAMPLES}> {{
  %c0 = arith.constant 0 : index
  %pages = tensor.dim %table, %c0 : tensor<?xi32>
  %workgroups = affine.apply
      affine_map<()[n] -> (n floordiv {keys // PAGE_SIZE} * {KV_HEADS})>()[%pages]
  %rows = arith.addi %workgroups, %workgroups : index
  %empty = tensor.empty(%rows) : tensor<{SAMPLES}>
  %samples = sluice_tile.launch @stream_{keys} workgroups(%workgroups)
      ins(%k, %v, %table : tensor<{CACHE}>, tensor<{CACHE}>, tensor<?xi32>)
      outs(%empty : tensor<{SAMPLES}>) -> tensor<{SAMPLES}>
  return %samples : tensor<{SAMPLES}>
}}
"""


def source(sizes: tuple[int, ...]) -> str:
    return "".join(kernel(keys) + launcher(keys) for keys in sizes)
