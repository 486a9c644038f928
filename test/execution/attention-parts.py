# RUN: %python %s sim:sm_90a
# RUN: %python %s sim:gfx942
# RUN: %if gpu %{ %python %s sm_90a %}
"""More parts than each merging kernel reads at once, also with a fused quantisation."""

import sys

import numpy as np
from support import harness
from support.attention import Form, make_problem

TARGET = sys.argv[1]
random, batch = np.random.default_rng(0), harness.Batch()


def case(width, sequences):
    problem = make_problem(
        random, Form(heads=2, kv_heads=1, width=width, result="f32"), sequences
    )
    heads = problem.form.heads
    attended = problem.attend()
    expected = attended.reshape(-1, heads * width)
    batch.expect(
        "not quantised",
        problem.add_to(batch),
        lambda actual: harness.assert_close(actual, attended, 1e-2),
    )
    result = problem.add_to(batch)
    type = f"tensor<?x{heads * width}xf32>"
    (rows,) = batch.add(
        f"tensor.collapse_shape {result} [[0], [1, 2]] : {result.type} into {type}",
        type,
    )
    kinds = type.replace("f32", "i8"), f"tensor<?x{heads}xf32>"
    values, scales = batch.add(
        f"sluice.quantize {rows} block [1, {width}] : ({type}) -> ({', '.join(kinds)})",
        *kinds,
    )
    wanted = abs(expected).reshape(-1, heads, width).max(2) / 127
    name = f"{len(sequences)} sequences of width {width}"
    for value, array in (scales, wanted), (values, expected / wanted.repeat(width, 1)):
        batch.expect(
            name,
            value,
            lambda actual, array=array: harness.assert_close(actual, array, 1.5e-2),
        )


for width in 128, 40:
    case(width, [(1, 26000)])
    case(width, [(1, 3000), *[(1, 9)] * 40])

passes = [
    "--sluice-fuse",
    "--sluice-outline-fusions",
    "--sluice-bufferize",
    "--sluice-outline-tiles",
]
outlined = harness.opt(
    batch.source(), *(f"{x}=target={TARGET}" if "outline" in x else x for x in passes)
)
assert "attention_merge_many" in outlined and "quantize" not in outlined
# The simulator has too few multiprocessors for that many parts.
batch.source = lambda: outlined.replace(
    "sluice_tile.processor_count", "arith.constant 132 : index"
)
batch.run(TARGET)
