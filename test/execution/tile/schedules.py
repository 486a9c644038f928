# Every schedule, and what each pass prints, compiles without a complaint.
# RUN: %python %s compile
# And is right.
# RUN: %python %s sim:sm_90a

"""Runs tile kernels under each schedule. schedules-gpu.test runs them for real."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from support import harness, oracles

PASSES = [
    "persist-grid",
    "pipeline-loads",
    "specialize-warps",
    "hoist-scales",
    "offload-stores",
]
FLAGS = [f"--sluice-{name}" for name in PASSES]
OUTLINE = ["--sluice-bufferize", "--canonicalize", "--cse", "--sluice-outline-tiles"]
NOTHING_MORE = "--disable=" + ",".join(PASSES)
IS_SIMULATED = sys.argv[1].startswith("sim:")
rng = np.random.default_rng(0)


def random(dtype, *shape):
    return rng.standard_normal(shape, np.float32).astype(harness.DTYPES[dtype])


def scales(*shape):
    return rng.uniform(0.25, 4, shape).astype(np.float32)


def matmul(tile="128, 192, 128"):
    """Ragged in M, N and K, with more tiles than the chip has multiprocessors."""
    m, n, k = (200, 272, 1216) if IS_SIMULATED else (2900, 1744, 1216)
    a, b = random("f8E4M3FN", m, k), random("f8E4M3FN", n, k)
    sa, sb = scales(m, 10), scales(-(-n // 128), 10)
    types = [
        harness.tensor_type(x, [0] if x.shape[0] == m else []) for x in (a, sa, b, sb)
    ]
    source = f"""
    func.func @main(%a: {types[0]}, %sa: {types[1]}, %b: {types[2]}, %sb: {types[3]})
        -> tensor<?x{n}xbf16> {{
      %c = sluice.scaled_matmul %a scale(%sa) block [1, 128],
          %b scale(%sb) block [128, 128] {{tile = array<i64: {tile}>}}
          : ({", ".join(types)}) -> tensor<?x{n}xbf16>
      return %c : tensor<?x{n}xbf16>
    }}"""
    expected = oracles.scaled_matmul(a, sa, (1, 128), b, sb, (128, 128))
    return source, [a, sa, b, sb], expected, 4e-3


def paired():
    """One ring holds a copy that a cluster shares, one that it does not, and scales."""
    return matmul("64, 128, 128, 1, 1, 2")


def gated():
    m = 133 if IS_SIMULATED else 3333
    x, skip = random("f16", m, 320), random("f16", m, 192)
    gate, up = random("f16", 192, 320), random("f16", 192, 320)
    sx, su = scales(m, 10), scales(10)
    scaled = oracles.scaled_matmul(x, sx, (1, 32), up, su[None], (-1, 32))
    relu = np.maximum(x.astype(np.float64) @ gate.astype(np.float64).T, 0)
    source = (Path(__file__).parent / "Inputs" / "gated.mlir").read_text()
    return source, [x, gate, up, sx, su, skip], relu * scaled + skip, 1e-5


def schedules():
    """Flags for sluice-opt, whose output is parsed again, and for the compiler."""
    yield [], []
    for name in PASSES:
        yield [], [f"--disable={name}"]
    for flag in FLAGS:
        yield [*OUTLINE, flag], [NOTHING_MORE]
    for count in (0, 2, 3, 5):
        yield [*OUTLINE, *FLAGS[:count]], [NOTHING_MORE]
    yield [*OUTLINE, *reversed(FLAGS)], []
    yield [*OUTLINE, "--sluice-specialize-warps", "--sluice-offload-stores"], []
    yield [*OUTLINE, "--sluice-pipeline-loads=slots=2", "--canonicalize"], []
    yield [*OUTLINE, *FLAGS, "--sluice-distribute"], []


def compile_only(source, flags):
    with tempfile.TemporaryDirectory() as folder:
        ptx = Path(folder) / "kernel.ptx"
        command = ["sluice-compile", "-", "--target=sm_90a", "--emit=ptx", "-o", ptx]
        done = subprocess.run(
            [*command, *flags],
            input=source,
            capture_output=True,
            text=True,
            check=False,
        )
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        assert "wgmma.mma_async" in ptx.read_text()


for kernel in (matmul, paired, gated):
    program, inputs, expected, bound = kernel()
    for passes, flags in schedules():
        print(kernel.__name__, *passes, "|", *flags, flush=True)
        source = harness.opt(program, *passes)
        if sys.argv[1] == "compile":
            compile_only(source, flags)
        else:
            (result,) = harness.run(source, inputs, sys.argv[1], flags).results
            harness.assert_close(result, expected, bound)
