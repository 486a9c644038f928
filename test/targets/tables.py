# REQUIRES: ptxas
# RUN: %python %s
"""Independent lookups are one kernel, which reads rows 16 bytes at a time."""

import re

from support.commands import run

SOURCE = """
sluice.table @a : tensor<1000x128xf32> {cache_rows = 64}
sluice.table @b : tensor<1000x64xbf16> {cache_rows = 64}
!l = tensor<?xi32>
!a = tensor<?x128xf32>
!b = tensor<?x64xbf16>
func.func @f(%i: !l, %j: !l, %o: !l, %rate: f32) -> (!a, !b, !b) {
  %p = sluice.embedding_bag @a indices(%i) offsets(%o) : (!l, !l) -> !a
  %q = sluice.embedding_bag @b indices(%j) offsets(%o) {mode = "mean"} : (!l, !l) -> !b
  %w = tensor.collapse_shape %p [[0, 1]] : !a into tensor<?xf32>
  %r = sluice.embedding_bag @b indices(%j) offsets(%o) weights(%w)
    : (!l, !l, tensor<?xf32>) -> !b
  sluice.embedding_update @a indices(%i) offsets(%o) grad(%p) rate(%rate)
    : (!l, !l, !a, f32) -> ()
  sluice.embedding_update @b indices(%j) offsets(%o) grad(%q) rate(%rate)
    {optimizer = "rowwise_adagrad"} : (!l, !l, !b, f32) -> ()
  return %p, %q, %r : !a, !b, !b
}"""

for chip in ("sm_80", "sm_90a", "gfx942", "gfx1201", "gfx1250"):
    kind = "ptx" if chip.startswith("sm") else "amdgcn"
    command = ["sluice-compile", "-", f"--target={chip}", f"--emit={kind}", "-o=-"]
    done = run(*command, input=SOURCE, text=True)
    # A spill is a warning.
    assert done.returncode == 0 and not done.stderr, (chip, done.stderr)
    _, *parts = re.split(r"\.globl\s+(\w+?)_\d+\b", done.stdout)
    kernels = zip(parts[::2], parts[1::2], strict=True)
    lookups = [code for name, code in kernels if name == "embedding_bag"]
    # The third needs the first's result.
    assert len(lookups) == 2, parts[::2]
    wide = r"ld\.global\S*\.(v4\.b32|v2\.b64)|global_load_(dwordx4|b128)"
    assert all(re.search(wide, code) for code in lookups), chip
    assert not re.search(r"\batom\.|global_atomic", done.stdout), chip
