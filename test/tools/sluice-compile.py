# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""sluice-compile's outputs, its use of other programs, and how it fails."""

import os
import shutil
from pathlib import Path

from support.commands import fails, run, succeeds

COMPILER = shutil.which("sluice-compile")
Path("good.mlir").write_text("""
func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = arith.addf %x, %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}""")
Path("late.mlir").write_text("""
func.func @f(%n: index) -> tensor<?xf32> {
  %0 = tensor.empty(%n) : tensor<?xf32>
  return %0 : tensor<?xf32>
}""")
Path("empty.mlir").write_text("")
CPU = (COMPILER, "good.mlir", "--target=cpu")
GPU = (COMPILER, "good.mlir", "--target=sm_90a")
AMD = (COMPILER, "good.mlir", "--target=gfx942")
Path("scratch").mkdir()
os.environ["TMPDIR"] = str(Path("scratch").resolve())


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def refuses(message, *command, **options):
    before = snapshot()
    fails(message, *command, **options)
    assert snapshot() == before


def with_ptxas(script):
    """An environment whose only ptxas is `script`, or that has none."""
    shutil.rmtree("cuda", ignore_errors=True)
    Path("cuda/bin").mkdir(parents=True)
    if script:
        Path("cuda/bin/ptxas").write_text(f"#!/bin/sh\n{script}\n")
        Path("cuda/bin/ptxas").chmod(0o755)
    return os.environ | {"CUDA_HOME": "cuda", "PATH": "cuda/none"}


odd = "a b;$(c)'.so"
succeeds(*CPU, "-o", odd)
assert Path(odd).read_bytes().startswith(b"\x7fELF")
assert "SluiceStatus twice(" in Path(odd).with_suffix(".h").read_text()
succeeds(*CPU, "-o", "out.so")
assert Path("out.so").read_bytes() == Path(odd).read_bytes(), "output is reproducible"
assert b".entry" in succeeds(*GPU, "--emit=ptx", "-o", "-")
if shutil.which("ptxas"):
    assert succeeds(*GPU, "--emit=cubin", "-o", "-").startswith(b"\x7fELF")
assert b".amdhsa_kernel" in succeeds(*AMD, "--emit=amdgcn", "-o", "-")
code_object = succeeds(*AMD, "--emit=hsaco", "-o", "-")
library = succeeds(*AMD, "-o", "-")
assert code_object.startswith(b"\x7fELF") and code_object in library
assert b".amdhsa_kernel" not in library
assert not list(Path("scratch").iterdir())

for name in ("out.so", "new.so"):
    refuses("late.mlir:3:8: error", COMPILER, "late.mlir", "--target=cpu", "-o", name)
refuses("no public function", COMPILER, "empty.mlir", "--target=cpu", "-o", "out.so")
refuses("unknown target 'gfx90a'", COMPILER, "good.mlir", "--target=gfx90a", "-o", "x")
refuses("are for AMD GPUs", *GPU, "--emit=hsaco", "-o", "out.so")
refuses("are for AMD GPUs", *CPU, "--emit=amdgcn", "-o", "out.so")
refuses("are for NVIDIA GPUs", *AMD, "--emit=cubin", "-o", "out.so")
refuses("unknown output kind", *GPU, "--emit=exe", "-o", "out.so")
refuses("are for NVIDIA GPUs", *CPU, "--emit=ptx", "-o", "out.so")
refuses("cannot disable 'everything'", *CPU, "--disable=everything", "-o", "out.so")
refuses("would replace the input", *CPU, "-o", "./good.mlir")
refuses("missing", *CPU, "-o", "missing/out.so")
refuses("scratch", *CPU, "-o", "scratch")
refuses("as its header is", *CPU, "-o", "out.h")
Path("mine.h").write_text("int mine(void);\n")
refuses("which Sluice did not write", *CPU, "-o", "mine.so")

refuses(
    "no-ld failed", *CPU, "-o", "out.so", env=os.environ | {"SLUICE_LINKER": "no-ld"}
)

environment = with_ptxas(None)
done = run(*GPU, "--emit=ptx", "-o", "-", env=environment)
assert done.returncode == 0 and b"remark: found no ptxas" in done.stderr
refuses("a cubin needs ptxas", *GPU, "--emit=cubin", "-o", "out.so", env=environment)
environment = with_ptxas("echo out of luck; exit 3")
refuses("ptxas failed: out of luck", *GPU, "-o", "out.so", env=environment)

environment = with_ptxas("""
echo "ptxas info    : Function properties for fine"
echo "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads"
echo "ptxas info    : Function properties for big"
echo "    80 bytes stack frame, 80 bytes spill stores, 80 bytes spill loads"
echo "ptxas info    : (C7510) wgmma.mma_async instructions are serialized in 'big'"
while [ "$1" != -o ]; do shift; done
echo cubin > "$2"
""")
done = run(*GPU, "--emit=cubin", "-o", "-", env=environment)
assert done.stdout == b"cubin\n" and done.stderr.count(b"warning: ") == 2, done
assert b"'big' spills registers" in done.stderr and b"are serialized" in done.stderr
