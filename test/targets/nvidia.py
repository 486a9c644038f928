# REQUIRES: ptxas
# RUN: %python %s %S/Inputs/kernels.mlir
"""The portable schedule's PTX, which ptxas assembles without a spill."""

import re
import sys

from support.commands import run

FP8 = "m16n8k32.row.col.f32.e4m3.e4m3.f32"
I8 = "m16n8k32.row.col.s32.s8.s8.s32"
BF16 = "m16n8k16.row.col.f32.bf16.bf16.f32"
F16 = "m16n8k16.row.col.f32.f16.f16.f32"

# A chip with no FP8 in its `mma.sync` hardware widens to f16.
for chip, fp8 in {"sm_80": F16, "sm_89": FP8, "sm_100": F16, "sm_120": FP8}.items():
    done = run("sluice-compile", sys.argv[1], f"--target={chip}", "--emit=ptx", "-o=-")
    assert done.returncode == 0, (chip, done.stderr)
    # A spill is a warning.
    assert not re.search(b"warning:|found no ptxas", done.stderr), (chip, done.stderr)
    ptx = done.stdout.decode()
    assert f".target {chip}\n" in ptx
    kernels = [kernel for kernel in ptx.split(".entry ")[1:] if "mma.sync" in kernel]
    for kernel, product in zip(kernels, (fp8, I8, BF16, F16), strict=True):
        products = set(re.findall(r"mma\.sync\.aligned\.(\S+)", kernel))
        assert products == {product}, (chip, products)
        assert "cp.async.cg.shared.global" in kernel and "ldmatrix" in kernel
