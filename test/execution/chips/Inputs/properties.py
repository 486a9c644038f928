"""Random matmuls under random schedules, against their decomposition.

    properties.py TARGET [FIRST SEED] [SEEDS]

A seed gives one program of a few matmuls, and the order of the simulator's lanes.
"""

import math
import os
import random
import sys

import ml_dtypes
import numpy as np
from support import matmuls
from support.harness import DTYPES, Batch

TARGET = sys.argv[1]
FIRST_SEED, SEEDS = map(int, sys.argv[2:]) if sys.argv[2:] else (0, 5)
MATMULS = 3

OCP, FNUZ = ["f8E4M3FN", "f8E5M2"], ["f8E4M3FNUZ", "f8E5M2FNUZ"]
NARROW = [*OCP, *FNUZ, "i8"]
PASSES = ["persist-grid", "pipeline-loads", "specialize-warps", "hoist-scales"]
PASSES += ["offload-stores"]
OUTLINE = ["--sluice-bufferize", "--canonicalize", "--cse"]
# Of the results' root mean square. A card keeps about 13 bits of FP8 sums.
SLACK = 2e-5 if TARGET.startswith("sim:") else 5e-3


class Case:
    def __init__(self, choose, suits_tma, small_tile):
        self.choose = choose
        self.suits_tma = suits_tma
        self.elements = self.choose_elements()
        m, n, k = (self.choose_size(most) for most in (150, 200, 600))
        if suits_tma or choose.random() < 0.6:
            k = -(-k // 16) * 16
        self.shape = m, n, k
        down = [1, 1, 1, -1, 64, 128] + ([] if suits_tma else [16, 48])
        self.blocks = [
            self.choose_block(rows) for rows in (down, [1, -1, 16, 48, 64, 128, 128])
        ]
        self.scale = choose.choice(["f32", "f32", "f8E8M0FNU"])
        self.result = choose.choice(["bf16", "f16", "f32"])
        self.dynamic = choose.choice(
            ["", "m", "m"] + ([] if suits_tma else ["mn", "mnk"])
        )
        self.tile = self.choose_tile(small_tile)

    def choose_elements(self):
        choose = self.choose
        kinds = [OCP, OCP, ["bf16"], ["f16"]]
        if not self.suits_tma:
            kinds += [FNUZ, ["i8"], NARROW, [*NARROW, *["bf16"] * 4], [*OCP, "f16"]]
        return choose.choices(choose.choice(kinds), k=2)

    def choose_size(self, most):
        near_an_edge = self.choose.choice([16, 64, 128]) + self.choose.randint(-1, 1)
        return self.choose.choice(
            [near_an_edge, *self.choose.choices(range(1, most), k=3)]
        )

    def choose_block(self, rows):
        if self.choose.random() < 0.2:
            return None
        return self.choose.choice(rows), self.choose.choice([-1, 32, 64, 96, 128, 128])

    def choose_tile(self, small):
        """A small tile leaves room for five slots on any chip."""
        choose = self.choose
        if not small and choose.random() < 0.5:
            return ()
        block = self.blocks[0][0] if self.blocks[0] else 1
        heights = [64] if self.suits_tma else [16, 32, 48, 64]
        rows = choose.choice([r for r in heights if block in (1, -1) or block % r == 0])
        # A tile that warps cannot halve has to fit one warp's registers.
        widths = [16, 32] if small else [16, 48, 64, 96, 112, 128]
        columns = choose.choice([c for c in widths if rows != 48 or c <= 64])
        deepest = math.gcd(
            128 // max(DTYPES[element].itemsize for element in self.elements),
            *(block[1] for block in self.blocks if block and block[1] != -1),
        )
        return rows, columns, choose.choice([d for d in (32, 64, 128) if d <= deepest])

    def add_to(self, batch, values):
        m, n, k = self.shape
        lhs, rhs = (
            matmuls.make_side(values, (rows, k), element, block, self.scale)
            for rows, element, block in zip(
                (m, n), self.elements, self.blocks, strict=True
            )
        )
        # Unscaled i8 products overflow f16.
        result = (
            "f32" if "i8" in self.elements and self.result == "f16" else self.result
        )
        return matmuls.multiply(batch, lhs, rhs, result, self.dynamic, self.tile)

    def __str__(self):
        names = "shape", "elements", "blocks", "scale", "result", "dynamic", "tile"
        return ", ".join(f"{name} {getattr(self, name)}" for name in names)


def assert_agrees(actual, expected):
    """Each element is within a rounding step, so that one wrong lane shows."""
    wanted = expected.astype(np.float64)
    np.testing.assert_allclose(
        actual.astype(np.float64),
        wanted,
        rtol=float(ml_dtypes.finfo(expected.dtype).eps),
        atol=SLACK * np.sqrt(np.mean(wanted**2)),
        equal_nan=False,
    )


def check(seed):
    choose = random.Random(f"{TARGET.removeprefix('sim:')} {seed}")
    tma = TARGET.endswith("sm_90a") and seed % 2 == 0
    disabled = [name for name in PASSES if choose.random() < 0.2]
    slots = choose.choice([None, None, None, 1, 2, 3, 4, 5])
    passes = []
    if slots:
        options = f"target={TARGET}"
        passes = [*OUTLINE, f"--sluice-outline-tiles={options} portable={int(not tma)}"]
        passes.append(f"--sluice-pipeline-loads={options} slots={slots}")
    if not tma:
        disabled.append("tma")
    flags = [f"--disable={','.join(disabled)}"] if disabled else []

    batch, values = Batch(), np.random.default_rng(seed)
    for i in range(MATMULS):
        case = Case(choose, tma, small_tile=bool(slots))
        batch.expect(
            str(case),
            case.add_to(batch, values),
            lambda actual, i=i: assert_agrees(actual, expected[i]),
        )
    expected = batch.compute("decomposed").results
    print(f"seed {seed}:", *passes, *flags, flush=True)
    os.environ["SLUICE_SIM_SEED"] = str(seed)
    assert "plain kernel" not in batch.run(TARGET, flags, passes)


for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
    check(seed)
