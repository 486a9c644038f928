"""Hand-written copies and rings, in orders and shapes that no pass produces.

Each kernel adds up a row of tiles of two matrices, twice over, so that its rings
are used again. The tiles hang over the matrices' bottom and right edges.
"""

import sys

import numpy as np
from support import harness

TARGET = sys.argv[1]
LANES = 64 if "gfx9" in TARGET else 32
ROWS, STEPS, HEIGHT = 32, 7, 45


def fill(name, step):
    return (
        f"%k{name}{step} = affine.apply #column(%{step})\n"
        f"sluice_tile.fill %q{name} from %{name}[%m, %k{name}{step}] : !queue, !matrix\n"
    )


def copy(name):
    return (
        f"%k{name} = affine.apply #column(%i)\n"
        f"%q{name} = sluice_tile.copy %{name}[%m, %k{name}] : !matrix -> !pending\n"
    )


def take(names, source="!queue"):
    tiles = ", ".join(f"%t{name}" for name in names)
    text = f"{tiles} = sluice_tile.wait {', '.join(f'%q{name}' for name in names)}"
    text += f" : {', '.join([source] * len(names))}\n"
    text += "".join(
        f"%v{name} = sluice_tile.read %t{name} : !shared\n" for name in names
    )
    if source == "!queue":
        text += f"sluice_tile.release {tiles} : {', '.join(['!shared'] * len(names))}\n"
    return text


def ahead(fills):
    return f"""%j = arith.addi %i, %c2 : index
    %more = arith.cmpi ult, %j, %steps : index
    scf.if %more {{ {fills} }}
    """


PUT = """%kb = affine.apply #column(%i)
%direct = vector.transfer_read %b[%m, %kb], %pad : !matrix, !tile
sluice_tile.put %direct into %qb : !queue
"""
RING = "%qa, %qb = sluice_tile.ring slots(3) : !queue, !queue"
BOTH = fill("a", "j") + fill("b", "j")
# The rings, the code before the loop, and its step.
ORDERS = {
    "copies": ("", "", copy("a") + copy("b") + take("ab", "!pending")),
    "two rings": (
        "",
        "",
        copy("a") + take("a", "!pending") + copy("b") + take("b", "!pending"),
    ),
    "fills before the wait": (
        RING,
        fill("a", "c0") + fill("b", "c0") + fill("a", "c1") + fill("b", "c1"),
        ahead(BOTH) + take("ab"),
    ),
    "one queue runs ahead": (
        RING,
        fill("a", "c0") + fill("a", "c1") + fill("b", "c0") + fill("b", "c1"),
        take("ab") + ahead(BOTH),
    ),
    "a fill and a put": (
        RING,
        fill("a", "c0") + fill("a", "c1"),
        PUT + take("ab") + ahead(fill("a", "j")),
    ),
}


def program(order, element, width, columns, start):
    rings, prologue, step = ORDERS[order]
    tile, matrix = f"{ROWS}x{width}x{element}", f"?x{columns}x{element}"
    result = f"{HEIGHT}x{width}x{element}"
    warps = 4 * ROWS // LANES
    return f"""
    #column = affine_map<(i) -> (i * {width} + {start})>
    #layout = #sluice_tile.layout<registers = [2 by [0, 1], {width // 8} by [0, 8]],
        lanes = [4 by [0, 2], {LANES // 4} by [1, 0]],
        warps = [{warps} by [{LANES // 4}, 0]]>
    !tile = vector<{tile}>
    !queue = !sluice_tile.queue<{tile}>
    !pending = !sluice_tile.pending<{tile}>
    !shared = !sluice_tile.shared<{tile}>
    !matrix = memref<{matrix}>
    sluice_tile.kernel @sum portable ins(%a: !matrix, %b: !matrix)
        outs(%y: memref<{result}>) warps({warps}) layouts [#layout] {{
      {rings}
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %steps = arith.constant {STEPS} : index
      %pad = arith.constant 0 : {element}
      %zero = arith.constant dense<0> : !tile
      scf.for %round = %c0 to %c2 step %c1 {{
        %m = affine.apply affine_map<(i) -> (i * {ROWS})>(%round)
        {prologue}
        %total = scf.for %i = %c0 to %steps step %c1 iter_args(%sum = %zero) -> !tile {{
          {step}
          %both = arith.subi %va, %vb : !tile
          %next = arith.addi %sum, %both : !tile
          scf.yield %next : !tile
        }}
        vector.transfer_write %total, %y[%m, %c0] : !tile, memref<{result}>
      }}
    }}
    func.func @main(%a: tensor<{matrix}>, %b: tensor<{matrix}>) -> tensor<{result}> {{
      %c1 = arith.constant 1 : index
      %empty = tensor.empty() : tensor<{result}>
      %y = sluice_tile.launch @sum workgroups(%c1)
          ins(%a, %b : tensor<{matrix}>, tensor<{matrix}>)
          outs(%empty : tensor<{result}>) -> tensor<{result}>
      return %y : tensor<{result}>
    }}"""


def check(order, element, width, start):
    print(order, element, width, start, flush=True)
    columns = STEPS * width - 16
    random, dtype = np.random.default_rng(0), harness.DTYPES[element]
    a, b = random.integers(-9, 9, (2, HEIGHT, columns)).astype(dtype)
    padded = np.pad(a - b, ((0, 0), (0, 16 + start)))[:, start:]
    expected = padded.reshape(HEIGHT, STEPS, width).sum(1, dtype)
    source = program(order, element, width, columns, start)
    (result,) = harness.run(source, [a, b], TARGET).results
    harness.assert_identical(result, expected)


for order in ORDERS:
    check(order, "i32", 32, 0)
# Rows that are not swizzled, and columns aligned to 8, 4, 2 and 1 bytes.
check("copies", "i32", 24, 2)
check("fills before the wait", "i16", 16, 2)
check("copies", "i16", 24, 1)
check("two rings", "i8", 64, 3)
