# Exported layers compile for every chip without a spill, which would be a warning.
#
# REQUIRES: ptxas
# RUN: %python %s %source/examples/export/fixtures %t

import sys

from support import commands

FIXTURES, OUTPUT = sys.argv[1:]
CHIPS = ["sm_80", "sm_89", "sm_100", "sm_120", "gfx942", "gfx950", "gfx1201", "gfx1250"]

for chip in CHIPS:
    for layer in ("fp8_linear", "partial_blocks", "weight_only"):
        program = f"{FIXTURES}/{layer}.mlir"
        done = commands.run(
            "sluice-compile", program, f"--target={chip}", "-o", OUTPUT, text=True
        )
        assert done.returncode == 0, done.stderr
        assert "warning" not in done.stderr, f"{chip}: {done.stderr}"
