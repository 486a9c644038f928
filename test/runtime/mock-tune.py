# UNSUPPORTED: sanitize
# RUN: rm -rf %t && mkdir %t && cd %t
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -o libcuda.so.1
# RUN: %{mock} %S/Inputs/fake_gpu.cpp -DMOCK_HIP -o libamdhip64.so.7
# RUN: %python %s
"""sluice-tune, on a GPU whose times are known."""

import re
from pathlib import Path

from support.commands import succeeds
from support.mock import run_on_fake

FILE = Path("a.tuning")
TYPES = "(tensor<?x64xbf16>, tensor<256x64xbf16>) -> tensor<?x256xbf16>"
MATMUL = "sm_90a bf16 bf16 bf16 n=256 k=64 dynamic"
Path("twice.mlir").write_text(f"""
func.func @main(%a: tensor<?x64xbf16>, %b: tensor<?x64xbf16>, %w: tensor<256x64xbf16>)
    -> (tensor<?x256xbf16>, tensor<?x256xbf16>) {{
  %0 = sluice.scaled_matmul %a, %w : {TYPES}
  %1 = sluice.scaled_matmul %b, %w : {TYPES}
  return %0, %1 : tensor<?x256xbf16>, tensor<?x256xbf16>
}}""")


def tune(*arguments, **fakes):
    """Gives what it prints, and the tiles that it has timed."""
    fakes = fakes if "gfx" in fakes else {"capability": 90} | fakes
    text, _ = run_on_fake("-o", FILE, *arguments, tool="sluice-tune", **fakes)
    text = re.sub(r"^call .*\n", "", text, flags=re.MULTILINE)
    return text, re.findall(r"^  (\S+) +[\d.]+ us$", text, re.MULTILINE)


# The fastest wins, and equal matmuls are timed once.
text, tiles = tune("twice.mlir", "--rows=20", "--candidates=3", times="30 10 20")
assert len(set(tiles)) == len(tiles) == 3, text
entry = f"{MATMUL} m=20 tile={tiles[1]}  # 10000.00 us, 3.00x the default, on Fake\n"
assert FILE.read_text() == "sluice-tuning 1\n" + entry, text

# A gain within the noise leaves the default. Other lines stay as they are.
others = "# mine\r\ngfx9999   bf16 bf16 bf16 n=1 k=1 m=1 tile=1x1x1\n"
FILE.write_bytes(FILE.read_bytes() + others.encode())
text, _ = tune("twice.mlir", "--rows=20", "--candidates=2", times="30 29.5")
entry = f"{MATMUL} m=20 tile={tiles[0]}  # 30000.00 us, the default, on Fake\n"
saved = FILE.read_bytes()
assert saved.decode() == "sluice-tuning 1\n" + entry + others, text

# That default is what the compiler takes without a file.
ptx = "sluice-compile", "twice.mlir", "--target=sm_90a", "--emit=ptx", "-o", "-"
assert succeeds(*ptx) == succeeds(*ptx, f"--tuning={FILE}")

# A tile with another result is never chosen, however fast.
text, _ = tune("twice.mlir", "--rows=20", times="30 1", odd_kernel=2)
assert f"error: the tile {tiles[1]} and the default disagree" in text, text

for message, arguments, fakes in (
    ("cuMemAlloc_v2 failed", [], {"failure": "cuMemAlloc_v2"}),
    ("needs a real GPU, not cpu; no usable GPU", [], {"gfx": "gfx1"}),
    ("needs a real GPU, not sim:sm_90a", ["--target=sim:sm_90a"], {}),
    ("unknown target 'z80'", ["--target=z80"], {}),
    ("--rows from 1 to", ["--rows=4,0"], {}),
    ("--candidates of 1 or more", ["--candidates=0"], {}),
    ("cannot disable 'x'", ["--disable=x"], {}),
    ("no tiles to tune", ["--disable=outline-tiles"], {}),
    ("twice.mlir:1:1: error: not a tuning file", ["-o", "twice.mlir"], {}),
    ("cannot write", ["-o", "missing/a.tuning"], {}),
    ("a file's name for -o", ["-o", "-"], {}),
):
    text, timed = tune("twice.mlir", *arguments, **fakes)
    assert "error: " in text and message in text and not timed, text
assert FILE.read_bytes() == saved

# Clusters are among the candidates.
text, tiles = tune("twice.mlir", "--rows=2000")
assert any(tile.endswith("x1x2x1") for tile in tiles), text

