# RUN: %python %s cpu 2 3 4 8 2x3 2x2x2 large
# RUN: %python %s cpu 3 --disable=raise,schedule-collectives
"""Each collective gives NumPy's bits, with a process for each rank.

usage: values.py TARGET GRID... [FLAG]...
"""

import math
import random
import sys

from support.collectives import REDUCTIONS, Case, check_cases

REDUCED = ["f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64"]
GATHERED = [*REDUCED, "i1", "f8E4M3FN", "f8E8M0FNU"]


def list_cases(members):
    return [
        Case("all_gather", (2, 3), axis=1),
        Case("all_gather", (1, 1, 4, 960), "bf16", axis=3),
        Case("all_gather", (1, 8, 4, 128), "bf16", axis=1),
        Case("all_gather", (1, 1, 32, 7), "bf16", axis=3, dynamic=[3]),
        Case("all_gather", (3, 0), axis=0),
        Case("all_gather", (0, 5), "i8", axis=1, dynamic=[0, 1]),
        Case("all_reduce", ()),
        Case("all_reduce", (5, 64), "bf16"),
        Case("reduce_scatter", (3, 2 * members, 5), "f16", axis=1),
        Case("reduce_scatter", (members, 8), "i32", dynamic=[0], reduction="average"),
    ]


def draw_case(grid, draw):
    op = draw.choice(["all_gather", "all_reduce", "reduce_scatter"])
    element = draw.choice(GATHERED if op == "all_gather" else REDUCED)
    axes = draw.sample(range(len(grid)), draw.randint(len(grid) == 1, len(grid)))
    shape = [draw.choice([1, 2, 3, 4, 7, 16]) for _ in range(draw.randint(1, 3))]
    axis = draw.randrange(len(shape))
    if op == "reduce_scatter":
        shape[axis] *= math.prod(grid[each] for each in axes)
    reductions = [r for r in REDUCTIONS if element[0] == "i" or "bitwise" not in r]
    dynamic = [dim for dim in range(len(shape)) if draw.random() < 0.25]
    return Case(op, shape, element, axis, draw.choice(reductions), axes, dynamic)


def main(target, *rest):
    flags = [word for word in rest if word.startswith("--")]
    for name in (word for word in rest if word not in flags):
        if name == "large":
            # Several rounds of the generic kernel, and MPI's slow protocol.
            large = [
                Case("all_gather", (3, 100_003), axis=1),
                Case("reduce_scatter", (2, 600_000), "bf16", axis=1),
                Case("all_reduce", (32, 1024)),
            ]
            check_cases([2], large, target, flags)
            continue
        grid, draw = (
            [int(size) for size in name.split("x")],
            random.Random(name + target),
        )
        drawn = [draw_case(grid, draw) for _ in range(14)]
        check_cases(grid, list_cases(grid[0]) + drawn, target, flags)


if __name__ == "__main__":
    main(*sys.argv[1:])
