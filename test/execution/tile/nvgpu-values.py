# RUN: %python %s sim:sm_80

"""A user's nvgpu loop computes the same with its scales hoisted as without."""

import sys
from pathlib import Path

import numpy as np
from support import harness

program = Path(__file__).parent / "Inputs" / "nvgpu.mlir"
rng = np.random.default_rng(0)
a, sa, sb = (rng.standard_normal(shape, np.float32) for shape in ((65, 128), 64, 64))
expected = (sa.astype(np.float64) * sb) @ a[:64, 4 * (np.arange(32) ^ 1)]
for flags in ([], ["--disable=hoist-scales"]):
    (result,) = harness.run(program, [a, sa, sb], sys.argv[1], flags).results
    harness.assert_close(result, expected, 1e-6)
