# Random orders of fills, waits and releases on one or two rings, some of them
# under a branch or a loop, on each kind of chip. The simulator reports a wait or
# a barrier that the portable schedule lacks.
#
# RUN: %python %s

import random
from dataclasses import dataclass, field

import numpy as np
from support import harness

CHIPS = ["sm_80", "gfx942", "gfx950", "gfx1201", "gfx1250"]


@dataclass
class Ring:
    name: str
    slots: int
    # The columns of each queue's tiles that no wait has taken.
    queues: list
    in_rounds: bool
    # The waits that no release has followed, and their tiles' columns.
    held: list = field(default_factory=list)

    def repeat(self, type):
        return ", ".join([type] * len(self.queues))

    def parts(self, name):
        return ", ".join(f"{name}#{i}" for i in range(len(self.queues)))


class Program:
    """Folds tiles into `3 * total + tile`, so that their order shows."""

    def __init__(self, choose, lanes):
        self.choose, self.lanes = choose, lanes
        self.element = choose.choice(["i8", "i16", "i32"])
        self.warps, self.width = choose.randint(1, 3), choose.choice([8, 24, 32])
        self.rows = self.warps * lanes // 4
        self.alignments = choose.choice([[16], [16], [16, 4, 2, 1]])
        shape = self.rows + choose.choice([-3, 5]), choose.choice([256, 256, 257, 260])
        values = np.random.default_rng(0).integers(-9, 9, shape)
        self.matrix = values.astype(harness.DTYPES[self.element])
        self.expected = np.zeros((self.rows, self.width), np.int64)
        self.lines, self.names, self.total = [], 0, "%zero"
        self.rings = [
            Ring(
                f"%ring{i}",
                choose.randint(1, 4),
                [[] for _ in range(choose.randint(1, 2))],
                choose.random() < 0.6,
            )
            for i in range(choose.randint(1, 2))
        ]

    def name(self):
        self.names += 1
        return f"%v{self.names}"

    def fill(self, ring, queues):
        if any(len(ring.queues[i]) + len(ring.held) == ring.slots for i in queues):
            return
        text = ""
        for i in queues:
            column = self.choose.randint(0, 16) * self.choose.choice(self.alignments)
            ring.queues[i].append(column)
            name = self.name()
            text += f"""{name} = arith.constant {column} : index
            sluice_tile.fill {ring.name}#{i} from %a[%c0, {name}] : !queue, !matrix\n"""
        around = ["", "", "scf.if %true", "scf.for %i = %c0 to %one step %c1"]
        header = self.choose.choice(around)
        self.lines.append(f"{header} {{ {text} }}" if header else text)

    def wait(self, ring):
        name = self.name()
        self.lines.append(
            f"{name}:{len(ring.queues)} = sluice_tile.wait {ring.parts(ring.name)}"
            f" : {ring.repeat('!queue')}"
        )
        ring.held.append((name, [queue.pop(0) for queue in ring.queues]))

    def release(self, ring):
        tiles, columns = ring.held.pop(0)
        padded = np.pad(self.matrix, (0, 64))
        for i, column in enumerate(columns):
            name = self.name()
            self.lines.append(f"""{name}a = sluice_tile.read {tiles}#{i} : !shared
            {name}b = arith.muli {self.total}, %three : !tile
            {name} = arith.addi {name}a, {name}b : !tile""")
            self.total = name
            tile = padded[: self.rows, column : column + self.width]
            self.expected = 3 * self.expected + tile
        self.lines.append(
            f"sluice_tile.release {ring.parts(tiles)} : {ring.repeat('!shared')}"
        )

    def step(self):
        ring, chance = self.choose.choice(self.rings), self.choose.random()
        every = range(len(ring.queues))
        if chance < 0.5:
            self.fill(ring, every if ring.in_rounds else [self.choose.choice(every)])
        elif chance < 0.75 and all(ring.queues):
            self.wait(ring)
        elif ring.held:
            self.release(ring)

    def drain(self, ring):
        while ring.held:
            self.release(ring)
        while any(ring.queues):
            self.fill(ring, [i for i, queue in enumerate(ring.queues) if not queue])
            self.wait(ring)
            self.release(ring)

    def source(self):
        tile = f"{self.rows}x{self.width}x{self.element}"
        matrix = harness.tensor_type(self.matrix)
        rings = [
            f"{ring.name}:{len(ring.queues)} = sluice_tile.ring slots({ring.slots})"
            f" : {ring.repeat('!queue')}"
            for ring in self.rings
        ]
        return f"""
        #layout = #sluice_tile.layout<
            registers = [2 by [0, 1], {self.width // 8} by [0, 8]],
            lanes = [4 by [0, 2], {self.lanes // 4} by [1, 0]],
            warps = [{self.warps} by [{self.lanes // 4}, 0]]>
        !tile = vector<{tile}>
        !queue = !sluice_tile.queue<{tile}>
        !shared = !sluice_tile.shared<{tile}>
        !matrix = {matrix.replace("tensor", "memref")}
        sluice_tile.kernel @fold ins(%a: !matrix) outs(%y: memref<{tile}>)
            warps({self.warps}) layouts [#layout] {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %id = gpu.block_id x
          %true = arith.cmpi eq, %id, %c0 : index
          %one = arith.addi %id, %c1 : index
          %zero = arith.constant dense<0> : !tile
          %three = arith.constant dense<3> : !tile
          {" ".join([*rings, *self.lines])}
          vector.transfer_write {self.total}, %y[%c0, %c0] : !tile, memref<{tile}>
        }}
        func.func @main(%a: {matrix}) -> tensor<{tile}> {{
          %c1 = arith.constant 1 : index
          %empty = tensor.empty() : tensor<{tile}>
          %y = sluice_tile.launch @fold workgroups(%c1) ins(%a : {matrix})
              outs(%empty : tensor<{tile}>) -> tensor<{tile}>
          return %y : tensor<{tile}>
        }}"""


for seed in range(30):
    chip = CHIPS[seed % len(CHIPS)]
    print("seed", seed, chip, flush=True)
    program = Program(random.Random(seed), 64 if chip.startswith("gfx9") else 32)
    for _ in range(30):
        program.step()
    for ring in program.rings:
        program.drain(ring)
    (result,) = harness.run(program.source(), [program.matrix], f"sim:{chip}").results
    harness.assert_identical(result, program.expected.astype(result.dtype))