# Siblings, blocks of rows, groups and buffers, each of which the compiler then finds.
Path("kinds.mlir").write_text("""
!a = tensor<?x128xf8E4M3FN>
!s = tensor<?x1xf32>
!u = tensor<128x128xf8E4M3FN>
!v = tensor<256x128xf8E4M3FN>
func.func @siblings(%a: !a, %s: !s, %u: !u, %su: tensor<1x1xf32>, %v: !v, %sv: tensor<2x1xf32>)
    -> (tensor<?x128xbf16>, tensor<?x256xbf16>) {
  %0 = sluice.scaled_matmul %a scale(%s) block [128, 128], %u scale(%su) block [128, 128]
    : (!a, !s, !u, tensor<1x1xf32>) -> tensor<?x128xbf16>
  %1 = sluice.scaled_matmul %a scale(%s) block [128, 128], %v scale(%sv) block [128, 128]
    : (!a, !s, !v, tensor<2x1xf32>) -> tensor<?x256xbf16>
  return %0, %1 : tensor<?x128xbf16>, tensor<?x256xbf16>
}
func.func @groups(%a: tensor<48x64xf16>, %w: tensor<3x64x64xf16>, %n: tensor<3xi64>)
    -> tensor<48x64xf32> {
  %0 = sluice.scaled_matmul %a, %w groups(%n)
    : (tensor<48x64xf16>, tensor<3x64x64xf16>, tensor<3xi64>) -> tensor<48x64xf32>
  return %0 : tensor<48x64xf32>
}
func.func @buffers(%a: memref<5x64xf16>, %w: memref<64x64xf16>) -> memref<5x64xf16> {
  %c = memref.alloc() : memref<5x64xf16>
  sluice.scaled_matmul %a, %w into(%c)
    : (memref<5x64xf16>, memref<64x64xf16>, memref<5x64xf16>) -> ()
  return %c : memref<5x64xf16>
}""")
KINDS = [
    "f8E4M3FN[128,128] f8E4M3FN[128,128] bf16 n=128+256 k=128 dynamic m=130",
    "f16 f16 f32 n=64 k=64 groups=3 m=48",
    "f16 f16 f16 n=64 k=64 m=5",
]
for chip, fakes in ("sm_90a", {}), ("gfx950 portable", {"gfx": "gfx950"}):
    FILE.write_text("")
    options = "kinds.mlir", "--rows=130", "--candidates=2"
    text, tiles = tune(*options, times="2 1 " * 3, **fakes)
    found = re.findall(r"(.*) tile=(\S+)", FILE.read_text())
    expected = zip(KINDS, tiles[1::2], strict=True)
    assert found == [(f"{chip} {kind}", tile) for kind, tile in expected], text
    # Only a tile that is looked up can be found not to fit.
    FILE.write_text(re.sub(r"tile=\S+", "tile=1x1x1", FILE.read_text()))
    lower = f"--sluice-report=target={chip.split()[0]} tuning={FILE}"
    text, _ = run_on_fake("kinds.mlir", lower, "-o", "/dev/null", tool="sluice-opt")
    assert (
        f"3x  {FILE}:2:1 +2  ignoring this tile" in text and "cannot be" not in text
    ), text

# The large tiles are the fastest alone, but spill with what is fused.
Path("fused.mlir").write_text("""
!a = tensor<256x256xbf16>
!c = tensor<256x256xf32>
func.func @main(%a: !a, %w: !a, %p: !c, %q: !c, %r: !c) -> !c {
  %0 = sluice.scaled_matmul %a, %w : (!a, !a) -> !c
  %1 = math.erf %0 : !c
  %2 = arith.mulf %1, %p : !c
  %3 = arith.addf %2, %q : !c
  %4 = arith.mulf %3, %r : !c
  return %4 : !c
}""")
text, tiles = tune("fused.mlir", "--candidates=5", times="9 8 7 1 2", gfx="gfx942")
for tile in tiles[3:5]:
    assert re.search(f"{tile} +left out: in the program, .* spills", text), text
assert f"chose {tiles[2]}" in text, text

Path("none.mlir").write_text(f"""
func.func @main(%a: tensor<?x64xbf16>, %w: tensor<256x64xbf16>, %v: tensor<?x64xbf16>)
    -> (tensor<?x256xbf16>, tensor<?x?xbf16>) {{
  %0 = sluice.scaled_matmul %a, %w {{tile = array<i64: 64, 64, 64>}} : {TYPES}
  %1 = sluice.scaled_matmul %a, %v : (tensor<?x64xbf16>, tensor<?x64xbf16>) -> tensor<?x?xbf16>
  return %0, %1 : tensor<?x256xbf16>, tensor<?x?xbf16>
}}""")
text, _ = tune("none.mlir")
for message in "names its own tile", "N or K is dynamic", "has no matmul to tune":
    assert message in text, text
