# RUN: rm -rf %t && mkdir %t && %python %s %t
"""sluice-run's tables come from and go to safetensors, with Adagrad's sums."""

import os
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from support.commands import fails, succeeds

os.chdir(sys.argv[1])
Path("step.mlir").write_text("""
sluice.table @t : tensor<50x3xf16> {cache_rows = 4}
func.func @main() {
  %i = arith.constant dense<[7, 9]> : tensor<2xi32>
  %o = arith.constant dense<[0, 2]> : tensor<2xi32>
  %g = arith.constant dense<3.0> : tensor<1x3xf32>
  %rate = arith.constant 5.0 : f32
  sluice.embedding_update @t indices(%i) offsets(%o) grad(%g) rate(%rate)
    {optimizer = "rowwise_adagrad"} : (tensor<2xi32>, tensor<2xi32>, tensor<1x3xf32>, f32) -> ()
  return
}""")
STEP = "sluice-run", "step.mlir", "--target=cpu"
rows, sums = (
    np.arange(150, dtype=np.float16).reshape(50, 3),
    np.full(50, 16, np.float32),
)

save_file({"t": rows, "t.adagrad_sums": sums, "other": rows}, "in")
succeeds(*STEP, "--table=t=a", "--import=t=in", "--export=t=out")
rows[[7, 9]] -= 3
sums[[7, 9]] = 25
assert np.array_equal(load_file("out")["t"], rows)
assert np.array_equal(load_file("out")["t.adagrad_sums"], sums)

# The only tensor that fits may have any name. Without sums, they start at zero.
save_file({"model.embed.weight": rows, "bias": sums}, "model")
succeeds(*STEP, "--table=t=a", "--import=t=model", "--export=t=out")
rows[[7, 9]] -= 5
assert np.array_equal(load_file("out")["t"], rows)

save_file({"x": rows, "y": rows}, "two")
save_file({"t": rows.astype(np.float32)}, "wide")
for message, *flags in (
    ("just one of type tensor<50x3xf16>, but found 2", "--import=t=two"),
    ("to be tensor<50x3xf16>, but it is tensor<50x3xf32>", "--import=t=wide"),
    ("the program has no table 'u'", "--export=u=out"),
    ("expected --import=NAME=PATH", "--import=t"),
    ("--table is given twice", "--table=t=b"),
    ("nowhere/out: cannot write", "--output=nowhere/out"),
    ("nowhere/out: cannot write", "--export=t=nowhere/out"),
):
    fails(message, *STEP, "--table=t=a", *flags)
fails("the table 't' needs a folder", *STEP)

# Neither those failures nor the copies of --check and --benchmark take a step.
save_file({"t": np.ones_like(rows)}, "ones")
printed = succeeds(*STEP, "--table=t=a", "--check", "--benchmark", "--export=t=out")
assert b"check: table 't' matches" in printed and b"benchmark: " in printed, printed
assert load_file("out")["t.adagrad_sums"][7] == 18

# A bad import into one table leaves the other as it was.
second = "sluice.table @u : tensor<50x3xf16> {cache_rows = 4}"
Path("both.mlir").write_text(Path("step.mlir").read_text() + second)
BOTH = "sluice-run", "both.mlir", "--target=cpu", "--table=t=a"
fails("typo", *BOTH, "--table=u=b", "--import=t=ones", "--import=u=typo")
fails("'a' for two tables", *BOTH, "--table=u=a")
fails("'x' for two tables", *BOTH, "--table=u=b", "--export=t=x", "--export=u=x")
succeeds(*BOTH, "--table=u=b", "--import=u=ones", "--check", "--export=t=out")
assert load_file("out")["t.adagrad_sums"][7] == 27

succeeds("sluice-compile", "both.mlir", "--target=cpu", "-o", "both.so")
assert '//   "u", SLUICE_F16 [50, 3]' in Path("both.h").read_text()
