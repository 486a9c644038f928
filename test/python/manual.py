# REQUIRES: torch-mlir, mpi, mpi4py, rocksdb
# RUN: rm -rf %t && mkdir %t && cd %t && %mpiexec -n 1 %python %s %source/docs/python.md
"""Runs the manual's examples in order, and compares the warning that it quotes."""

import logging
import re
import sys
from pathlib import Path

import torch

from sluice.torch._backend import compile_graph

# In a checkout, there is no entry point to do this.
if "sluice" not in torch.compiler.list_backends():
    torch._dynamo.register_backend(compile_graph, "sluice")
page, warnings, names = Path(sys.argv[1]).read_text(), [], {"__name__": __name__}
logging.getLogger("sluice").addFilter(lambda r: warnings.append(r.getMessage()))
examples = list(
    re.finditer(r"^```python[^\n]*\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
)
assert len(examples) >= 6
for example in examples:
    # Padded, so that a traceback has the page's line numbers.
    padding = "\n" * page.count("\n", 0, example.start(1))
    exec(compile(padding + example[1], sys.argv[1], "exec"), names)
assert len(warnings) == 1 and f"```text\n{warnings[0]}\n```" in page, warnings
