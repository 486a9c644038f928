# REQUIRES: gpu, ptxas
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""sluice-run finds the GPU, and runs, checks and times IR and libraries there."""

from pathlib import Path

import numpy as np
from safetensors.numpy import load
from support.commands import run, succeeds

source = Path(__file__).parent / "Inputs/add.mlir"
succeeds("sluice-compile", source, "--target=sm_90a", "-o", "add.so")
for rows in 0, 1000:
    x = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
    np.save("x.npy", x)
    for program in [source, "--check"], ["add.so"]:
        done = run("sluice-run", *program, "--input=x.npy", "--benchmark", "--output=-")
        assert done.returncode == 0, done.stderr
        assert b"running on sm_90a" in done.stderr and b"graph replays" in done.stderr
        np.testing.assert_array_equal(load(done.stdout)["result0"], x + [10, 20, 30])
