# Bytecode from a later version of the dialect is refused.
#
# RUN: sluice-opt %S/ops.mlir --emit-bytecode -o %t.current
# RUN: %python %s %t.current %t.later
# RUN: not sluice-opt %t.later 2>&1 | FileCheck %s
# CHECK: expected version 1 of the sluice dialect, but the file has version 2
#
# RUN: sluice-opt %S/../Tile/bufferize.mlir --emit-bytecode -o %t.current
# RUN: %python %s %t.current %t.later
# RUN: not sluice-opt %t.later 2>&1 | FileCheck %s --check-prefix=TILE
# TILE: expected version 1 of the sluice_tile dialect, but the file has version 2

import sys
from pathlib import Path

# A section of dialect versions (7) that holds one byte (varint 1): varint 1.
VERSION_1, VERSION_2 = b"\x07\x03\x03", b"\x07\x03\x05"

current = Path(sys.argv[1]).read_bytes()
assert VERSION_1 in current
Path(sys.argv[2]).write_bytes(current.replace(VERSION_1, VERSION_2, 1))
