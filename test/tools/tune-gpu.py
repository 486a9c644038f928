# REQUIRES: gpu, ptxas
# RUN: rm -rf %t && mkdir %t && cd %t && %python %s %S/Inputs/products.mlir
"""Each candidate agrees with the default, and the tuned program with the CPU."""

import re
import sys
from pathlib import Path

from support.commands import succeeds

program = sys.argv[1]
text = succeeds(
    "sluice-tune", program, "--rows=100", "--candidates=4", "-o", "a.tuning"
)
assert len(re.findall(rb"^  \S+ +[\d.]+ us$", text, re.MULTILINE)) > 2, text
assert Path("a.tuning").read_text().count("m=100 tile=") == 2
options = "--random", "--dynamic-size=100", "--check", "--tuning=a.tuning"
assert b"result0 matches" in succeeds("sluice-run", program, *options)
