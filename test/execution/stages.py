# RUN: %python %s %t.so
"""The IR that is printed after any pass compiles, and gives the same results."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from support.harness import DTYPES, assert_close, assert_identical, run

SOURCE = """
!x = tensor<?x128xbf16>
!q = tensor<?x128xf8E4M3FN>
!s = tensor<?x1xf32>
!w = tensor<64x128xf8E4M3FN>
!y = tensor<?x64xbf16>
func.func private @activate(%y: !y) -> !y {
  %z = math.tanh %y : !y
  return %z : !y
}
func.func @main(%x: !x {sluice.name = "x"}, %w: !w {sluice.name = "w"}) -> !y {
  %ws = arith.constant dense<0.0625> : tensor<1x1xf32>
  %q, %s = sluice.quantize %x block [1, 128] : (!x) -> (!q, !s)
  %y = sluice.scaled_matmul %q scale(%s) block [1, 128], %w scale(%ws) block [128, 128]
    : (!q, !s, !w, tensor<1x1xf32>) -> !y
  %z = call @activate(%y) : (!y) -> !y
  return %z : !y
}
"""


def stages(target):
    """Each distinct state of the module, with the pass that made it."""
    command = [
        "sluice-opt",
        f"--sluice-lower=target={target}",
        "--mlir-disable-threading",
    ]
    command += ["--mlir-print-ir-after-all", "--mlir-print-ir-module-scope"]
    log = subprocess.run(
        command, input=SOURCE, capture_output=True, text=True, check=True
    )
    dumps = re.findall(
        r"IR Dump After (.*?) //-+ //\n(.*?^}\n)", log.stderr, re.S | re.M
    )
    distinct = {text: name for name, text in reversed(dumps)}
    assert len(distinct) >= 8, list(distinct.values())
    return reversed(distinct.items())


random = np.random.default_rng(0)
x = random.normal(size=(5, 128)).astype(DTYPES["bf16"])
w = random.normal(size=(64, 128)).astype(DTYPES["f8E4M3FN"])
(expected,) = run(SOURCE, {"x": x, "w": w}).results
assert_close(expected, np.tanh(x.astype(float) @ w.astype(float).T / 16), 0.05)
for text, name in stages("cpu"):
    print(name, flush=True)
    assert_identical(run(text, {"x": x, "w": w}).results[0], expected)

headers = set()
for text, name in stages("sm_90a"):
    print(name, flush=True)
    command = ["sluice-compile", "-", "--target=sm_90a", "-o", sys.argv[1]]
    subprocess.run(command, input=text, text=True, check=True)
    headers.add(Path(sys.argv[1]).with_suffix(".h").read_text())
assert len(headers) == 1 and '"x", SLUICE_BF16 [?, 128]' in headers.pop()
