# RUN: rm -rf %t && mkdir %t && cd %t && %python %s
"""A dynamic M has further tiles, for rows that the usual ones would serve badly."""

import re
from math import ceil
from pathlib import Path

from support import harness
from support.reports import report, rows

X, W = "tensor<?x4096xbf16>", "tensor<4096x4096xbf16>"
SOURCE = f"""
func.func @main(%x: {X}, %w: {W}) -> {X} {{
  %y = sluice.scaled_matmul %x, %w : ({X}, {W}) -> {X}
  return %y : {X}
}}"""
Path("p.mlir").write_text(SOURCE)

outlined = harness.opt(SOURCE, "--sluice-bufferize", "--sluice-outline-tiles")
tiles = {
    kernel.split()[0]: tuple(map(int, re.findall(r"pending<(\d+)x", kernel)[:2]))
    for kernel in outlined.split("sluice_tile.kernel @")[1:]
}
assert len(tiles) <= 10, tiles


def find_tile(m):
    cells = rows(report("p.mlir", f"dynamic-size={m}"))
    (name,) = (each[0] for each in cells if each[-1].startswith("p.mlir"))
    return tiles[name]


def count_rows_copied(tile, m):
    """For each step along K, by the busiest of 132 multiprocessors."""
    return ceil(ceil(m / tile[0]) * ceil(4096 / tile[1]) / 132) * sum(tile)


usual = [find_tile(m) for m in (16, 64, 128, 512, 4096)]
for m in 250, 600, 760:
    least = min(count_rows_copied(tile, m) for tile in usual)
    assert count_rows_copied(find_tile(m), m) < 0.9 * least, (m, find_tile(m), usual)
