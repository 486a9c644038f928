# Attention refuses sizes that disagree, and sluice-run --check accepts it.
#
# RUN: %python %s cpu

import dataclasses
import sys

import numpy as np
from support.attention import Form, make_problem
from support.harness import Batch, run

TARGET = sys.argv[1]
FORM = Form(caches=("i8", "i8"), scales=("f32", 32), result="f32")
problem = make_problem(np.random.default_rng(0), FORM, [(1, 40), (3, 3)])


def execute(problem, flags=(), status=0):
    batch = Batch()
    batch.expect("", problem.add_to(batch), lambda _: None)
    return run(batch.source(), batch.inputs, TARGET, flags, status)


def refuse(message, **changes):
    errors = execute(dataclasses.replace(problem, **changes), status=1).stderr
    assert f"sluice.paged_attention: expected {message}" in errors, errors


def without_a_page(pair):
    return [pair[0], pair[1][1:]]


refuse("one length for each row", lengths=problem.lengths[1:])
refuse("one entry more in starts", starts=problem.starts[1:])
refuse("the keys and the values to have", caches=without_a_page(problem.caches))
refuse("the caches and their scales", scales=without_a_page(problem.scales))

problem.poison()
report = execute(problem, ["--check"]).stdout
assert "bound 0.01 for bf16" in report, report

too_wide = make_problem(np.random.default_rng(0), Form(width=2049), [(1, 1)])
assert "a width of at most 2048, but got 2049" in execute(too_wide, status=1).stderr
